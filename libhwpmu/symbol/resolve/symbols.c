/* A resolver's life, and its public calls. */
#include <stdio.h>
#include <string.h>

#include "core/context.h"
#include "core/opts.h"
#include "core/parse.h"
#include "symbol/resolve/resolver.h"

#define KNOWN_FLAGS (HWPMU_SYMBOLS_LINES | HWPMU_SYMBOLS_MANGLED | HWPMU_SYMBOLS_NO_JIT_FILES)
#define MAX_FOLDERS 256
#define MAX_NOTES 1000
#define MAX_NOTE_BYTES 1024

int hwp_symbols_explain(int rc, struct hwpmu_error *err)
{
	if (rc >= 0)
		return rc;
	if (rc == -ENOMEM)
		return hwp_fail_memory(err);
	if (rc == -E2BIG)
		return hwp_fail_limit(err, "the samples lie in more than 16 million modules");
	return hwp_fail_system(err, rc, "can't read the files that hold the names");
}

int hwp_symbols_note(struct hwpmu_symbols *symbols, const char *format, ...)
{
	char text[MAX_NOTE_BYTES];
	const char *note;
	va_list args;

	if (symbols->notes.count >= MAX_NOTES)
		return 0;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	note = hwp_pool_intern(&symbols->pool, text);
	for (size_t i = 0; i < symbols->notes.count; i++)
		if (symbols->notes.items[i] == note)
			return 0;
	if (!note || !HWP_PUSH(&symbols->notes, note))
		return -ENOMEM;
	hwp_log(symbols->ctx, HWPMU_LOG_WARNING, "%s", note);
	return 0;
}

int hwp_symbols_mark_stripped(struct hwpmu_symbols *symbols, const char *name)
{
	struct hwp_stripped stripped = { symbols->notes.items[symbols->notes.count - 1] };

	if (hwp_symbols_stripped_in(symbols, stripped.note))
		return 0;
	stripped.name = hwp_pool_intern(&symbols->pool, name);
	return stripped.name && HWP_PUSH(&symbols->stripped, stripped) ? 0 : -ENOMEM;
}

const char *hwp_symbols_stripped_in(const struct hwpmu_symbols *symbols, const char *note)
{
	for (size_t i = 0; i < symbols->stripped.count; i++)
		if (symbols->stripped.items[i].note == note)
			return symbols->stripped.items[i].name;
	return NULL;
}

static int on_record(struct hwp_observer *observer, const struct hwpmu_record *record,
		     struct hwpmu_error *err)
{
	struct hwpmu_symbols *symbols = (struct hwpmu_symbols *)observer;

	if (record->kind == HWPMU_RECORD_MAP ? hwp_add_mapping(symbols, record) < 0
					     : !hwp_spaces_record(&symbols->spaces, record))
		return hwp_fail_memory(err);
	if (!hwp_data_record(&symbols->data, record) || !hwp_unheard_record(symbols, record))
		return hwp_fail_memory(err);
	if (record->kind == HWPMU_RECORD_MAP && (record->flags & HWPMU_RECORD_IS_KERNEL))
		hwp_kernel_record(&symbols->kernel, record);
	return hwp_symbols_explain(hwp_sources_observe(symbols, record), err);
}

static void on_closing(struct hwp_observer *observer)
{
	struct hwpmu_symbols *symbols = (struct hwpmu_symbols *)observer;

	if (hwp_owner_is_caller(&symbols->owner))
		symbols->provenance.incomplete = hwp_provenance_update(symbols) < 0;
	symbols->stream = NULL;
	hwp_sources_limit(symbols, hwp_sys_now(), true);
}

static int add_folder(struct hwpmu_symbols *symbols, const char *folder, struct hwpmu_error *err)
{
	struct stat status;
	int rc = hwp_sys_stat(folder, &status);
	char *copy;

	if (rc < 0)
		return hwp_fail_system(err, rc, "can't use \"%s\" of the search path", folder);
	if (!S_ISDIR(status.st_mode))
		return hwp_fail_input(err, "\"%s\" of the search path is not a folder", folder);
	if (symbols->folders.count == MAX_FOLDERS)
		return hwp_fail_limit(err, "the search path has more than %d folders", MAX_FOLDERS);
	copy = hwp_strdup(folder);
	if (copy && HWP_PUSH(&symbols->folders, copy))
		return 0;
	hwp_free(copy);
	return hwp_fail_memory(err);
}

