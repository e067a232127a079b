#include "symbol/jit/jit.h"

#include <inttypes.h>
#include <limits.h>

#include "core/context.h"
#include "core/opts.h"
#include "symbol/jit/code_reader.h"

#define WRITE_FLAGS (HWPMU_JIT_WRITE_PERF_MAP | HWPMU_JIT_WRITE_JITDUMP)

static int check_handle(const struct hwpmu_jit *jit, struct hwpmu_error *err)
{
	return hwp_registry_check(jit ? &jit->registry : NULL, "JIT registry", err);
}

static int check_opts(const struct hwpmu_jit_opts *opts, struct hwpmu_error *err)
{
	if (opts->reserved)
		return hwp_fail_input(err, "the reserved field of the JIT options is not zero");
	if (opts->folder && !opts->folder[0])
		return hwp_fail_input(err, "the folder for JIT files is empty text");
	if ((opts->flags & HWPMU_JIT_WRITE_JITDUMP) && opts->pid &&
	    opts->pid != (uint32_t)hwp_sys_getpid())
		return hwp_fail_input(err, "a jitdump holds the code's bytes, so it can't be "
					   "written for another process");
	return hwp_check_flags("flags", opts->flags, WRITE_FLAGS, err);
}

int hwpmu_jit_open(struct hwpmu_context *ctx, const struct hwpmu_jit_opts *given,
		   struct hwpmu_jit **out, struct hwpmu_error *err)
{
	struct hwpmu_jit_opts opts;
	struct hwpmu_jit *jit;
	int rc;

	if (!out)
		return hwp_fail_input(err, "the pointer to receive the registry is NULL");
	*out = NULL;
	rc = HWP_OPTS_READ(&opts, given, err);
	if (rc == 0)
		rc = check_opts(&opts, err);
	if (rc < 0)
		return rc;
	jit = hwp_calloc(1, sizeof(*jit));
	if (!jit)
		return hwp_fail_memory(err);
	hwp_registry_init(&jit->registry, ctx, opts.pid);
	rc = hwp_code_writer_open(&jit->writer, opts.folder ? opts.folder : "/tmp", opts.flags,
				  jit->registry.pid, err);
	if (rc < 0)
		hwpmu_jit_close(jit);
	else
		*out = jit;
	return rc;
}

static bool is_needed(const struct hwp_lifetime_span *span, void *needs)
{
	return hwp_span_is_needed(needs, span, ((const struct hwp_code *)span->item)->is_loaded);
}

static void lock_to_add(struct hwpmu_jit *jit)
{
	pthread_mutex_lock(&jit->registry.lock);
	if (hwp_timeline_wants_sweep(&jit->table.timeline)) {
		struct hwp_sample_needs needs = hwp_registry_needs(&jit->registry);

		hwp_code_sweep(&jit->table, is_needed, &needs);
	}
}

int hwpmu_jit_add(struct hwpmu_jit *jit, const struct hwpmu_jit_code *given,
		  struct hwpmu_error *err)
{
	const struct hwp_code *added;
	struct hwpmu_jit_code code;
	int rc = check_handle(jit, err);

	if (rc >= 0)
		rc = HWP_OPTS_READ(&code, given, err);
	if (rc == 0)
		rc = hwp_check_flags("reserved", (uintptr_t)code.reserved, 0, err);
	if (rc < 0)
		return rc;
	lock_to_add(jit);
	code.time = hwp_registry_count_addition(&jit->registry, code.time);
	rc = hwp_code_add(&jit->table, &code, &added, err);
	if (rc == 0)
		rc = hwp_code_write(&jit->writer, added, code.time, NULL, err);
	pthread_mutex_unlock(&jit->registry.lock);
	return rc;
}

int hwpmu_jit_move(struct hwpmu_jit *jit, uint64_t from, uint64_t to, uint64_t time,
		   struct hwpmu_error *err)
{
	const struct hwp_code *moved;
	int rc = check_handle(jit, err);

	if (rc < 0)
		return rc;
	lock_to_add(jit);
	time = hwp_registry_count_addition(&jit->registry, time);
	rc = hwp_code_move(&jit->table, from, to, time, &moved, err);
	if (rc == 0)
		rc = hwp_code_write(&jit->writer, moved, time, &from, err);
	pthread_mutex_unlock(&jit->registry.lock);
	return rc;
}

int hwpmu_jit_retire(struct hwpmu_jit *jit, uint64_t address, uint64_t time,
		     struct hwpmu_error *err)
{
	struct hwp_lifetime_span *span;
	int rc = check_handle(jit, err);

	if (rc < 0)
		return rc;
	pthread_mutex_lock(&jit->registry.lock);
	time = hwp_time_or_now(time);
	span = hwp_timeline_find_start(&jit->table.timeline, address, time);
	if (span)
		span->died = HWP_MIN(time, HWP_LATEST);
	pthread_mutex_unlock(&jit->registry.lock);
	return span ? 0 : hwp_fail_not_registered("code", address, err);
}

