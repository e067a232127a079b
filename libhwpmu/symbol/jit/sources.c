/* What a stream's records say about generated code, and about who may write files for it. */
#include <string.h>

#include "core/parse.h"
#include "symbol/jit/run_code.h"

static bool is_jitdump(const char *path)
{
	const char *slash = strrchr(path, '/');
	const char *name = slash ? slash + 1 : path;
	uint64_t pid;

	if (!hwp_starts_with(name, "jit-"))
		return false;
	name += strlen("jit-");
	return hwp_scan_u64(&name, 10, &pid) && strcmp(name, ".dump") == 0;
}

bool hwp_had_code_at(struct hwpmu_symbols *symbols, uint32_t pid, uint64_t time, uint64_t address)
{
	struct hwp_extent ignored = { 0, UINT64_MAX, 0, UINT64_MAX };
	const struct hwp_region *region =
		hwp_spaces_find(&symbols->spaces, pid, time, address, &ignored);

	return region && hwp_path_is_anonymous(region->path);
}

int hwp_run_prepare(struct hwp_program_run *run, uint64_t time)
{
	struct hwp_run_code *code = run->code;

	if (!code) {
		code = run->code = hwp_calloc(1, sizeof(*code));
		if (!code)
			return -ENOMEM;
		code->home.folder = code->map.file.held = HWP_NOT_HELD;
		code->map.source = (struct hwp_code_source){ HWP_SOURCE_PERF_MAP, run };
		code->none_yet = (struct hwp_code_source){ HWP_SOURCE_NONE_YET, run };
		code->alive_at = run->begin;
	}
	if (time < hwp_run_end(run))
		code->alive_at = HWP_MAX(code->alive_at, time);
	return 0;
}

struct hwp_program_run *hwp_run_parent(struct hwpmu_symbols *symbols,
				       const struct hwp_program_run *run, uint64_t *forked_at)
{
	uint32_t parent = run->parent;

	*forked_at = run->begin;
	if (!parent && run->code) {
		parent = run->code->parent;
		*forked_at = run->code->forked_at;
	}
	return parent ? hwp_run_find(&symbols->generated.runs, parent, *forked_at) : NULL;
}

struct hwp_program_run *hwp_run_inherits(struct hwpmu_symbols *symbols,
					 const struct hwp_program_run *run, uint64_t address,
					 uint64_t *forked_at)
{
	struct hwp_extent ignored = { 0, UINT64_MAX, 0, UINT64_MAX };
	struct hwp_program_run *parent = hwp_run_parent(symbols, run, forked_at);

	/* Of a fork from before the stream, the child's first mappings are all that is known. */
	if (!parent || !hwp_spaces_find(&symbols->spaces, run->begin ? parent->pid : run->pid,
					run->begin, address, &ignored))
		return NULL;
	return parent;
}

static void let_files_go(struct hwpmu_symbols *symbols, struct hwp_run_code *code)
{
	for (struct hwp_dump_file *dump = code->dumps; dump; dump = dump->older)
		hwp_let_go(symbols, &dump->file.held);
	hwp_let_go(symbols, &code->map.file.held);
	hwp_home_leave(symbols, &code->home);
}

void hwp_run_free_code(struct hwp_program_run *run, void *symbols)
{
	struct hwp_run_code *code = run->code;

	if (!code)
		return;
	let_files_go(symbols, code);
	while (code->dumps) {
		struct hwp_dump_file *dump = code->dumps;

		code->dumps = dump->older;
		hwp_late_forget(dump);
		hwp_code_reader_free(&dump->file.reader);
		hwp_pool_free(&dump->file.texts);
		hwp_code_table_free(&dump->table);
		hwp_free(dump);
	}
	hwp_code_reader_free(&code->map.file.reader);
	hwp_pool_free(&code->map.file.texts);
	hwp_history_free(&code->map.history);
	hwp_map_free(&code->awaited);
	hwp_free(code);
}

/* A profile goes on without a descriptor to spare; the names can come later. */
static int unless_passing(int rc)
{
	return rc == -ENOMEM ? rc : 0;
}

