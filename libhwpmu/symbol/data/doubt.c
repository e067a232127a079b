/*
 * Whether a mapping was still there. Linux reports neither munmap() nor mremap(), so a block that
 * realloc() grows may lie where the records still show something else. Only /proc can tell.
 */
#include <limits.h>
#include <string.h>

#include "core/search.h"
#include "os/process.h"
#include "symbol/resolve/resolver.h"

/* A smaller block has no mapping of its own. */
#define LEAST_BLOCK_BYTES (128 << 10)
/* The program and its heap are further than this from where mmap() puts things. */
#define MOST_DISTANCE (UINT64_C(1) << 40)
#define PROCESSES 256
/* Each look earns a rest of so many times its length, and so much rest may be owed. */
#define REST_FACTOR 10
#define BURST_NS (1000 * UINT64_C(1000000))

struct seen_mapping {
	uint64_t start, last, offset, inode;
	bool is_plain; /* private, and without a file or a name */
	bool is_inaccessible;
};

struct hwp_sighting {
	uint32_t pid;
	uint64_t time;
	HWP_ARRAY(struct seen_mapping) mappings;
};

static bool is_movable_near(const struct hwp_region *region, uint64_t address)
{
	return region->last - region->start >= LEAST_BLOCK_BYTES - 1 && !region->is_shared &&
	       !region->is_inaccessible && hwp_region_is_anonymous(region) &&
	       HWP_MAX(region->start, address) - HWP_MIN(region->start, address) < MOST_DISTANCE;
}

static bool is_of_loader(const struct hwp_region *region, uint64_t address)
{
	const char *name = strrchr(region->path, '/');

	(void)address;
	return name && (hwp_starts_with(name, "/ld-") || hwp_starts_with(name, "/ld64.so"));
}

/* The loader protects its own data last, and never unloads what it had loaded by then. */
static bool came_with_program(struct hwp_data *data, const struct hwp_data_question *question)
{
	struct hwp_times loader =
		hwp_spaces_births(&data->spaces, question->pid, question->time, is_of_loader, 0);

	return !question->witness->unheard && question->witness->born <= loader.last;
}

static bool may_be_gone(struct hwp_data *data, const struct hwp_data_question *question,
			struct hwp_extent *extent)
{
	struct hwp_times blocks = hwp_spaces_births(&data->spaces, question->pid, question->time,
						    is_movable_near, question->address);
	uint64_t since = blocks.is_partial ? 0 : blocks.first;

	if (question->kind == HWP_WITNESS_CODE && came_with_program(data, question))
		return false;
	if (question->kind == HWP_WITNESS_GUARD) {
		struct hwp_times ends = hwp_spaces_ends_of_threads(&data->spaces, question->pid);

		if (ends.last <= question->witness->born)
			return false;
		since = HWP_MAX(since, ends.first);
	}
	if (question->time < since) {
		extent->until = HWP_MIN(extent->until, since - 1);
		return false;
	}
	extent->from = HWP_MAX(extent->from, since);
	return true;
}

static int add_mapping(const struct hwp_mapping *mapping, void *user)
{
	struct hwp_sighting *sighting = user;
	struct seen_mapping seen = { mapping->start,
				     mapping->end - 1,
				     mapping->offset,
				     mapping->inode,
				     !mapping->path[0] && !mapping->shared,
				     !mapping->protection };

	return HWP_PUSH(&sighting->mappings, seen) ? 0 : -ENOMEM;
}

/* Gives what the process had mapped at some moment after the sample, or NULL. */
static int look_after(struct hwpmu_symbols *symbols, const struct hwp_data_question *question,
		      const struct hwp_sighting **out)
{
	struct hwp_data *data = &symbols->data;
	struct hwp_sighting *sighting;
	uint64_t now = hwp_sys_now();
	int rc;

	*out = NULL;
	if (!data->sightings && !(data->sightings = hwp_calloc(PROCESSES, sizeof(*sighting))))
		return -ENOMEM;
	sighting = &data->sightings[question->pid % PROCESSES];
	if (sighting->pid != question->pid || sighting->time < question->time) {
		if (now + BURST_NS < data->next_look || now < question->time)
			return 0;
		sighting->pid = question->pid;
		sighting->time = now;
		sighting->mappings.count = 0;
		rc = hwp_process_mappings(symbols->ctx, (int)question->pid, add_mapping, sighting);
		data->next_look =
			HWP_MAX(data->next_look, now) + (hwp_sys_now() - now) * REST_FACTOR;
		/* A process that is gone or hidden shows nothing. */
		if (rc == -ENOMEM)
			return rc;
	}
	*out = sighting;
	return 0;
}