static int judge_load(const struct hwpmu_jit *jit, const struct hwp_code_reader *reader,
		      const char *path, struct hwpmu_error *err)
{
	if (reader->bad_lines)
		return hwp_fail_data(err,
				     "%s is no jitdump, and line %" PRIu64
				     " is not a perf map's \"START LENGTH NAME\"",
				     path, reader->first_bad_line);
	if (reader->unfinished)
		hwp_log(jit->registry.ctx, HWPMU_LOG_WARNING,
			"%s ends in half a record, which is left out", path);
	return (int)HWP_MIN(reader->count, INT_MAX);
}

int hwpmu_jit_load(struct hwpmu_jit *jit, const char *path, struct hwpmu_error *err)
{
	struct hwp_code_reader reader = { .is_final = true };
	int rc = check_handle(jit, err);

	if (rc < 0)
		return rc;
	if (!path)
		return hwp_fail_input(err, "the path of the perf map or jitdump is NULL");
	reader.table = &jit->table;
	lock_to_add(jit);
	jit->table.is_loading = true;
	rc = hwp_code_read(&reader, path, err);
	jit->table.is_loading = false;
	pthread_mutex_unlock(&jit->registry.lock);
	hwp_code_reader_free(&reader);
	return rc < 0 ? rc : judge_load(jit, &reader, path, err);
}

int hwp_jit_locate(struct hwpmu_jit *jit, const struct hwp_registry_reader *reader,
		   uint64_t address, uint64_t time, const struct hwp_code **out)
{
	struct hwp_code *code;
	int rc;

	pthread_mutex_lock(&jit->registry.lock);
	code = hwp_code_find(&jit->table, address, time);
	rc = code ? hwp_code_hold(&jit->table, code, reader->bit) : 0;
	if (rc > 0)
		*out = code;
	pthread_mutex_unlock(&jit->registry.lock);
	return rc;
}

const struct hwp_code *hwp_jit_code_at(struct hwpmu_jit *jit, uint64_t offset)
{
	const struct hwp_code *code;

	pthread_mutex_lock(&jit->registry.lock);
	code = hwp_code_at_offset(&jit->table, offset);
	pthread_mutex_unlock(&jit->registry.lock);
	return code;
}

void hwp_jit_let_go(struct hwpmu_jit *jit, const struct hwp_registry_reader *reader)
{
	if (!hwp_registry_has_joined(reader))
		return;
	pthread_mutex_lock(&jit->registry.lock);
	hwp_code_let_go(&jit->table, ~hwp_registry_other_bits(reader));
	pthread_mutex_unlock(&jit->registry.lock);
}

bool hwp_jit_had_code(struct hwpmu_jit *jit, uint64_t address, uint64_t time)
{
	bool found;

	pthread_mutex_lock(&jit->registry.lock);
	found = hwp_timeline_find_start(&jit->table.timeline, address, time) != NULL;
	pthread_mutex_unlock(&jit->registry.lock);
	return found;
}

static void fill_match(const struct hwp_code *code, uint64_t address, struct hwpmu_jit_match *match)
{
	struct hwpmu_jit_line line = hwp_code_line(code, address);

	match->name = hwp_code_keep_text(code->name);
	match->line = line.line;
	match->address = code->address;
	match->length = code->length;
	match->file = hwp_code_keep_text(line.file);
}

int hwpmu_jit_find(struct hwpmu_jit *jit, uint64_t address, uint64_t time,
		   struct hwpmu_jit_match *out, struct hwpmu_error *err)
{
	struct hwpmu_jit_match match = { 0 };
	struct hwp_code *code;
	int rc = check_handle(jit, err);

	if (rc < 0)
		return rc;
	pthread_mutex_lock(&jit->registry.lock);
	code = hwp_code_find(&jit->table, address, hwp_time_or_now(time));
	if (code)
		fill_match(code, address, &match);
	pthread_mutex_unlock(&jit->registry.lock);
	rc = HWP_OUT_WRITE(out, &match, err);
	return rc < 0 ? rc : code != NULL;
}

int hwpmu_jit_release_match(struct hwpmu_jit *jit, struct hwpmu_jit_match *match,
			    struct hwpmu_error *err)
{
	int rc = check_handle(jit, err);

	if (rc == 0)
		rc = hwp_check_match(match, offsetof(struct hwpmu_jit_match, file) + sizeof(char *),
				     err);
	if (rc < 0 || !match->name)
		return rc;
	pthread_mutex_lock(&jit->registry.lock);
	if (hwp_shared_is_in(&jit->table.texts, hwp_code_text_block(match->name))) {
		hwp_code_drop_text(&jit->table, match->name);
		hwp_code_drop_text(&jit->table, match->file);
		match->name = match->file = NULL;
	}
	pthread_mutex_unlock(&jit->registry.lock);
	return match->name ? hwp_fail_foreign_match(err) : 0;
}

void hwpmu_jit_close(struct hwpmu_jit *jit)
{
	if (!jit || !hwp_registry_release(&jit->registry))
		return;
	hwp_code_writer_close(&jit->writer, hwp_owner_is_caller(&jit->registry.owner));
	hwp_code_table_free(&jit->table);
	hwp_registry_destroy(&jit->registry);
	hwp_free(jit);
}
