/* What is left of a symbol's name from one build to the next. */
#include "profile/diff/pair.h"

#define RUST_HASH_DIGITS 16

static bool ends_with(const char *name, size_t length, const char *end)
{
	return length > strlen(end) && memcmp(name + length - strlen(end), end, strlen(end)) == 0;
}

static size_t without_any(const char *name, size_t length, const char *letters)
{
	while (length && strchr(letters, name[length - 1]))
		length--;
	return length;
}

/* As in "parse.isra.0", "parse.cold" and "parse.llvm.8215". */
static size_t without_suffix(const char *name, size_t length)
{
	static const char *const suffixes[] = {
		".isra",       ".constprop", ".part",	".cold",	".lto_priv",
		".localalias", ".llvm",	     ".__uniq", ".specialized", ".__part",
		".argprom",    ".argelim",   ".warm",	".clone",
	};
	size_t bare = without_any(name, length, "0123456789");
	bool is_numbered = bare < length && ends_with(name, bare, ".");

	bare = is_numbered ? bare - 1 : length;
	/* Without a number, "Tree.clone" is more likely a method of Go's or Java's. */
	if (!is_numbered && (ends_with(name, bare, ".clone") || ends_with(name, bare, ".part")))
		return length;
	for (size_t i = 0; i < HWP_LENGTH(suffixes); i++)
		if (ends_with(name, bare, suffixes[i]))
			return bare - strlen(suffixes[i]);
	return length;
}

/* The demanglers of C++ write those as "f() [clone .cold]" and "f() (.cold)". */
static size_t without_clone(const char *name, size_t length)
{
	static const char *const openings[] = { " [clone ", " (" };
	size_t suffix;

	if (!ends_with(name, length, "]") && !ends_with(name, length, ")"))
		return length;
	suffix = without_any(name, length - 1, "abcdefghijklmnopqrstuvwxyz0123456789_.");
	for (size_t i = 0; name[suffix] == '.' && i < HWP_LENGTH(openings); i++) {
		size_t bare = length - 1;

		if (!ends_with(name, suffix, openings[i]))
			continue;
		while (bare > suffix && without_suffix(name, bare) < bare)
			bare = without_suffix(name, bare);
		if (bare == suffix)
			return suffix - strlen(openings[i]);
	}
	return length;
}

/* Maps of generated code may hold names that someone else demangled, with their hash. */
static size_t without_rust_hash(const char *name, size_t length)
{
	size_t bare = without_any(name, length, "0123456789abcdef");

	return length - bare == RUST_HASH_DIGITS && ends_with(name, bare, "::h") ? bare - 3
										 : length;
}

/* As in "memcpy@@GLIBC_2.14"; but "memcpy@plt" is other code. */
static size_t without_version(const char *name, size_t length)
{
	size_t version = without_any(name, length, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.");
	size_t bare = without_any(name, version, "@");

	return bare && bare < version && name[version] >= 'A' && name[version] <= 'Z' ? bare
										      : length;
}

static size_t stable_length(const char *name, size_t length)
{
	size_t longer;

	do {
		longer = length;
		length = without_version(name, length);
		length = without_clone(name, length);
		length = without_suffix(name, length);
		length = without_rust_hash(name, length);
	} while (length < longer);
	return length;
}

size_t hwp_stable_name_length(const char *name)
{
	return stable_length(name, strlen(name));
}

/* GCC numbers a function's static variables, and a report adds the address to namesakes. */
size_t hwp_stable_variable_length(const char *name)
{
	const char *place = strstr(name, "@0x");
	size_t length = strlen(name), bare;

	while (place && place > name && strncmp(place, " (", 2) != 0)
		place--;
	length = stable_length(name, place && place > name ? (size_t)(place - name) : length);
	bare = without_any(name, length, "0123456789");
	return bare < length && ends_with(name, bare, ".") ? bare - 1 : length;
}
