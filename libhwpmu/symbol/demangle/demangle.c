#include "symbol/demangle/demangle.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/parse.h"
#include "text/utf8.h"

#define RUST_HASH_BYTES 17
/* The C++ runtime's demangler takes stack in proportion to the name. */
#define MAX_CXX_NAME_BYTES 4096
#define CXX_OUT_OF_MEMORY (-1)

static bool add_rust_escape(struct hwp_text *out, const char *code, size_t length)
{
	static const struct {
		const char *code, *text;
	} escapes[] = { { "SP", "@" }, { "BP", "*" }, { "RF", "&" }, { "LT", "<" },
			{ "GT", ">" }, { "LP", "(" }, { "RP", ")" }, { "C", "," } };
	const char *at = code + 1;
	uint64_t character;

	for (size_t i = 0; i < HWP_LENGTH(escapes); i++) {
		if (strlen(escapes[i].code) == length &&
		    memcmp(code, escapes[i].code, length) == 0) {
			hwp_text_puts(out, escapes[i].text);
			return true;
		}
	}
	return code[0] == 'u' && hwp_scan_u64(&at, 16, &character) && at == code + length &&
	       hwp_utf8_add(out, character);
}

static bool add_rust_component(struct hwp_text *out, const char *at, const char *end)
{
	if (end - at > 1 && at[0] == '_' && at[1] == '$')
		at++;
	while (at < end) {
		if (*at == '$') {
			const char *close = memchr(at + 1, '$', (size_t)(end - at - 1));

			if (!close || !add_rust_escape(out, at + 1, (size_t)(close - at - 1)))
				return false;
			at = close + 1;
		} else if (end - at > 1 && at[0] == '.' && at[1] == '.') {
			hwp_text_puts(out, "::");
			at += 2;
		} else {
			hwp_text_add(out, at++, 1);
		}
	}
	return true;
}

static bool is_rust_hash(const char *at, uint64_t length)
{
	return length == RUST_HASH_BYTES && at[0] == 'h' &&
	       strspn(at + 1, "0123456789abcdef") == RUST_HASH_BYTES - 1 && at[length] == 'E' &&
	       (!at[length + 1] || at[length + 1] == '.');
}

/* Rust's older scheme is a nested C++ name that ends in a hash, which is left out. */
static bool demangle_rust_legacy(const char *at, struct hwp_text *out)
{
	uint64_t length;

	for (bool first = true; hwp_scan_u64(&at, 10, &length); first = false) {
		if (length > HWP_MAX_DEMANGLED_BYTES || strnlen(at, (size_t)length) < length)
			return false;
		if (is_rust_hash(at, length))
			return !first;
		hwp_text_puts(out, first ? "" : "::");
		if (!add_rust_component(out, at, at + length))
			return false;
		at += length;
	}
	return false;
}

static void find_cxx_runtime(struct hwp_demangler *demangler)
{
	static const char *const libraries[] = { "libstdc++.so.6", "libc++abi.so.1" };
	void *function = NULL;

	demangler->searched = true;
	for (size_t i = 0; !demangler->library && i < HWP_LENGTH(libraries); i++)
		demangler->library = dlopen(libraries[i], RTLD_LAZY | RTLD_LOCAL);
	if (demangler->library)
		function = dlsym(demangler->library, "__cxa_demangle");
	/* The host must not find our failures in its own dlerror(). */
	dlerror();
	memcpy(&demangler->cxx, &function, sizeof(function));
}

static bool demangle_cxx(struct hwp_demangler *demangler, const char *name, struct hwp_text *out)
{
	size_t length = strcspn(name, "@");
	char *bare, *readable;
	int status = 0;

	if (!demangler->searched)
		find_cxx_runtime(demangler);
	if (!demangler->cxx || length > MAX_CXX_NAME_BYTES)
		return false;
	bare = hwp_strndup(name, length);
	readable = bare ? demangler->cxx(bare, NULL, NULL, &status) : NULL;
	out->failed |= !bare || status == CXX_OUT_OF_MEMORY;
	hwp_free(bare);
	if (!readable)
		return false;
	hwp_text_puts(out, readable);
	hwp_text_puts(out, name + length);
	free(readable);
	return true;
}

struct job {
	struct hwp_demangler *demangler;
	const char *name;
	struct hwp_text *out;
	bool done;
};

static void *try_each_scheme(void *argument)
{
	struct job *job = argument;
	size_t start = job->out->length;

	if (hwp_starts_with(job->name, "_R"))
		job->done = hwp_demangle_rust_v0(job->name + 2, job->out);
	else if (hwp_starts_with(job->name, "_ZN"))
		job->done = demangle_rust_legacy(job->name + 3, job->out);
	if (!job->done && hwp_starts_with(job->name, "_Z")) {
		job->out->length = start;
		job->done = demangle_cxx(job->demangler, job->name, job->out);
	}
	return NULL;
}

bool hwp_demangle(struct hwp_demangler *demangler, const char *name, struct hwp_text *out)
{
	struct job job = { demangler, name, out };
	size_t start = out->length;

	if (!hwp_starts_with(name, "_R") && !hwp_starts_with(name, "_Z"))
		return false;
	if (hwp_spare_stack_run(&demangler->stack, try_each_scheme, &job) < 0)
		out->failed = true;
	return job.done && out->length > start && out->length - start <= HWP_MAX_DEMANGLED_BYTES;
}

void hwp_demangler_free(struct hwp_demangler *demangler)
{
	hwp_spare_stack_free(&demangler->stack);
	if (demangler->library)
		dlclose(demangler->library);
}
