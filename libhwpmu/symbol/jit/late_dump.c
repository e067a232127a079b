/*
 * Samples from after a jitdump's last record. Their code may be in records that the writer still
 * buffers, so their locations keep a rough time, and are named by it once the records have come.
 * Until then, only the code in memory can show that the file's name for it still holds.
 */
#include "symbol/jit/run_code.h"

/* Each period repeats the profile's stacks, so periods grow with its age: 270 last for a day. */
#define SHORTEST_PERIOD_NS UINT64_C(4000000)
#define PERIODS_IN_AGE 16
/* So few records don't show how their writer writes. */
#define FEW_RECORDS 16
#define COMPARED_BYTES 1024

bool hwp_dump_is_behind(const struct hwp_dump_file *dump, uint64_t time)
{
	const struct hwp_code_reader *reader = &dump->file.reader;
	bool is_cut = reader->unfinished ? !reader->is_padded
					 : reader->offset % HWP_STDIO_BLOCK_BYTES == 0;

	return time > reader->latest && !dump->is_registrys &&
	       ((is_cut && reader->count) ||
		(reader->is_late && hwp_run_end(dump->source.run) == HWP_NEVER));
}

bool hwp_dump_may_lag(const struct hwpmu_symbols *symbols, const struct hwp_dump_file *dump,
		      uint64_t time)
{
	const struct hwp_code_reader *reader = &dump->file.reader;

	if (time <= reader->latest || time == UINT64_MAX || reader->ignore_times)
		return false;
	return hwp_dump_is_behind(dump, time) ||
	       (symbols->provenance.live && (reader->unfinished || reader->count < FEW_RECORDS) &&
		!dump->file.is_final && !dump->is_registrys);
}

/* A process that has ended may have left its pid to another. */
static int open_memory(const struct hwpmu_symbols *symbols, const struct hwp_dump_file *dump)
{
	if (!symbols->provenance.live || hwp_run_end(dump->source.run) != HWP_NEVER)
		return -ESRCH;
	return hwp_memory_open(symbols, dump->source.run->pid);
}

enum likeness {
	UNREADABLE,
	DIFFERENT,
	FILLED_IN, /* where the file has zeroes, as for code that was dumped before it was linked */
	SAME,
};

static enum likeness compare_with_memory(const struct hwp_dump_file *dump, int memory,
					 const struct hwp_code *code)
{
	int file = memory >= 0 && code->dumped_at ? hwp_held_fd(&dump->file.held) : -1;
	uint8_t dumped[COMPARED_BYTES], running[COMPARED_BYTES];
	enum likeness likeness = SAME;

	for (uint64_t at = 0; at < code->length && likeness > DIFFERENT; at += COMPARED_BYTES) {
		size_t size = (size_t)HWP_MIN(code->length - at, COMPARED_BYTES);

		if (file < 0 || !hwp_memory_read(memory, running, size, code->address + at) ||
		    hwp_sys_pread(file, dumped, size, code->dumped_at + at) != (ssize_t)size)
			return UNREADABLE;
		for (size_t i = 0; i < size && likeness > DIFFERENT; i++)
			if (dumped[i] != running[i])
				likeness = dumped[i] ? DIFFERENT : FILLED_IN;
	}
	return likeness;
}

static bool was_intact(const struct hwp_dump_file *dump, const struct hwp_code *code, uint64_t time)
{
	const uint64_t *intact_at = hwp_map_find(&dump->intact_at, code->dumped_at);

	return intact_at && time <= *intact_at;
}

/* Gives a likeness, or -ENOMEM. */
static int look_at_code(struct hwp_dump_file *dump, int memory, const struct hwp_code *code)
{
	uint64_t now = hwp_sys_now();
	enum likeness likeness = compare_with_memory(dump, memory, code);

	if (memory == -ENOMEM ||
	    (likeness == SAME && !hwp_map_set(&dump->intact_at, code->dumped_at, now)))
		return -ENOMEM;
	return (int)likeness;
}

int hwp_late_is_in_doubt(const struct hwpmu_symbols *symbols, struct hwp_dump_file *dump,
			 const struct hwp_code *code, uint64_t time)
{
	bool is_behind = hwp_dump_is_behind(dump, time);
	int memory, rc;

	if ((!is_behind && !hwp_dump_may_lag(symbols, dump, time)) || was_intact(dump, code, time))
		return 0;
	memory = open_memory(symbols, dump);
	rc = look_at_code(dump, memory, code);
	hwp_sys_close(memory);
	if (rc < 0)
		return rc;
	return is_behind ? rc != SAME : rc == DIFFERENT;
}

