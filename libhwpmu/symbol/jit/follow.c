/* Keeping up with the files that a running program writes. */
#include <inttypes.h>

#include "os/time_offset.h"
#include "symbol/jit/run_code.h"

/* A writer may lose the CPU between dating a record and writing it. */
#define PROMPT_NS UINT64_C(50000000)
#define COPY_SLACK_NS INT64_C(2000000000)

bool hwp_is_after_run(const struct hwpmu_symbols *symbols, const struct hwp_program_run *run,
		      struct hwp_rough_time written)
{
	uint64_t end = hwp_run_end(run);
	int64_t slack;

	if (end == HWP_NEVER)
		return false;
	slack = hwp_clock_slack(symbols, end);
	if (slack >= 0)
		return hwp_since_boot(written.earliest - slack) > end;
	return symbols->generated.recorded_at.tv_sec &&
	       written.earliest - COPY_SLACK_NS >
		       hwp_moment_of_stamp(symbols->generated.recorded_at).latest;
}

static bool is_due(const struct hwpmu_symbols *symbols, const struct hwp_followed_file *file,
		   uint64_t time)
{
	if (file->is_final)
		return false;
	return !file->ever_read || (symbols->provenance.live && time > file->read_at);
}

static int note_flaws(struct hwpmu_symbols *symbols, const struct hwp_followed_file *file)
{
	const struct hwp_code_reader *reader = &file->reader;
	int rc = 0;

	if (reader->bad_lines)
		rc = hwp_symbols_note(
			symbols,
			"%s has lines that are not \"START LENGTH NAME\", from line %" PRIu64,
			file->path, reader->first_bad_line);
	if (rc == 0 && reader->unfinished && !symbols->provenance.live)
		rc = hwp_symbols_note(symbols, "%s ends in %s, which is left out", file->path,
				      reader->is_jitdump ? "half a record"
							 : "a line without a newline");
	if (rc == 0 && reader->lead_is_estimated)
		rc = hwp_symbols_note(
			symbols,
			"%s is on another clock, as in a time namespace, so its times "
			"are estimated from when it was mapped",
			file->path);
	if (rc == 0 && reader->is_jitdump && reader->ignore_times)
		rc = hwp_symbols_note(
			symbols,
			"%s is not on the samples' clock, so reused addresses get their "
			"last name; record with `perf record -k mono`",
			file->path);
	return rc;
}

/* Turns what is wrong with a file into a note. */
static int judge_read(struct hwpmu_symbols *symbols, struct hwp_followed_file *file, int rc,
		      const struct hwpmu_error *err)
{
	if (hwp_is_shortage(rc))
		return rc;
	if (rc == 0)
		return note_flaws(symbols, file);
	if (file->reader.shrank && symbols->provenance.live)
		return 0;
	file->is_final = true;
	return hwp_symbols_note(symbols, "%s: %s", file->path, err->message);
}

static void end_look(const struct hwp_program_run *run, struct hwp_followed_file *file,
		     uint64_t now)
{
	file->ever_read = true;
	file->read_at = now;
	file->is_final |= hwp_run_end(run) != HWP_NEVER && !file->is_given;
}

static void adopt(struct hwpmu_symbols *symbols, const struct hwp_program_run *run,
		  struct hwp_followed_file *file, int fd)
{
	if (symbols->provenance.live && hwp_run_end(run) == HWP_NEVER)
		hwp_keep_open(symbols, &file->held, fd);
	else
		hwp_sys_close(fd);
}

/* Whether the file has become that of a later run. A recording's run may not have ended yet. */
static bool has_moved_on(const struct hwpmu_symbols *symbols, const struct hwp_program_run *run,
			 const struct hwp_followed_file *file, const struct stat *status)
{
	return symbols->provenance.live && !file->is_given &&
	       hwp_is_after_run(symbols, run, hwp_moment_of_stamp(status->st_mtim));
}

static int read_dump(struct hwpmu_symbols *symbols, struct hwp_dump_file *dump, int fd)
{
	struct hwpmu_error err;
	struct stat status;
	int rc = hwp_sys_fstat(fd, &status);

	if (rc < 0 || has_moved_on(symbols, dump->source.run, &dump->file, &status))
		return rc;
	dump->file.reader.due_by = dump->file.read_at - HWP_MIN(dump->file.read_at, PROMPT_NS);
	rc = hwp_code_read_open(&dump->file.reader, fd, &status, &err);
	return judge_read(symbols, &dump->file, rc, &err);
}

/* The latest that a file can have been written on the samples' clock, or 0 if that is unknown. */
static uint64_t written_by(const struct hwpmu_symbols *symbols, const struct hwp_dump_file *dump,
			   const struct stat *status)
{
	int64_t slack = hwp_clock_slack(symbols, dump->source.run->code->alive_at);
	uint64_t end = hwp_run_end(dump->source.run);

	if (end != HWP_NEVER)
		return end;
	if (slack < 0 || !status->st_size)
		return 0;
	return symbols->provenance.live
		       ? hwp_sys_now()
		       : hwp_since_boot(hwp_moment_of_stamp(status->st_mtim).latest + slack);
}

