#include "symbol/jit/function_name.h"

#include <string.h>

#include "core/alloc.h"
#include "core/parse.h"
#include "core/text.h"

/* A name without its tier is `prefix`, and then `length` bytes of `body`. */
struct parts {
	const char *prefix, *body;
	size_t length;
	char tier;
};

static bool cut_suffix(struct parts *parts, const char *suffix)
{
	size_t length = strlen(suffix);

	if (parts->length <= length ||
	    memcmp(parts->body + parts->length - length, suffix, length) != 0)
		return false;
	parts->length -= length;
	return true;
}

static bool ends_in_position(const char *name)
{
	const char *colon = strrchr(name, ':');

	return colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")] &&
	       strchr(name, ' ');
}

/* "KIND:", a mark for the tier if it has one, and "name file:line:column". */
static bool split_v8(const char *name, struct parts *parts)
{
	/* A script's top level has the same place as the function that Node.js wraps it in. */
	static const struct {
		const char *written, *shown;
	} kinds[] = {
		{ "JS:", "JS:" },	  { "LazyCompile:", "JS:" },
		{ "Function:", "JS:" },	  { "InterpretedFunction:", "JS:" },
		{ "Script:", "Script:" }, { "Eval:", "Eval:" },
	};

	for (size_t i = 0; i < HWP_LENGTH(kinds); i++) {
		const char *body;
		char tier = '\0';

		if (*name != *kinds[i].written || !hwp_starts_with(name, kinds[i].written))
			continue;
		body = name + strlen(kinds[i].written);
		if (*body && strchr("~^+*", *body)) {
			tier = *body++;
			/* Optimised code that serves only one closure. */
			body += *body == '\'' && (tier == '+' || tier == '*');
		}
		if (!tier && i > 0 && (*body == ':' || !ends_in_position(body)))
			return false;
		*parts = (struct parts){ kinds[i].shown, body, strlen(body), tier };
		/* WebAssembly has its compiler's name at the end. */
		if (!tier && !cut_suffix(parts, "-liftoff"))
			cut_suffix(parts, "-turbofan");
		return true;
	}
	return false;
}

/* "type [assembly] Class::Method(arguments)[Tier]". */
static void split_dotnet(struct parts *parts)
{
	static const char *const tiers[] = {
		"[QuickJitted]",
		"[OptimizedTier1]",
		"[OptimizedTier1OSR]",
		"[Optimized]",
		"[MinOptJitted]",
		"[ReadyToRun]",
		"[PreJIT]",
		"[InstrumentedTier]",
		"[InstrumentedTierOptimized]",
		"[Tier0]",
		"[Tier1]",
		"[QuickJittedInstrumented]",
		"[Tier1OSR]",
		"[OptimizedTier1Instrumented]",
	};

	if (!parts->length || parts->body[parts->length - 1] != ']' || !strchr(parts->body, ')'))
		return;
	for (size_t i = 0; i < HWP_LENGTH(tiers); i++) {
		struct parts cut = *parts;

		if (!cut_suffix(&cut, tiers[i]))
			continue;
		cut_suffix(&cut, " ");
		if (cut.body[cut.length - 1] == ')')
			*parts = cut;
		return;
	}
}

static struct parts split(const char *name)
{
	struct parts parts = { "", name, strlen(name) };

	if (!split_v8(name, &parts))
		split_dotnet(&parts);
	return parts;
}

static bool is_whole(struct parts parts, const char *name)
{
	return parts.body == name && !name[parts.length];
}

bool hwp_is_function_name(const char *name)
{
	return is_whole(split(name), name);
}

const char *hwp_function_name(struct hwp_pool *pool, const char *name)
{
	struct parts parts = split(name);
	const char *kept;
	char *joined;

	if (is_whole(parts, name))
		return name;
	joined = hwp_format("%s%.*s", parts.prefix, (int)parts.length, parts.body);
	kept = joined ? hwp_pool_intern(pool, joined) : NULL;
	hwp_free(joined);
	return kept;
}

bool hwp_same_function(const char *a, const char *b)
{
	struct parts left = split(a), right = split(b);

	return left.length == right.length && strcmp(left.prefix, right.prefix) == 0 &&
	       memcmp(left.body, right.body, left.length) == 0;
}

bool hwp_is_interpreted(const char *name)
{
	struct parts parts;

	return split_v8(name, &parts) && parts.tier == '~';
}