static int set_search_path(struct hwpmu_symbols *symbols, const char *path, struct hwpmu_error *err)
{
	char *copy = hwp_strdup(path);
	int rc = copy ? 0 : hwp_fail_memory(err);

	for (char *rest = copy; rc == 0 && rest;) {
		const char *folder = hwp_trim(strsep(&rest, ":"));

		if (folder[0])
			rc = add_folder(symbols, folder, err);
	}
	hwp_free(copy);
	return rc;
}

static int set_kallsyms(struct hwpmu_symbols *symbols, const char *path, struct hwpmu_error *err)
{
	struct stat status;
	int rc = hwp_sys_stat(path, &status);

	if (rc < 0)
		return hwp_fail_system(err, rc, "can't use \"%s\" as kallsyms", path);
	if (!S_ISREG(status.st_mode))
		return hwp_fail_input(err, "the kallsyms \"%s\" is not a regular file", path);
	symbols->kallsyms = hwp_strdup(path);
	return symbols->kallsyms ? 0 : hwp_fail_memory(err);
}

static int set_registry(struct hwpmu_symbols *symbols, struct hwpmu_jit *jit,
			struct hwpmu_error *err)
{
	struct hwp_module module = { .info = { .path = "[jit]", .kind = HWPMU_MODULE_JIT },
				     .backing = HWP_BACKED_BY_GENERATED_CODE };
	int rc = hwp_registry_check(&jit->registry, "JIT registry", err);

	if (rc < 0)
		return rc;
	atomic_fetch_add(&jit->registry.references, 1);
	symbols->jit = jit;
	return hwp_symbols_explain(
		hwp_module_get(symbols, &module, &symbols->generated.registry_module), err);
}

static int apply_opts(struct hwpmu_symbols *symbols, const struct hwpmu_symbols_opts *given,
		      struct hwpmu_error *err)
{
	struct hwpmu_symbols_opts opts;
	int rc = HWP_OPTS_READ(&opts, given, err);

	symbols->flags = opts.flags;
	if (rc == 0)
		rc = hwp_check_flags("flags", opts.flags, KNOWN_FLAGS, err);
	if (rc == 0 && opts.search_path)
		rc = set_search_path(symbols, opts.search_path, err);
	if (rc == 0 && opts.kallsyms)
		rc = set_kallsyms(symbols, opts.kallsyms, err);
	if (rc == 0 && opts.jit)
		rc = set_registry(symbols, opts.jit, err);
	return rc;
}

int hwp_symbols_create(struct hwpmu_context *ctx, const struct hwpmu_symbols_opts *opts,
		       struct hwpmu_symbols **out, struct hwpmu_error *err)
{
	struct hwpmu_symbols *symbols;
	int rc;

	*out = NULL;
	if (!HWP_HAVE_ELFUTILS) {
		hwp_error_set(
			err, -ENOTSUP, HWPMU_REASON_NOT_BUILT,
			"hwpmu was built with HWPMU_WITH_ELFUTILS off, so it can't name addresses");
		hwp_remedy(err, "build it with -DHWPMU_WITH_ELFUTILS=ON");
		return -ENOTSUP;
	}
	symbols = hwp_calloc(1, sizeof(*symbols));
	if (!symbols)
		return hwp_fail_memory(err);
	symbols->observer = (struct hwp_observer){ on_record, on_closing };
	symbols->ctx = hwp_context_hold(ctx);
	symbols->opened_at = hwp_sys_now();
	/* No zeroed window may look valid. */
	symbols->spaces.generation = 1;
	hwp_owner_claim(&symbols->owner);
	rc = apply_opts(symbols, opts, err);
	if (rc < 0)
		hwpmu_symbols_close(symbols);
	else
		*out = symbols;
	return rc;
}

int hwpmu_symbols_open(struct hwpmu_stream *stream, const struct hwpmu_symbols_opts *opts,
		       struct hwpmu_symbols **out, struct hwpmu_error *err)
{
	struct hwpmu_symbols *symbols;
	int rc;

	if (!out)
		return hwp_fail_input(err, "the pointer to receive the resolver is NULL");
	*out = NULL;
	if (!stream)
		return hwp_fail_input(err, "the stream is NULL");
	rc = hwp_symbols_create(hwp_stream_context(stream), opts, &symbols, err);
	if (rc == 0)
		rc = hwp_stream_observe(stream, &symbols->observer, err);
	if (rc == 0) {
		symbols->stream = stream;
		rc = hwp_symbols_explain(hwp_provenance_update(symbols), err);
	}
	if (rc == 0)
		rc = hwp_symbols_explain(hwp_sources_begin(symbols), err);
	if (rc < 0)
		hwpmu_symbols_close(symbols);
	else
		*out = symbols;
	return rc;
}

