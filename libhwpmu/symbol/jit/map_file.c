/* From the changes of a perf map's file to its history: what is new, since when, and whose. */
#include "symbol/jit/run_code.h"

/* Of a longer file, so many blocks tell whether it was written anew. */
#define FINGERPRINT_BLOCKS 16
#define BLOCK_BYTES 4096
/* From the flush of a program's buffers to the record of its exit. */
#define EXIT_NS INT64_C(50000000)

static int take_fingerprint(int fd, uint64_t size, uint64_t *out)
{
	uint64_t step = HWP_MAX(size / (FINGERPRINT_BLOCKS - 1), BLOCK_BYTES);
	int rc = 0;

	*out = 0;
	for (uint64_t end = BLOCK_BYTES; rc == 0 && end < size; end += step)
		rc = hwp_hash_file(fd, end, BLOCK_BYTES, out);
	return rc < 0 ? rc : hwp_hash_file(fd, size, BLOCK_BYTES, out);
}

enum growth {
	UNCHANGED,
	APPENDED,
	REWRITTEN
};

/* Gives a growth, or a negative errno. */
static int compare(const struct hwp_map_file *map, int fd, const struct stat *status)
{
	bool same_size = status->st_size == map->status.st_size;
	bool same_stamp = status->st_mtim.tv_sec == map->status.st_mtim.tv_sec &&
			  status->st_mtim.tv_nsec == map->status.st_mtim.tv_nsec;
	uint64_t fingerprint;
	int rc;

	if (!hwp_same_file(status, &map->status) || status->st_size < map->status.st_size ||
	    map->file.reader.shrank)
		return REWRITTEN;
	/* A write soon after the last one may leave the time stamp as it is. */
	if (same_size && same_stamp && hwp_since_boot(map->written.latest) < map->file.read_at)
		return UNCHANGED;
	rc = take_fingerprint(fd, (uint64_t)map->status.st_size, &fingerprint);
	if (rc < 0)
		return rc;
	if (fingerprint != map->fingerprint || (same_size && !same_stamp))
		return REWRITTEN;
	return same_size ? UNCHANGED : APPENDED;
}

/* The time before which nothing can be the run's; false if there is none to go by. */
static bool find_beginning(const struct hwpmu_symbols *symbols, const struct hwp_program_run *run,
			   int64_t *out)
{
	const struct hwp_run_code *code = run->code;
	int64_t slack = hwp_clock_slack(symbols, code->alive_at);

	if (slack < 0 || code->map.file.is_given || run->begin > INT64_MAX)
		return false;
	if (run->begin)
		*out = (int64_t)run->begin - slack;
	else if (code->home.is_identified)
		*out = code->home.started;
	else
		*out = hwp_time_of_ticks(0);
	return true;
}

static bool was_created_before(int fd, int64_t time)
{
	uint64_t birth = hwp_sys_birth_of_file(fd);
	struct timespec stamp = { (time_t)(birth / 1000000000), (long)(birth % 1000000000) };

	return birth && hwp_moment_of_stamp(stamp).latest < time;
}

/* Sets the reader past the lines that an earlier process, or program, left in the file. */
static int skip_leftovers(struct hwpmu_symbols *symbols, struct hwp_program_run *run, int fd,
			  const struct stat *status)
{
	struct hwp_map_file *map = &run->code->map;
	int64_t begin;
	char *text;
	int rc = 0;

	if (find_beginning(symbols, run, &begin)) {
		rc = hwp_leftovers_find(symbols, fd, status, begin, &map->file.reader.offset);
		map->is_unvetted = rc == 0 && !map->is_known;
		map->is_older = map->is_unvetted && was_created_before(fd, begin);
	}
	if (!map->is_known)
		map->has_unknown_start = rc == 0 && run->by_exec && !map->file.is_given;
	if (rc < 0 || !map->file.reader.offset)
		return HWP_MIN(rc, 0);
	text = hwp_format("%s has lines that are older than its process, and they are not used; "
			  "if they are right, put the file's folder in the search path",
			  map->file.path);
	map->refusal = text ? hwp_pool_intern(&map->file.texts, text) : NULL;
	hwp_free(text);
	return map->refusal ? 0 : -ENOMEM;
}

/* Whether the time stamp is too close to an exec to say which program wrote; or an error. */
static int is_too_close(struct hwpmu_symbols *symbols, const struct hwp_program_run *run,
			const struct stat *status, struct hwp_rough_time written)
{
	const struct hwp_program_run *earlier = run->earlier, *later = run->later;
	int rc;

	if (run->code->map.file.is_given)
		return false;
	if (later && later->by_exec && later->generates &&
	    hwp_since_boot(written.latest) > later->generated_at)
		return true;
	if (!run->by_exec || !earlier || !(earlier->by_exec || earlier->generates) ||
	    hwp_since_boot(written.earliest) >= run->begin)
		return false;
	rc = hwp_process_holds(symbols->ctx, run->pid, status);
	return hwp_is_shortage(rc) ? rc : rc <= 0;
}

static int date_change(struct hwpmu_symbols *symbols, struct hwp_program_run *run,
		       const struct stat *status, struct hwp_rough_time written,
		       struct hwp_map_change *change)
{
	uint64_t now = hwp_sys_now();
	int rc;

