/* Whether a stack that can be followed no further has reached the start of its thread. */
#include <elf.h>
#include <errno.h>

#include "core/parse.h"
#include "symbol/unwind/code.h"
#include "symbol/unwind/rules.h"

#define MAX_STARTER_BYTES 4096

enum ending {
	ENDS_EARLY,
	ENDS_AT_ROOT,
	ENDS_LEAVING,
};

/* Leaves out what C libraries put before their inner names, and Go after those of assembly. */
static bool is_among(const char *name, const char *const *names, size_t count)
{
	name += hwp_starts_with(name, "__GI_") ? strlen("__GI_") : 0;
	name += strspn(name, "_");
	for (size_t i = 0; i < count; i++) {
		size_t length = strlen(names[i]);

		if (strncmp(name, names[i], length) == 0 &&
		    (!name[length] || strcmp(name + length, ".abi0") == 0))
			return true;
	}
	return false;
}

static enum ending ending_by_name(const struct hwp_module *module, const char *name)
{
	static const char *const roots[] = {
		"libc_start_call_main",
		"libc_start_main",
		"libc_start_main_impl",
		"libc_start_main_stage2",
		"start_thread",
		"start_context",
		"clone3",
		"dl_start",
		"dl_start_user",
		"runtime.goexit",
		"runtime.mstart",
		"runtime.mcall",
		"runtime.rt0_go",
	};
	/* Programs use these names for functions of their own. */
	static const char *const roots_in_libc[] = { "clone", "thread_start", "start" };
	static const char *const exits[] = {
		"exit", "Exit", "execve", "execveat", "fexecve", "runtime.exit",
	};

	if (strcmp(name, "main") == 0 || strcmp(name, "_start") == 0 ||
	    strcmp(name, "__clone") == 0 || hwp_starts_with(name, "__libc_start_main") ||
	    is_among(name, roots, HWP_LENGTH(roots)) ||
	    (hwp_is_libc(module) && is_among(name, roots_in_libc, HWP_LENGTH(roots_in_libc))))
		return ENDS_AT_ROOT;
	return is_among(name, exits, HWP_LENGTH(exits)) ? ENDS_LEAVING : ENDS_EARLY;
}

bool hwp_is_libc(const struct hwp_module *module)
{
	return hwp_starts_with(module->info.name, "libc.so") ||
	       hwp_starts_with(module->info.name, "libc-2.") ||
	       hwp_starts_with(module->info.name, "libpthread") ||
	       hwp_starts_with(module->info.name, "ld-musl");
}

/* Whether x86-64 code loads the number of exit(2), and makes a system call soon after. */
static bool ends_its_thread(const uint8_t *code, size_t size)
{
	for (size_t at = 0; at + 5 < size; at++)
		if ((code[at] & 0xf8) == 0xb8 && memcmp(code + at + 1, "\x3c\0\0", 4) == 0 &&
		    memmem(code + at, HWP_MIN(size - at, 40), "\x0f\x05", 2))
			return true;
	return false;
}

/*
 * The functions of the C library that call main() and a thread's function have names only in its
 * debug file. They are the only callers in it that go on to end the thread.
 */
static int ending_in_libc(struct hwpmu_symbols *symbols, uint64_t location)
{
	struct hwp_body *body = NULL;
	struct hwp_call call;
	uint8_t *code;
	int rc = hwp_call_at(symbols, location, &call);

	if (rc == 0)
		rc = hwp_body_at(symbols, location, &body);
	if (rc < 0)
		return rc;
	if (hwp_module_of(symbols, location)->binary->file.machine != EM_X86_64 || !body)
		return call.kind == HWP_CALL_UNKNOWN || (!body && call.kind == HWP_CALL_INDIRECT)
			       ? ENDS_AT_ROOT
			       : ENDS_EARLY;
	if (body->length > MAX_STARTER_BYTES)
		return ENDS_EARLY;
	code = hwp_malloc((size_t)body->length);
	rc = code ? hwp_read_code(symbols, body->start, code, (size_t)body->length) : -ENOMEM;
	if (rc >= 0)
		rc = ends_its_thread(code, (size_t)rc) ? ENDS_AT_ROOT : ENDS_EARLY;
	hwp_free(code);
	return rc;
}

static HWP_NOINLINE int learn_ending(struct hwpmu_symbols *symbols, uint64_t location)
{
	const struct hwp_module *module = hwp_module_of(symbols, location);
	struct hwp_rule rule = { HWP_RULE_NONE };
	const char *name;
	int rc = hwp_name_at(symbols, location, &name), ending = ending_by_name(module, name);

	if (rc == 0 && ending == ENDS_EARLY)
		rc = hwp_rule_at(symbols, location, &rule);
	if (rule.kind == HWP_RULE_OUTERMOST)
		ending = ENDS_AT_ROOT;
	else if (rc == 0 && !name[0] && hwp_is_libc(module))
		rc = ending = ending_in_libc(symbols, location);
	/* A lack of descriptors must not end a profile. */
	if (rc < 0)
		return rc == -ENOMEM ? rc : ENDS_EARLY;
	return hwp_map_set(&symbols->unwinder.endings, location, (uint64_t)ending) ? ending
										   : -ENOMEM;
}

static int has_ending(struct hwpmu_symbols *symbols, uint64_t location, enum ending wanted)
{
	const uint64_t *known = hwp_map_find(&symbols->unwinder.endings, location);
	int ending = ENDS_EARLY;

	if (known)
		ending = (int)*known;
	else if (hwp_module_of(symbols, location)->backing == HWP_BACKED_BY_BINARY)
		ending = learn_ending(symbols, location);
	return ending < 0 ? ending : ending == (int)wanted;
}

int hwp_starts_thread(struct hwpmu_symbols *symbols, uint64_t location)
{
	return has_ending(symbols, location, ENDS_AT_ROOT);
}

int hwp_leaves_program(struct hwpmu_symbols *symbols, uint64_t location)
{
	return has_ending(symbols, location, ENDS_LEAVING);
}