/* Reads the files of a run that has ended, before another takes their names or they vanish. */
static int finish(struct hwpmu_symbols *symbols, struct hwp_program_run *run)
{
	struct hwp_run_code *code = run ? run->code : NULL;
	int rc;

	if (!code || !symbols->provenance.live)
		return 0;
	rc = hwp_follow_map(symbols, run, UINT64_MAX);
	for (struct hwp_dump_file *dump = code->dumps; rc == 0 && dump; dump = dump->older)
		rc = hwp_follow_dump(symbols, dump, UINT64_MAX);
	if (rc == 0)
		let_files_go(symbols, code);
	return unless_passing(rc);
}

/* The way into a container ends with its process, which may be before its samples are here. */
static int watch(struct hwpmu_symbols *symbols, struct hwp_program_run *run, uint64_t time)
{
	int rc;

	if (!symbols->provenance.live || (run->code && run->code->home.visited_at))
		return 0;
	rc = hwp_run_prepare(run, time);
	return unless_passing(rc < 0 ? rc : hwp_home_visit(symbols, run));
}

static int add_dump(struct hwpmu_symbols *symbols, struct hwp_program_run *run,
		    const struct hwpmu_record *record)
{
	struct hwp_dump_file *dump;

	if (hwp_run_prepare(run, record->time) < 0)
		return -ENOMEM;
	for (dump = run->code->dumps; dump; dump = dump->older)
		if (strcmp(dump->mapped_path, record->name) == 0) {
			dump->mapped_at = HWP_MAX(dump->mapped_at, record->time);
			return 0;
		}
	dump = hwp_calloc(1, sizeof(*dump));
	if (!dump)
		return -ENOMEM;
	dump->mapped_path = hwp_pool_copy(&dump->file.texts, record->name, strlen(record->name));
	if (!dump->mapped_path) {
		hwp_free(dump);
		return -ENOMEM;
	}
	dump->source = (struct hwp_code_source){ HWP_SOURCE_JITDUMP, run, dump };
	dump->mapped_at = record->time;
	dump->first_mapped_at = record->flags & HWPMU_RECORD_IS_SYNTHETIC ? 0 : record->time;
	dump->inode = record->inode;
	dump->file.held = HWP_NOT_HELD;
	dump->file.reader.table = &dump->table;
	dump->file.reader.ignore_times = !symbols->provenance.monotonic;
	dump->older = run->code->dumps;
	run->code->dumps = dump;
	if (!symbols->provenance.live || !record->time)
		return 0;
	return unless_passing(hwp_follow_dump(symbols, dump, UINT64_MAX));
}

static int see_mapping_or_name(struct hwpmu_symbols *symbols, const struct hwpmu_record *record)
{
	bool is_map = record->kind == HWPMU_RECORD_MAP;
	bool generates = is_map && !(record->flags & HWPMU_RECORD_IS_DATA) &&
			 hwp_path_is_anonymous(record->name);
	bool announces = is_map && is_jitdump(record->name);
	enum hwp_runtime runtime = hwp_runtime_of(record);
	struct hwp_program_run *run;

	if (!generates && !announces && !runtime)
		return 0;
	run = hwp_run_at(&symbols->generated.runs, record->pid, record->time);
	if (!run)
		return -ENOMEM;
	if (runtime) {
		run->runtime = runtime;
		run->runtime_at = HWP_MAX(run->runtime_at, record->time);
	}
	if (announces)
		return add_dump(symbols, run, record);
	if (!generates)
		return 0;
	if (!run->generates || record->time < run->generated_at)
		run->generated_at = record->time;
	run->generates = true;
	return watch(symbols, run, record->time);
}

/* Its mapping may have been delivered before the record of the run's beginning. */
static int take_over_dumps(struct hwp_program_run *run)
{
	struct hwp_dump_file **link =
		run->earlier && run->earlier->code ? &run->earlier->code->dumps : NULL;

	while (link && *link) {
		struct hwp_dump_file *dump = *link;

		if (dump->mapped_at < run->begin) {
			link = &dump->older;
			continue;
		}
		if (hwp_run_prepare(run, dump->mapped_at) < 0)
			return -ENOMEM;
		*link = dump->older;
		dump->source.run = run;
		dump->file.is_final = false;
		dump->older = run->code->dumps;
		run->code->dumps = dump;
		run->is_needed |= dump->source.module || dump->periods;
	}
	return 0;
}

