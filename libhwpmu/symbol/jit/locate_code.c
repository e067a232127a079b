/* From an address in generated code to a location, by the files of its process and its parents. */
#include "symbol/jit/run_code.h"

/* The other threads of a process that ends may be sampled a little after its first has exited. */
#define STRAGGLER_NS UINT64_C(200000000)

struct query {
	struct hwpmu_symbols *symbols;
	uint64_t address;
	bool is_anonymous;
	uint64_t *location;
};

/* These give 1 once the location is set. */
static int place(const struct query *query, struct hwp_code_source *source, uint64_t offset)
{
	uint64_t base = offset & ~HWP_OFFSET_MASK;

	if (!source->module || source->module->base != base) {
		struct hwp_module wanted = {
			.info = { .path = "[jit]", .kind = HWPMU_MODULE_JIT },
			.backing = source->kind == HWP_SOURCE_JITDUMP ? HWP_BACKED_BY_GENERATED_CODE
								      : HWP_BACKED_BY_LATE_JITDUMP,
			.pid = source->run->pid,
			.base = base,
			.source = source,
		};
		int rc = hwp_module_get(query->symbols, &wanted, &source->module);

		if (rc < 0)
			return rc;
	}
	source->run->is_needed = true;
	*query->location = hwp_location(source->module, offset & HWP_OFFSET_MASK);
	return 1;
}

static int place_late(const struct query *query, struct hwp_dump_file *dump, uint64_t time,
		      const struct hwp_code *code)
{
	struct hwp_code_source *source;
	int rc = hwp_dump_may_lag(query->symbols, dump, time)
			 ? hwp_late_add(query->symbols, dump, query->address, time, code, &source)
			 : 0;

	return rc > 0 ? place(query, source, query->address) : rc;
}

static int hold_sampled(struct hwp_dump_file *dump, struct hwp_code *code, uint64_t time)
{
	bool has_samples = code->held_by && code->last_sampled;

	code->first_sampled = has_samples ? HWP_MIN(code->first_sampled, time) : time;
	code->last_sampled = has_samples ? HWP_MAX(code->last_sampled, time) : time;
	code->known_until = dump->file.reader.latest;
	return hwp_code_hold(&dump->table, code, HWP_DUMP_HOLDER);
}

static int locate_in_run(const struct query *query, struct hwp_program_run *run, uint64_t time,
			 bool is_parent)
{
	struct hwp_map_file *map = &run->code->map;
	uint64_t offset;
	int rc;

	/* A profile goes on without a descriptor to spare; the names can come later. */
	for (struct hwp_dump_file *dump = run->code->dumps; dump; dump = dump->older) {
		struct hwp_code *code;

		if (dump->is_registrys && !is_parent)
			continue;
		rc = hwp_follow_dump(query->symbols, dump, time);
		if (rc == -ENOMEM)
			return rc;
		dump->was_unread |= rc < 0;
		code = hwp_code_find(&dump->table, query->address, time);
		rc = code && !is_parent ? place_late(query, dump, time, code) : 0;
		if (rc)
			return rc;
		rc = code ? hold_sampled(dump, code, time) : 0;
		if (rc < 0)
			return rc;
		if (rc)
			return place(query, &dump->source,
				     code->offset + (query->address - code->address));
	}
	if (!query->is_anonymous)
		return 0;
	if (hwp_follow_map(query->symbols, run, time) == -ENOMEM)
		return -ENOMEM;
	rc = hwp_history_locate(&map->history, query->address, time, &offset);
	return rc > 0 ? place(query, &map->source, offset) : rc;
}

/* A forked child runs the code that its parent had at the fork. */
static int locate_in_family(const struct query *query, struct hwp_program_run *run, uint64_t time)
{
	int rc = 0;

	for (int forks = 0; rc == 0 && run && forks < HWP_MAX_FORKS; forks++) {
		if (query->is_anonymous)
			rc = hwp_run_prepare(run, time);
		if (rc == 0 && run->code)
			rc = locate_in_run(query, run, time, forks > 0);
		if (rc == 0)
			run = hwp_run_inherits(query->symbols, run, query->address, &time);
	}
	return rc;
}

/* Only the first thread has exited, and the others go on. */
static void revive(struct hwp_program_run *run)
{
	run->exited_at = HWP_NEVER;
	if (!run->code)
		return;
	run->code->map.file.is_final = false;
	for (struct hwp_dump_file *dump = run->code->dumps; dump; dump = dump->older)
		dump->file.is_final = false;
}

int hwp_sources_locate(struct hwpmu_symbols *symbols, uint32_t pid, uint64_t time, uint64_t address,
		       uint64_t *location)
{
	struct query query = { symbols, address,
			       hwp_module_of(symbols, *location)->backing == HWP_BACKED_BY_MEMORY,
			       location };
	struct hwp_runs *runs = &symbols->generated.runs;
	struct hwp_program_run *run;
	int rc;

	if (symbols->flags & HWPMU_SYMBOLS_NO_JIT_FILES)
		return 0;
	run = query.is_anonymous ? hwp_run_at(runs, pid, time) : hwp_run_find(runs, pid, time);
	if (!run)
		return query.is_anonymous ? -ENOMEM : 0;
	if (time != UINT64_MAX && time > run->exited_at && time - run->exited_at > STRAGGLER_NS)
		revive(run);
	rc = locate_in_family(&query, run, time);
	if (rc < 0 || !query.is_anonymous)
		return HWP_MIN(rc, 0);
	run->code->frames++;
	if (rc == 0)
		rc = hwp_advice_await(run, address);
	if (rc == 0 && run->code->dumps)
		rc = place_late(&query, run->code->dumps, time, NULL);
	if (rc == 0)
		rc = place(&query, &run->code->none_yet, address);
	return HWP_MIN(rc, 0);
}