static int check_call(const struct hwpmu_symbols *symbols, const void *out, struct hwpmu_error *err)
{
	if (!symbols || !out)
		return hwp_fail_input(err, "the %s is NULL",
				      symbols ? "pointer to receive the result" : "resolver");
	if (!hwp_owner_is_caller(&symbols->owner))
		return hwp_owner_refuse(&symbols->owner, "resolver", err);
	return 0;
}

int hwpmu_symbols_resolve(struct hwpmu_symbols *symbols, uint32_t pid, uint64_t time,
			  uint64_t address, const struct hwpmu_symbol **out,
			  struct hwpmu_error *err)
{
	uint64_t location;
	int rc = check_call(symbols, out, err);

	if (out)
		*out = NULL;
	if (rc < 0)
		return rc;
	rc = hwp_locate(symbols, pid, time, address, &location);
	if (rc == 0)
		rc = hwp_describe(symbols, location, symbols->flags & HWPMU_SYMBOLS_LINES, out);
	return rc < 0 ? hwp_symbols_explain(rc, err) : 0;
}

int hwpmu_symbols_forget(struct hwpmu_symbols *symbols, uint64_t time, struct hwpmu_error *err)
{
	int rc = check_call(symbols, symbols, err);

	if (rc == 0 && symbols->provenance.live)
		hwp_symbols_advance(symbols, HWP_MIN(time, hwp_sys_now()), false);
	return rc;
}

static int add_frames(struct hwpmu_symbols *symbols, uint64_t location)
{
	const struct hwpmu_symbol *frame = NULL;
	int rc = hwp_describe(symbols, location, symbols->flags & HWPMU_SYMBOLS_LINES, &frame);

	for (; rc == 0 && frame; frame = frame->inlined_into)
		if (!HWP_PUSH(&symbols->frames, frame))
			return -ENOMEM;
	return rc;
}

int hwpmu_symbols_stack(struct hwpmu_symbols *symbols, const struct hwpmu_sample *sample,
			const struct hwpmu_stack **out, struct hwpmu_error *err)
{
	struct hwp_stack stack;
	int rc = check_call(symbols, out, err);

	if (out)
		*out = NULL;
	if (rc < 0)
		return rc;
	if (!sample)
		return hwp_fail_input(err, "the sample is NULL");
	rc = hwp_symbols_locate_stack(symbols, sample, &stack, err);
	symbols->frames.count = 0;
	for (uint32_t i = 0; rc == 0 && i < stack.count; i++)
		rc = hwp_symbols_explain(add_frames(symbols, stack.locations[i]), err);
	if (rc < 0)
		return rc;
	symbols->stack = (struct hwpmu_stack){ stack.flags, (uint32_t)symbols->frames.count,
					       symbols->frames.items };
	*out = &symbols->stack;
	return 0;
}

const char *hwpmu_symbols_note(const struct hwpmu_symbols *symbols, size_t index)
{
	return symbols && index < symbols->notes.count ? symbols->notes.items[index] : NULL;
}

void hwpmu_symbols_close(struct hwpmu_symbols *symbols)
{
	if (!symbols)
		return;
	if (symbols->stream)
		hwp_stream_unobserve(symbols->stream, &symbols->observer);
	hwp_modules_free(symbols);
	hwp_sources_free(symbols);
	hwp_spaces_free(&symbols->spaces);
	hwp_data_free(&symbols->data);
	hwp_functions_free(&symbols->kernel.functions);
	hwp_map_free(&symbols->provenance.build_ids);
	hwp_map_free(&symbols->described[false]);
	hwp_map_free(&symbols->described[true]);
	hwp_map_free(&symbols->recorded_names);
	hwp_map_free(&symbols->pinned);
	hwp_unwinder_free(&symbols->unwinder);
	hwp_pool_free(&symbols->of_locations);
	hwp_pool_free(&symbols->pool);
	HWP_ARRAY_FREE(&symbols->notes);
	HWP_ARRAY_FREE(&symbols->stripped);
	HWP_ARRAY_FREE(&symbols->frames);
	hwp_names_free(&symbols->folders);
	hwp_free(symbols->kallsyms);
	/* A child may have inherited the dynamic loader in mid-change. */
	if (hwp_owner_is_caller(&symbols->owner))
		hwp_demangler_free(&symbols->demangler);
	hwpmu_jit_close(symbols->jit);
	hwp_owner_release(&symbols->owner);
	hwpmu_context_close(symbols->ctx);
	hwp_free(symbols);
}