static int see_beginning(struct hwpmu_symbols *symbols, const struct hwpmu_record *record)
{
	struct hwp_program_run *run =
		hwp_run_begin(&symbols->generated.runs, record->pid, record->time);
	int rc = run ? take_over_dumps(run) : -ENOMEM;

	if (rc < 0)
		return rc;
	run->by_exec = record->kind != HWPMU_RECORD_FORK;
	run->parent = run->by_exec ? 0 : record->parent_pid;
	if (run->parent) {
		struct hwp_program_run *parent =
			hwp_run_find(&symbols->generated.runs, run->parent, run->begin);

		/* A child that outlives it may still run its code. */
		run->inherits = parent && (parent->generates || parent->inherits);
		if (run->inherits)
			parent->is_needed = true;
	}
	rc = finish(symbols, run->earlier);
	return rc == 0 && run->generates ? watch(symbols, run, run->generated_at) : rc;
}

static int see_exit(struct hwpmu_symbols *symbols, const struct hwpmu_record *record)
{
	struct hwp_program_run *run =
		hwp_run_at(&symbols->generated.runs, record->pid, record->time);
	int rc;

	if (!run)
		return -ENOMEM;
	run->exited_at = record->time;
	rc = finish(symbols, run);
	hwp_runs_count_exit(&symbols->generated.runs, record->time, hwp_run_free_code, symbols);
	return rc;
}

int hwp_sources_observe(struct hwpmu_symbols *symbols, const struct hwpmu_record *record)
{
	int rc = 0;

	if ((symbols->flags & HWPMU_SYMBOLS_NO_JIT_FILES) ||
	    (record->flags & HWPMU_RECORD_IS_KERNEL))
		return 0;
	switch (record->kind) {
	case HWPMU_RECORD_MAP:
		return see_mapping_or_name(symbols, record);
	case HWPMU_RECORD_NAME:
		if (record->flags & HWPMU_RECORD_IS_EXEC)
			rc = see_beginning(symbols, record);
		return rc < 0 ? rc : see_mapping_or_name(symbols, record);
	case HWPMU_RECORD_FORK:
		if (record->pid == record->parent_pid ||
		    (record->flags & HWPMU_RECORD_IS_SYNTHETIC))
			return 0;
		return see_beginning(symbols, record);
	case HWPMU_RECORD_EXIT:
		return record->pid == record->tid ? see_exit(symbols, record) : 0;
	default:
		return 0;
	}
}

int hwp_sources_record(struct hwpmu_symbols *symbols, uint32_t pid, const char *mapped_path)
{
	const struct hwp_program_run *run = hwp_run_find(&symbols->generated.runs, pid, HWP_NEVER);
	struct hwpmu_record record = { HWPMU_RECORD_MAP, .time = run ? run->begin : 0, .pid = pid,
				       .name = mapped_path };

	return hwp_sources_observe(symbols, &record);
}

int hwp_sources_begin(struct hwpmu_symbols *symbols)
{
	uint64_t written_at = symbols->provenance.written_at;

	symbols->generated.recorded_at = (struct timespec){ (time_t)(written_at / 1000000000),
							    (long)(written_at % 1000000000) };
	if (symbols->jit)
		hwp_registry_join(&symbols->generated.code_reader, &symbols->jit->registry);
	if (!symbols->provenance.live || (symbols->flags & HWPMU_SYMBOLS_NO_JIT_FILES))
		return 0;
	return unless_passing(hwp_leftovers_survey(symbols));
}

bool hwp_sources_has_jitdump(const struct hwpmu_symbols *symbols, uint32_t pid)
{
	const struct hwp_program_run *run = hwp_run_find(&symbols->generated.runs, pid, HWP_NEVER);

	for (int forks = 0; run && forks < HWP_MAX_FORKS; forks++) {
		for (const struct hwp_program_run *each = run; each; each = each->earlier)
			if (each->code && each->code->dumps)
				return true;
		run = run->parent ? hwp_run_find(&symbols->generated.runs, run->parent, run->begin)
				  : NULL;
	}
	return false;
}

void hwp_sources_free(struct hwpmu_symbols *symbols)
{
	hwp_runs_free(&symbols->generated.runs, hwp_run_free_code, symbols);
	hwp_map_free(&symbols->generated.sightings);
	hwp_pool_free(&symbols->generated.symbols);
	hwp_jit_let_go(symbols->jit, &symbols->generated.code_reader);
	hwp_registry_leave(&symbols->generated.code_reader);
	hwp_registry_leave(&symbols->generated.object_reader);
	hwpmu_objects_close(symbols->generated.objects);
}
