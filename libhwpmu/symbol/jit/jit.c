#include "symbol/jit/jit.h"

#include <inttypes.h>
#include <limits.h>

#include "core/context.h"
#include "core/opts.h"
#include "symbol/jit/code_reader.h"

#define WRITE_FLAGS (HWPMU_JIT_WRITE_PERF_MAP | HWPMU_JIT_WRITE_JITDUMP)
/* Locations have room for 1 TiB of code in all, which a service can get through. */
#define RENUMBER_AT HWP_BIT(36)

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

static void sweep(struct hwpmu_jit *jit, bool renumber)
{
	/* A second pool is lent only if there was no memory for a copy. Then all of it stays. */
	if (!jit->has_lent_texts || !jit->lent.blocks) {
		hwp_code_sweep(&jit->table, hwp_registry_needs(&jit->registry), renumber,
			       jit->has_lent_texts ? &jit->lent : NULL);
		jit->has_lent_texts &= !jit->lent.blocks;
	}
	hwp_registry_swept(&jit->registry, jit->table.timeline.spans.count);
	jit->last_located = NULL;
}

/* Takes the lock, and gives the time of what is about to be added. */
static uint64_t begin_addition(struct hwpmu_jit *jit, uint64_t time)
{
	pthread_mutex_lock(&jit->registry.lock);
	if (hwp_registry_wants_sweep(&jit->registry, jit->table.timeline.spans.count))
		sweep(jit, !jit->registry.readers && jit->table.next_offset > RENUMBER_AT);
	return hwp_registry_count_addition(&jit->registry, time);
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
	code.time = begin_addition(jit, code.time);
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
	time = begin_addition(jit, time);
	rc = hwp_code_move(&jit->table, from, to, time, &moved, err);
	if (rc == 0)
		rc = hwp_code_write(&jit->writer, moved, time, &from, err);
	pthread_mutex_unlock(&jit->registry.lock);
	return rc;
}

int hwpmu_jit_retire(struct hwpmu_jit *jit, uint64_t address, uint64_t time,
		     struct hwpmu_error *err)
{
	struct hwp_span *span;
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
	pthread_mutex_lock(&jit->registry.lock);
	jit->registry.keeps_history = true;
	rc = hwp_code_read(&reader, path, err);
	pthread_mutex_unlock(&jit->registry.lock);
	hwp_code_reader_free(&reader);
	return rc < 0 ? rc : judge_load(jit, &reader, path, err);
}

bool hwp_jit_locate(struct hwpmu_jit *jit, uint64_t address, uint64_t time, uint64_t *offset)
{
	struct hwp_code *code;

	pthread_mutex_lock(&jit->registry.lock);
	code = hwp_code_find(&jit->table, address, time);
	if (code) {
		code->was_located = true;
		*offset = code->offset + (address - code->address);
		jit->last_located = code;
	}
	pthread_mutex_unlock(&jit->registry.lock);
	return code != NULL;
}

int hwp_jit_visit(struct hwpmu_jit *jit, uint64_t offset,
		  int (*fn)(const struct hwp_code *code, void *user), void *user)
{
	const struct hwp_code *code;
	int rc;

	pthread_mutex_lock(&jit->registry.lock);
	code = jit->last_located;
	if (!code || offset - code->offset >= code->length)
		code = hwp_code_at_offset(&jit->table, offset);
	rc = code ? fn(code, user) : 0;
	pthread_mutex_unlock(&jit->registry.lock);
	return rc;
}

void hwp_jit_renumber(struct hwpmu_jit *jit)
{
	pthread_mutex_lock(&jit->registry.lock);
	if (jit->table.next_offset > RENUMBER_AT && !jit->registry.readers->next)
		sweep(jit, true);
	pthread_mutex_unlock(&jit->registry.lock);
}

static const char *make_lasting(struct hwpmu_jit *jit, const char *text)
{
	const char *copy = jit->lent.blocks ? hwp_pool_intern(&jit->copies, text) : NULL;

	jit->has_lent_texts |= !copy;
	return copy ? copy : text;
}

static void fill_match(struct hwpmu_jit *jit, struct hwp_code *code, uint64_t address,
		       struct hwpmu_jit_match *match)
{
	struct hwpmu_jit_line line = hwp_code_line(code, address);

	if (!code->has_lasting_name)
		code->name = make_lasting(jit, code->name);
	code->has_lasting_name = true;
	match->name = code->name;
	match->line = line.line;
	match->address = code->address;
	match->length = code->length;
	match->file = line.file ? make_lasting(jit, line.file) : NULL;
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
		fill_match(jit, code, address, &match);
	pthread_mutex_unlock(&jit->registry.lock);
	rc = HWP_OUT_WRITE(out, &match, err);
	return rc < 0 ? rc : code != NULL;
}

void hwpmu_jit_close(struct hwpmu_jit *jit)
{
	if (!jit || !hwp_registry_release(&jit->registry))
		return;
	hwp_code_writer_close(&jit->writer, hwp_owner_is_caller(&jit->registry.owner));
	hwp_code_table_free(&jit->table);
	hwp_pool_free(&jit->lent);
	hwp_pool_free(&jit->copies);
	hwp_registry_destroy(&jit->registry);
	hwp_free(jit);
}