	change->by = UINT64_MAX;
	if (!symbols->provenance.live || !symbols->provenance.monotonic)
		return 0;
	change->after = run->code->map.file.read_at;
	change->by = HWP_MIN(now, hwp_since_boot(written.latest));
	change->last_write = HWP_MIN(now, hwp_since_boot(written.earliest));
	/* A file that was renamed into place, or given another date. */
	if (change->by < change->after) {
		struct hwp_rough_time placed = hwp_moment_of_stamp(status->st_ctim);

		change->by = HWP_MIN(now, hwp_since_boot(placed.latest));
		change->last_write = HWP_MIN(now, hwp_since_boot(placed.earliest));
	}
	rc = is_too_close(symbols, run, status, written);
	change->is_doubtful = rc > 0;
	return HWP_MIN(rc, 0);
}

static bool on_line(const struct hwpmu_jit_code *line, void *user)
{
	struct hwp_map_file *map = user;

	if (!hwp_history_add(&map->history, line))
		return false;
	map->rewrite_is_pending = false;
	hwp_advice_see_line(map, line);
	return true;
}

static int read_change(struct hwpmu_symbols *symbols, struct hwp_program_run *run, int fd,
		       const struct stat *status, struct hwpmu_error *err)
{
	struct hwp_map_file *map = &run->code->map;
	struct hwp_code_reader *reader = &map->file.reader;
	struct hwp_map_change change = { .is_rewrite = map->rewrite_is_pending };
	int rc = date_change(symbols, run, status, map->written, &change);

	if (rc < 0)
		return hwp_symbols_explain(rc, err);
	if (!hwp_history_begin(&map->history, &change))
		return hwp_fail_memory(err);
	reader->on_line = on_line;
	reader->user = map;
	rc = hwp_code_read_open(reader, fd, status, err);
	hwp_history_end(&map->history, rc == 0 && !reader->unfinished);
	if (rc == 0 && map->is_unvetted && hwp_old_lines_mark(symbols, run, map->is_older) < 0)
		rc = hwp_fail_memory(err);
	map->is_unvetted &= rc < 0;
	map->must_read_on = rc < 0;
	return rc;
}

static int take_change(struct hwpmu_symbols *symbols, struct hwp_program_run *run, int fd,
		       const struct stat *status, enum growth growth)
{
	struct hwp_map_file *map = &run->code->map;
	uint64_t fingerprint;
	int rc = take_fingerprint(fd, (uint64_t)status->st_size, &fingerprint);

	if (rc == 0)
		rc = hwp_leftovers_note(symbols, fd, status);
	if (rc == 0 && growth == REWRITTEN) {
		hwp_code_reader_rewind(&map->file.reader);
		map->rewrite_is_pending = map->is_known;
		rc = skip_leftovers(symbols, run, fd, status);
	}
	if (rc < 0)
		return rc;
	map->is_known = map->must_read_on = true;
	map->status = *status;
	map->fingerprint = fingerprint;
	map->written = hwp_moment_of_stamp(status->st_mtim);
	return 0;
}

/* Whether the file ends where a full buffer would, and not where its writer chose. */
static bool is_cut(const struct hwpmu_symbols *symbols, const struct hwp_program_run *run)
{
	const struct hwp_map_file *map = &run->code->map;
	bool is_at_block = map->status.st_size % HWP_STDIO_BLOCK_BYTES == 0;

	/* An editor may leave out the last newline. */
	if (map->file.reader.unfinished)
		return is_at_block || symbols->provenance.live || !map->file.is_given;
	/* Any writer gets there by chance, now and then. */
	return is_at_block && map->history.count && run->runtime == HWP_RUNTIME_OTHER &&
	       (map->history.is_late || !map->history.count_before);
}

static bool seems_late(const struct hwp_program_run *run, bool cut)
{
	const struct hwp_map_file *map = &run->code->map;

	/* The JVM lists its code only when asked to. */
	if (run->runtime == HWP_RUNTIME_JVM)
		return true;
	/* A prompt writer may be caught between the parts of a line. */
	if (cut)
		return map->status.st_size % HWP_STDIO_BLOCK_BYTES == 0 ||
		       hwp_sys_now() > hwp_since_boot(map->written.latest);
	return run->runtime == HWP_RUNTIME_OTHER &&
	       hwp_since_boot(map->written.latest + EXIT_NS) > run->exited_at;
}

/* Finds out whether the writer holds lines back, and whether the file lacks some now. */
static void judge_writer(const struct hwpmu_symbols *symbols, struct hwp_program_run *run)
{
	struct hwp_map_file *map = &run->code->map;
	struct hwp_map_history *history = &map->history;
	int64_t slack = hwp_clock_slack(symbols, run->code->alive_at);

	history->lacks_lines = is_cut(symbols, run);
	if (symbols->provenance.live) {
		history->is_late |= seems_late(run, history->lacks_lines);
		history->lacks_lines |= history->is_late && run->runtime == HWP_RUNTIME_OTHER &&
					hwp_run_end(run) == HWP_NEVER;
	}
	if (symbols->provenance.live && symbols->provenance.monotonic)
		history->lacks_since =
			history->batches.items[history->batches.count - 1].last_write;
	else if (slack >= 0 && !map->file.is_given)
		history->lacks_since = hwp_since_boot(map->written.earliest - slack);
}

int hwp_map_file_read(struct hwpmu_symbols *symbols, struct hwp_program_run *run, int fd,
		      const struct stat *status, struct hwpmu_error *err)
{
	struct hwp_map_file *map = &run->code->map;
	int rc = map->is_known ? compare(map, fd, status) : REWRITTEN;

	if (rc > UNCHANGED)
		rc = take_change(symbols, run, fd, status, (enum growth)rc);
	if (rc < 0)
		return hwp_symbols_explain(rc, err);
	rc = map->must_read_on ? read_change(symbols, run, fd, status, err) : 0;
	if (rc == 0)
		judge_writer(symbols, run);
	return rc;
}