/* A runtime dates its code by the clock of its own time namespace. */
static int find_clock(struct hwpmu_symbols *symbols, struct hwp_dump_file *dump,
		      const struct stat *status)
{
	struct hwp_code_reader *reader = &dump->file.reader;
	struct hwp_program_run *run = dump->source.run;
	int rc = hwp_provenance_is_local(symbols) ? hwp_home_visit(symbols, run) : 0;

	if (rc < 0)
		return rc;
	rc = -ENODATA;
	if (run->code->home.is_identified && hwp_run_end(run) == HWP_NEVER)
		rc = hwp_time_lead_of(symbols->ctx, run->pid, &reader->lead);
	/* A recording may have been made on another clock than ours. */
	if (hwp_is_shortage(rc) || (rc == 0 && (symbols->provenance.live || reader->lead)))
		return rc;
	/* Most runtimes write a record as soon as they have mapped the file. */
	reader->first_likely = dump->first_mapped_at;
	reader->first_from = run->begin ? run->begin : dump->first_mapped_at;
	reader->first_until = written_by(symbols, dump, status);
	return 0;
}

static int find_dump(struct hwpmu_symbols *symbols, struct hwp_dump_file *dump)
{
	struct hwp_found_file found;
	int rc = hwp_home_open(symbols, dump->source.run, dump, &found);

	if (rc < 0 || (found.fd < 0 && dump->file.path))
		return rc;
	if (found.fd < 0 && found.refusal)
		return hwp_symbols_note(symbols, "%s", found.refusal);
	if (found.fd < 0)
		return hwp_symbols_note(
			symbols, "the jitdump %s was not found; add its folder to the search path",
			dump->mapped_path);
	if (!dump->file.path && (rc = find_clock(symbols, dump, &found.status)) < 0) {
		hwp_sys_close(found.fd);
		return rc;
	}
	dump->file.path = found.path;
	dump->file.is_given = found.is_given;
	dump->is_registrys = symbols->provenance.live && symbols->jit &&
			     symbols->jit->registry.pid == dump->source.run->pid &&
			     hwp_same_file(&found.status, &symbols->jit->writer.dump_status);
	rc = read_dump(symbols, dump, found.fd);
	adopt(symbols, dump->source.run, &dump->file, found.fd);
	return rc;
}

int hwp_follow_dump(struct hwpmu_symbols *symbols, struct hwp_dump_file *dump, uint64_t time)
{
	uint64_t now;
	int fd, rc;

	if (!is_due(symbols, &dump->file, time))
		return 0;
	now = hwp_sys_now();
	fd = hwp_held_fd(&dump->file.held);
	rc = fd < 0 ? find_dump(symbols, dump) : read_dump(symbols, dump, fd);
	if (rc == 0)
		end_look(dump->source.run, &dump->file, now);
	return rc;
}

static int read_map(struct hwpmu_symbols *symbols, struct hwp_program_run *run, int fd,
		    const struct stat *status)
{
	struct hwp_followed_file *file = &run->code->map.file;
	struct hwpmu_error err;

	if (has_moved_on(symbols, run, file, status))
		return 0;
	return judge_read(symbols, file, hwp_map_file_read(symbols, run, fd, status, &err), &err);
}

/* The file that is open may have lost its name, to nothing or to another file. */
static int look_at_map(struct hwpmu_symbols *symbols, struct hwp_program_run *run)
{
	struct hwp_map_file *map = &run->code->map;
	struct hwp_found_file found = { .fd = -1 };
	struct stat status;
	int fd = hwp_held_fd(&map->file.held), rc = 0;

	if (fd >= 0) {
		rc = hwp_sys_fstat(fd, &status);
		if (rc == 0)
			rc = read_map(symbols, run, fd, &status);
	}
	if (rc == 0)
		rc = hwp_home_open(symbols, run, NULL, &found);
	if (rc < 0)
		return rc;
	if (found.fd < 0) {
		map->refusal = found.refusal ? found.refusal : map->refusal;
		return 0;
	}
	if (fd >= 0 && hwp_same_file(&found.status, &status)) {
		hwp_sys_close(found.fd);
		return 0;
	}
	map->file.path = found.path;
	map->file.is_given = found.is_given;
	rc = read_map(symbols, run, found.fd, &found.status);
	adopt(symbols, run, &map->file, found.fd);
	return rc;
}

int hwp_follow_map(struct hwpmu_symbols *symbols, struct hwp_program_run *run, uint64_t time)
{
	uint64_t now;
	int rc;

	if (!is_due(symbols, &run->code->map.file, time))
		return 0;
	now = hwp_sys_now();
	rc = look_at_map(symbols, run);
	if (rc == 0)
		end_look(run, &run->code->map.file, now);
	return rc;
}
