/*
 * Samples from after a jitdump's last record. Their code may be in records that the writer still
 * buffers, so their locations keep a rough time, and are named by it once the records have come.
 */
#include "symbol/jit/run_code.h"

/* Each period repeats the profile's stacks, so periods grow with its age: 270 last for a day. */
#define SHORTEST_PERIOD_NS UINT64_C(4000000)
#define PERIODS_IN_AGE 16
/* So few records don't show how their writer writes. */
#define FEW_RECORDS 16
#define COMPARED_BYTES 256
/* A runtime patches a few in place, such as the addresses of objects that it moves. */
#define MAX_CHANGED_SHARE 4

bool hwp_dump_may_lag(const struct hwpmu_symbols *symbols, const struct hwp_dump_file *dump,
		      uint64_t time)
{
	const struct hwp_code_reader *reader = &dump->file.reader;

	return symbols->provenance.live &&
	       (reader->is_late || reader->unfinished || reader->count < FEW_RECORDS) &&
	       time > reader->latest && time != UINT64_MAX && !reader->ignore_times &&
	       !dump->file.is_final && !dump->is_registrys;
}

static struct hwp_late_period *period_at(struct hwp_dump_file *dump, uint64_t time)
{
	struct hwp_late_period *period = dump->periods;

	if (period && time <= period->until)
		return period;
	period = hwp_calloc(1, sizeof(*period));
	if (!period)
		return NULL;
	if (!dump->periods)
		dump->periods_began = time;
	period->source = (struct hwp_code_source){ .kind = HWP_SOURCE_LATE_DUMP, .dump = dump };
	period->until =
		time + HWP_MAX((time - dump->periods_began) / PERIODS_IN_AGE, SHORTEST_PERIOD_NS);
	period->older = dump->periods;
	return dump->periods = period;
}

struct hwp_late_use *hwp_late_use_of(const struct hwp_code_source *source, uint64_t address)
{
	const struct hwp_late_period *period = (const struct hwp_late_period *)source;
	const uint64_t *index = hwp_map_find(&period->indexes, address);

	return index ? &period->uses.items[*index] : NULL;
}

int hwp_late_add(struct hwp_dump_file *dump, uint64_t address, uint64_t time,
		 const struct hwp_code *code, struct hwp_code_source **out)
{
	struct hwp_late_period *period = period_at(dump, time);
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

/* 1 if they differ; 0 if not, or if either can't be read. */
static int compare_with_memory(const struct hwpmu_symbols *symbols,
			       const struct hwp_dump_file *dump, const struct hwp_code *code,
			       uint64_t into)
{
	size_t size = (size_t)HWP_MIN(code->length - into, COMPARED_BYTES), changed = 0, filled = 0;
	uint8_t dumped[COMPARED_BYTES], running[COMPARED_BYTES];
	int memory = hwp_memory_open(symbols, dump->source.run->pid);
	bool are_read = memory >= 0 &&
			hwp_memory_read(memory, running, size, code->address + into) &&
			hwp_sys_pread(hwp_held_fd(&dump->file.held), dumped, size,
				      code->dumped_at + into) == (ssize_t)size;

	hwp_sys_close(memory);
	for (size_t i = 0; are_read && i < size; i++) {
		changed += dumped[i] && dumped[i] != running[i];
		filled += dumped[i] != 0;
	}
	return memory == -ENOMEM ? memory : changed > filled / MAX_CHANGED_SHARE;
}

int hwp_late_is_replaced(const struct hwpmu_symbols *symbols, struct hwp_dump_file *dump,
			 const struct hwp_late_use *use, const struct hwp_code *code)
{
	uint64_t into = (use->address - code->address) / COMPARED_BYTES * COMPARED_BYTES;
	uint64_t key = code->dumped_at + into, now;
	const uint64_t *intact_at = hwp_map_find(&dump->intact_at, key);
	int rc;

	if (!code->dumped_at || !hwp_dump_may_lag(symbols, dump, use->last) ||
	    (intact_at && use->last <= *intact_at))
		return 0;
	now = hwp_sys_now();
	rc = compare_with_memory(symbols, dump, code, into);
	return rc || hwp_map_set(&dump->intact_at, key, now) ? rc : -ENOMEM;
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
