/*
 * A perf map that was not seen before its program began may start with the lines of an earlier
 * process, or of the program before an exec. Nothing in it says where they end.
 */
#include <stdlib.h>
#include <string.h>

#include "core/search.h"
#include "os/proc.h"
#include "os/process.h"
#include "symbol/jit/run_code.h"

#define MAX_FDINFO_BYTES 65536
/* Code gets an address below this by asking for it, or from a range too small to differ much. */
#define LOW_ADDRESSES (UINT64_C(1) << 32)

struct mappings {
	struct range {
		uint64_t start, end;
	} * items;
	size_t count, capacity;
};

/* Not only the executable ones: a runtime may list bytecode, or be changing its code. */
static int add_mapping(const struct hwp_mapping *mapping, void *user)
{
	struct mappings *mappings = user;

	return HWP_PUSH(mappings, ((struct range){ mapping->start, mapping->end })) ? 0 : -ENOMEM;
}

static bool is_mapped(struct hwpmu_symbols *symbols, const struct hwp_program_run *run,
		      const struct mappings *mappings, uint64_t address)
{
	size_t before = HWP_COUNT_UP_TO(mappings, start, address);

	return !mappings->count || (before && address < mappings->items[before - 1].end) ||
	       hwp_had_code_at(symbols, run->pid, run->code->alive_at, address);
}

/* 1 if the descriptor writes, and does not append; 0; or -ENOMEM. */
static int writes_from_start(const struct hwpmu_context *ctx, int process, const char *fd)
{
	struct hwp_text info = { 0 };
	struct hwp_path path;
	int rc = hwp_file_read_all(hwp_path(&path, ctx, "/proc/%d/fdinfo/%s", process, fd),
				   MAX_FDINFO_BYTES, &info);
	const char *at = rc == 0 && info.length ? strstr(info.data, "flags:") : NULL;
	unsigned long flags = at ? strtoul(at + strlen("flags:"), NULL, 8) : O_RDONLY;

	hwp_text_free(&info);
	return rc == -ENOMEM ? rc : (flags & O_ACCMODE) != O_RDONLY && !(flags & O_APPEND);
}

/* Emptying a file leaves its date of birth. 1 if its writer is seen to have done so. */
static int was_emptied(const struct hwpmu_symbols *symbols, const struct hwp_program_run *run)
{
	int process = hwp_proc_find(symbols->ctx, run->pid), rc = process;
	struct hwp_names fds = { 0 };
	struct hwp_path path;

	if (process >= 0)
		rc = hwp_dir_list(hwp_path(&path, symbols->ctx, "/proc/%d/fd", process), &fds);
	for (size_t i = 0; rc == 0 && i < fds.count; i++) {
		struct stat status;

		hwp_path(&path, symbols->ctx, "/proc/%d/fd/%s", process, fds.items[i]);
		if (hwp_sys_stat(path.text, &status) == 0 &&
		    hwp_same_file(&status, &run->code->map.status))
			rc = writes_from_start(symbols->ctx, process, fds.items[i]);
	}
	hwp_names_free(&fds);
	return rc == -ENOMEM ? rc : rc > 0;
}

/* Gives how many lines are in doubt. */
static size_t mark_lines(struct hwpmu_symbols *symbols, struct hwp_program_run *run,
			 const struct mappings *mappings, bool is_older)
{
	const struct hwp_process_home *home = &run->code->home;
	const struct hwp_timeline *lines = &run->code->map.history.lines;
	bool is_fixed = home->is_identified && !home->identity.is_randomized;
	bool has_mapped = false, has_unmapped = false, is_mixed = false;
	size_t marked = 0;

	for (size_t i = 0; i < lines->spans.count; i++) {
		bool mapped = is_mapped(symbols, run, mappings, lines->spans.items[i].start);

		is_mixed |= has_mapped && !mapped;
		has_mapped |= mapped;
		has_unmapped |= !mapped;
	}
	/* If all the unmapped lines come first, they are the old part, and fit no sample. */
	if (!is_mixed && (has_unmapped || !is_older))
		return 0;
	for (size_t i = 0; i < lines->spans.count; i++) {
		struct hwp_map_line *line = lines->spans.items[i].item;

		/* An old line fits only if addresses recur, and a runtime may unmap its own code.
		 */
		if (line && (is_fixed || line->address < LOW_ADDRESSES || (is_older && is_mixed))) {
			line->may_be_old = true;
			marked++;
		}
	}
	return marked;
}

int hwp_old_lines_mark(struct hwpmu_symbols *symbols, struct hwp_program_run *run, bool is_older)
{
	const struct hwp_process_home *home = &run->code->home;
	bool is_running = home->is_identified && hwp_run_end(run) == HWP_NEVER;
	bool may_follow_exec = is_running && !run->begin && !home->identity.is_fork;
	struct mappings mappings = { 0 };
	int rc;

	/* The runtimes that we know empty the file. */
	if (run->runtime != HWP_RUNTIME_OTHER)
		return 0;
	rc = is_older && is_running ? was_emptied(symbols, run) : 0;
	is_older &= rc == 0;
	if (rc < 0 || (!is_older && !may_follow_exec))
		return HWP_MIN(rc, 0);
	rc = is_running ? hwp_process_mappings(symbols->ctx, (int)run->pid, add_mapping, &mappings)
			: 0;
	if (rc != -ENOMEM && mark_lines(symbols, run, &mappings, is_older))
		rc = hwp_symbols_note(symbols,
				      "%s may have lines of an earlier process or program, so its "
				      "names are ambiguous; if they are right, put its folder in "
				      "the search path",
				      run->code->map.file.path);
	HWP_ARRAY_FREE(&mappings);
	return rc == -ENOMEM ? rc : 0;
}