/* `range` shrinks to the addresses that give the same answer. */
static const struct seen_mapping *seen_at(const struct hwp_sighting *sighting, uint64_t address,
					  struct hwp_extent *range)
{
	size_t begun = HWP_COUNT_UP_TO(&sighting->mappings, start, address);

	if (begun) {
		const struct seen_mapping *below = &sighting->mappings.items[begun - 1];

		if (address <= below->last) {
			range->start = HWP_MAX(range->start, below->start);
			range->last = HWP_MIN(range->last, below->last);
			return below;
		}
		range->start = HWP_MAX(range->start, below->last + 1);
	}
	if (begun < sighting->mappings.count)
		range->last = HWP_MIN(range->last, sighting->mappings.items[begun].start - 1);
	return NULL;
}

static bool still_shows(const struct hwp_sighting *sighting,
			const struct hwp_data_question *question,
			const struct seen_mapping *at_address)
{
	const struct hwp_region *witness = question->witness;
	struct hwp_extent ignored = { 0 };
	const struct seen_mapping *seen = question->kind == HWP_WITNESS_ITSELF
						  ? at_address
						  : seen_at(sighting, witness->start, &ignored);

	if (!seen)
		return false;
	if (question->kind == HWP_WITNESS_GUARD)
		return seen->is_inaccessible;
	return !seen->is_plain && (!witness->inode || witness->inode == seen->inode) &&
	       witness->start - witness->offset == seen->start - seen->offset;
}

/* A file may be mapped again at its old place. Records come before the samples of their time. */
static bool has_successor(struct hwp_data *data, const struct hwp_data_question *question,
			  const struct hwp_sighting *sighting, struct hwp_extent *extent)
{
	struct hwp_extent found = { extent->start, extent->last, 0, UINT64_MAX };
	const struct hwp_region *later;

	if (question->kind != HWP_WITNESS_ITSELF)
		return false;
	later = hwp_spaces_find(&data->spaces, question->pid, sighting->time, question->address,
				&found);
	extent->start = found.start;
	extent->last = found.last;
	return later && later->born > question->witness->born;
}

/* Stands in for the record that Linux did not write. */
static bool record_block(struct hwp_data *data, const struct hwp_data_question *question,
			 const struct hwp_sighting *sighting, const struct seen_mapping *block)
{
	struct hwp_extent ignored = { 0, UINT64_MAX, 0, UINT64_MAX };
	const struct hwp_region *known = hwp_spaces_find(
		&data->spaces, question->pid, sighting->time, question->address, &ignored);
	struct hwpmu_record record = { .kind = HWPMU_RECORD_MAP,
				       .flags = HWPMU_RECORD_IS_DATA | HWPMU_RECORD_IS_SYNTHETIC,
				       .time = sighting->time,
				       .pid = question->pid,
				       .address = block->start,
				       .length = block->last - block->start + 1,
				       .name = "" };

	return (known && known->born == sighting->time) ||
	       hwp_spaces_record(&data->spaces, &record);
}

static int judge_by_sight(struct hwp_data *data, const struct hwp_data_question *question,
			  const struct hwp_sighting *sighting, struct hwp_data_window *window)
{
	const struct seen_mapping *seen = seen_at(sighting, question->address, &window->extent);
	bool is_block = seen && seen->is_plain && !seen->is_inaccessible;

	window->extent.until = HWP_MIN(window->extent.until, sighting->time);
	if (!question->witness) {
		window->label = is_block ? "[anonymous]" : NULL;
	} else if (still_shows(sighting, question, seen)) {
		window->is_doubtful = has_successor(data, question, sighting, &window->extent);
		return 0;
	}
	return is_block && !record_block(data, question, sighting, seen) ? -ENOMEM : 0;
}

int hwp_data_check_window(struct hwpmu_symbols *symbols, const struct hwp_data_question *question,
			  struct hwp_data_window *window)
{
	const struct hwp_sighting *sighting;
	int rc;

	if (!may_be_gone(&symbols->data, question, &window->extent))
		return 0;
	window->is_doubtful = question->witness;
	if (!symbols->provenance.live || !symbols->provenance.monotonic || !question->pid ||
	    question->pid > INT_MAX)
		return 0;
	rc = look_after(symbols, question, &sighting);
	if (sighting)
		return judge_by_sight(&symbols->data, question, sighting, window);
	window->extent.until =
		HWP_MIN(window->extent.until, HWP_MAX(question->time, hwp_sys_now()));
	return rc;
}

void hwp_sightings_free(struct hwp_sighting *sightings)
{
	for (size_t i = 0; sightings && i < PROCESSES; i++)
		HWP_ARRAY_FREE(&sightings[i].mappings);
	hwp_free(sightings);
}