/* By the time of a report the code may have changed, or its runtime may have been killed. */
static int confirm_period(const struct hwpmu_symbols *symbols, struct hwp_dump_file *dump,
			  const struct hwp_late_period *period)
{
	int memory = hwp_dump_is_behind(dump, period->until) ? open_memory(symbols, dump) : -ESRCH;
	int rc = memory == -ENOMEM ? memory : 0;

	for (size_t i = 0; memory >= 0 && rc >= 0 && i < period->uses.count; i++) {
		const struct hwp_late_use *use = &period->uses.items[i];
		const struct hwp_code *code = hwp_code_find(&dump->table, use->address, use->last);

		if (code && !was_intact(dump, code, use->last))
			rc = look_at_code(dump, memory, code);
	}
	hwp_sys_close(memory);
	return HWP_MIN(rc, 0);
}

static struct hwp_late_period *period_at(const struct hwpmu_symbols *symbols,
					 struct hwp_dump_file *dump, uint64_t time)
{
	struct hwp_late_period *period = dump->periods;

	if (period && time <= period->until)
		return period;
	if (period && confirm_period(symbols, dump, period) < 0)
		return NULL;
	period = hwp_calloc(1, sizeof(*period));
	if (!period)
		return NULL;
	if (!dump->periods)
		dump->periods_began = time;
	period->source = (struct hwp_code_source){ .kind = HWP_SOURCE_LATE_DUMP, .dump = dump };
	period->until =
		time + HWP_MAX((time - dump->periods_began) / PERIODS_IN_AGE, SHORTEST_PERIOD_NS);
	/* A recording's file is read only once. */
	if (!symbols->provenance.live)
		period->until = UINT64_MAX;
	period->older = dump->periods;
	return dump->periods = period;
}

struct hwp_late_use *hwp_late_use_of(const struct hwp_code_source *source, uint64_t address)
{
	const struct hwp_late_period *period = (const struct hwp_late_period *)source;
	const uint64_t *index = hwp_map_find(&period->indexes, address);

	return index ? &period->uses.items[*index] : NULL;
}

int hwp_late_add(const struct hwpmu_symbols *symbols, struct hwp_dump_file *dump, uint64_t address,
		 uint64_t time, const struct hwp_code *code, struct hwp_code_source **out)
{
	struct hwp_late_period *period = period_at(symbols, dump, time);
	struct hwp_late_use *use = period ? hwp_late_use_of(&period->source, address) : NULL;

	if (!period)
		return -ENOMEM;
	if (!use) {
		if (!HWP_RESERVE(&period->uses, period->uses.count + 1) ||
		    !hwp_map_set(&period->indexes, address, period->uses.count))
			return -ENOMEM;
		use = &period->uses.items[period->uses.count++];
		*use = (struct hwp_late_use){ address, time, time, code ? code->serial + 1 : 0 };
	}
	/* What is known to be other code must not share the location. */
	if (code && use->serial && use->serial != code->serial + 1)
		return 0;
	use->first = HWP_MIN(use->first, time);
	use->last = HWP_MAX(use->last, time);
	period->source.run = dump->source.run;
	*out = &period->source;
	return 1;
}

bool hwp_late_hold_code(struct hwp_dump_file *dump)
{
	for (const struct hwp_late_period *each = dump->periods; each; each = each->older)
		for (size_t i = 0; i < 2 * each->uses.count; i++) {
			const struct hwp_late_use *use = &each->uses.items[i / 2];
			struct hwp_code *code = hwp_code_find(&dump->table, use->address,
							      i % 2 ? use->last : use->first);

			if (code && hwp_code_hold(&dump->table, code, HWP_DUMP_HOLDER) <= 0)
				return false;
		}
	return true;
}

void hwp_late_forget(struct hwp_dump_file *dump)
{
	hwp_map_free(&dump->intact_at);
	while (dump->periods) {
		struct hwp_late_period *period = dump->periods;

		dump->periods = period->older;
		hwp_map_free(&period->indexes);
		HWP_ARRAY_FREE(&period->uses);
		hwp_free(period);
	}
}
