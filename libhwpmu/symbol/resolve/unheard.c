/* The times in which a live stream may have missed mappings, and the names that those put in doubt.
 */
#include <string.h>

#include "symbol/resolve/resolver.h"

static void add_loss(struct hwp_unheard *unheard, struct hwp_times loss)
{
	struct hwp_times *losses = unheard->losses;

	while (unheard->count && losses[unheard->count - 1].last >= loss.first) {
		unheard->count--;
		loss.first = HWP_MIN(loss.first, losses[unheard->count].first);
		loss.last = HWP_MAX(loss.last, losses[unheard->count].last);
	}
	if (unheard->count == HWP_LENGTH(unheard->losses)) {
		losses[1].first = losses[0].first;
		memmove(losses, losses + 1, --unheard->count * sizeof(*losses));
	}
	losses[unheard->count++] = loss;
}

/* It runs unheard until it is attached, which the stream does before it delivers this record. */
static bool add_thread(struct hwpmu_symbols *symbols, const struct hwpmu_record *record)
{
	struct hwp_times *times = hwp_spaces_new_threads(&symbols->spaces, record->pid);

	if (!times)
		return false;
	times->first = times->last ? HWP_MIN(times->first, record->time) : record->time;
	times->last = hwp_sys_now();
	symbols->spaces.generation++;
	return true;
}

bool hwp_unheard_record(struct hwpmu_symbols *symbols, const struct hwpmu_record *record)
{
	struct hwp_unheard *unheard = &symbols->unheard;

	if (record->kind == HWPMU_RECORD_FORK && record->pid == record->parent_pid)
		return !symbols->provenance.attaches_late || add_thread(symbols, record);
	if (record->kind != HWPMU_RECORD_LOST || !(record->flags & HWPMU_RECORD_NOT_SAMPLES))
		return true;
	if (record->length == UINT64_MAX - record->time)
		unheard->elsewhere = (struct hwp_times){ record->time, UINT64_MAX };
	else
		add_loss(unheard,
			 (struct hwp_times){ record->time, record->time + record->length });
	symbols->provenance.misses_records = true;
	symbols->spaces.generation++;
	return true;
}

/* When a gap that reaches past `known` began; else UINT64_MAX. */
static uint64_t start_of_gap(const struct hwp_times *gap, uint64_t known)
{
	return gap && gap->last > known ? gap->first : UINT64_MAX;
}

uint64_t hwp_vouched_until(struct hwpmu_symbols *symbols, uint32_t pid,
			   const struct hwp_region *region, const struct hwp_extent *extent)
{
	const struct hwp_unheard *unheard = &symbols->unheard;
	const struct hwp_region_sighting *seen = &region->sighting;
	uint64_t last_seen = seen->pid == pid ? seen->time : 0;
	/* What a relative still has, this process had when it was forked. */
	uint64_t known =
		HWP_MAX(HWP_MAX(region->born, last_seen), HWP_MIN(seen->time, extent->from));
	bool is_program = region->module->binary->file.is_program;
	uint64_t until = UINT64_MAX;

	/* Only an exec replaces a program, and that is what a forked child is likely to do. */
	if (is_program && region->born >= extent->from)
		return UINT64_MAX;
	for (size_t i = 0; i < unheard->count; i++)
		until = HWP_MIN(until, start_of_gap(&unheard->losses[i], known));
	if (!is_program) {
		until = HWP_MIN(until, start_of_gap(&unheard->elsewhere, known));
		if (symbols->provenance.attaches_late)
			until = HWP_MIN(
				until,
				start_of_gap(hwp_spaces_new_threads(&symbols->spaces, pid), known));
	}
	return HWP_MAX(until, last_seen);
}

static bool took_a_place(struct hwpmu_symbols *symbols, uint32_t pid,
			 const struct hwp_region *region, uint64_t address)
{
	struct hwp_extent ignored = { 0, UINT64_MAX, 0, UINT64_MAX };

	return region->born &&
	       hwp_spaces_find(&symbols->spaces, pid, region->born - 1, address, &ignored);
}

/* Narrows the extent to one side of the loss, or to the loss. */
static bool is_within(const struct hwp_times *loss, uint64_t time, struct hwp_extent *extent)
{
	if (time <= loss->first) {
		extent->until = HWP_MIN(extent->until, loss->first);
		return false;
	}
	extent->from = HWP_MAX(extent->from, (time > loss->last ? loss->last : loss->first) + 1);
	if (time <= loss->last)
		extent->until = HWP_MIN(extent->until, loss->last);
	return time <= loss->last;
}

static bool is_vouched_for(struct hwpmu_symbols *symbols, uint32_t pid, uint64_t time,
			   uint64_t address, const struct hwp_region *region,
			   struct hwp_extent *extent)
{
	const struct hwp_unheard *unheard = &symbols->unheard;
	uint64_t until = hwp_vouched_until(symbols, pid, region, extent);

	if (time > until) {
		extent->from = HWP_MAX(extent->from, until + 1);
		extent->until = HWP_MIN(extent->until, hwp_sys_now());
		return false;
	}
	extent->until = HWP_MIN(extent->until, until);
	/* Where libraries take turns, finding the same one afterwards proves nothing. */
	if (unheard->count && !region->module->binary->file.is_program &&
	    took_a_place(symbols, pid, region, address))
		for (size_t i = 0; i < unheard->count; i++)
			if (is_within(&unheard->losses[i], time, extent))
				return false;
	return true;
}

int hwp_drop_if_in_doubt(struct hwpmu_symbols *symbols, uint32_t pid, uint64_t time,
			 uint64_t address, const struct hwp_region *region,
			 struct hwp_module **module, struct hwp_extent *extent)
{
	if (!symbols->provenance.misses_records || (*module)->info.kind != HWPMU_MODULE_FILE)
		return 0;
	/* No look is late enough for a question about the future, which gets the latest answer. */
	if (time > hwp_sys_now()) {
		extent->from = time;
		return 0;
	}
	if (is_vouched_for(symbols, pid, time, address, region, extent))
		return 0;
	*module = NULL;
	return hwp_symbols_note(symbols, "some samples have no names, since the stream may have "
					 "missed other code that came to their addresses");
}
