/* Learning from /proc what a live stream's records left out. */
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>

#include "os/proc.h"
#include "os/process.h"
#include "symbol/resolve/resolver.h"

/* Garbage in call chains always misses, so each scan earns a rest of this many times its length. */
#define REST_FACTOR 1000
/* Names depend on the scans that confirm a library, so those rest less. */
#define CONFIRMING_REST_FACTOR 10
/* How much rest may be owed, so that scans can come in a burst. */
#define BURST_NS (10000 * UINT64_C(1000000))
/* How long other mappings than libraries are trusted in a stream that may not hear when they are
 * replaced. */
#define TRUST_NS (100 * UINT64_C(1000000))

struct scan {
	struct hwpmu_symbols *symbols;
	uint32_t pid;
	uint64_t since, now;
	uint64_t previous; /* the time of the scan before */
	uint64_t file_below; /* the hash of the path of the last file that was listed */
};

/* /proc shows a path from our root and not the process's, and may add " (deleted)". */
static bool is_same_path(const char *recorded, const char *shown)
{
	size_t length = strlen(recorded), shown_length = (size_t)hwp_length_without_deleted(shown);

	return strcmp(recorded, shown) == 0 ||
	       (shown_length >= length &&
		!strncmp(recorded, shown + shown_length - length, length));
}

static bool agrees(const struct hwp_region *region, const struct hwp_mapping *mapping)
{
	uint64_t inode = region->inode ? region->inode : region->sighting.inode;

	if (!mapping->inode)
		return !region->inode && !region->build_id.size;
	/* A copy of code has the offset of its original. */
	if (inode == mapping->inode && region->module && hwp_may_be_copy(region->path))
		return true;
	return region->start - region->offset == mapping->start - mapping->offset &&
	       (inode ? inode == mapping->inode : is_same_path(region->path, mapping->path));
}

/* Whether a binary has given way to other code, and not to a copy of its own. */
static bool was_unloaded(const struct scan *scan, const struct hwp_region *region,
			 const struct hwp_mapping *mapping)
{
	/* A stream that hears of everything will get the record, with its time. */
	if (!scan->symbols->provenance.misses_records ||
	    (!region->inode && !region->build_id.size) ||
	    (region->module && region->module->binary->file.is_program))
		return false;
	return !hwp_may_be_copy(mapping->path) || mapping->inode ||
	       scan->file_below != hwp_hash_text(0, region->path);
}

static uint64_t last_seen(const struct scan *scan, const struct hwp_region *region)
{
	return region->sighting.pid == scan->pid ? region->sighting.time : 0;
}

/* Nothing tells when the other code came, so the addresses have no names since the last look. */
static int forget_unloaded(const struct scan *scan, const struct hwp_region *region,
			   const struct hwp_extent *extent)
{
	uint64_t known = HWP_MAX(scan->previous, last_seen(scan, region));
	struct hwpmu_record gap = {
		.kind = HWPMU_RECORD_MAP,
		.flags = HWPMU_RECORD_IS_SYNTHETIC,
		.time = HWP_MAX(known, extent->from) + 1,
		.pid = scan->pid,
		.address = extent->start,
		.length = extent->last - extent->start + 1,
	};
	int rc = hwp_symbols_note(scan->symbols,
				  "%s gave way to other code, and the stream was not told when, so "
				  "samples there from around then have no names",
				  region->path);

	return rc < 0 || hwp_spaces_hide(&scan->symbols->spaces, &gap) ? rc : -ENOMEM;
}

enum news {
	NEWS_NONE,
	NEWS_IN_HOLE,
	NEWS_IN_PLACE_OF_CODE,
};

/* Gives an enum news. */
static int compare(const struct scan *scan, const struct hwp_mapping *mapping)
{
	int news = NEWS_NONE;

	for (uint64_t address = mapping->start; address < mapping->end;) {
		struct hwp_extent extent = { address, mapping->end - 1, 0, UINT64_MAX };
		struct hwp_region *region = (struct hwp_region *)(uintptr_t)hwp_spaces_find(
			&scan->symbols->spaces, scan->pid, UINT64_MAX, address, &extent);

		address = extent.last + 1;
		if (!region) {
			news = HWP_MAX(news, NEWS_IN_HOLE);
		} else if (agrees(region, mapping)) {
			region->sighting = (struct hwp_region_sighting){
				scan->now, mapping->start, mapping->end, mapping->inode, scan->pid
			};
		} else {
			news = NEWS_IN_PLACE_OF_CODE;
			if (was_unloaded(scan, region, mapping) &&
			    forget_unloaded(scan, region, &extent) < 0)
				return -ENOMEM;
		}
	}
	return news;
}

static int on_mapping(const struct hwp_mapping *mapping, void *user)
{
	struct scan *scan = user;
	int news = mapping->protection & PROT_EXEC ? compare(scan, mapping) : NEWS_NONE;
	struct hwpmu_record record = {
		.kind = HWPMU_RECORD_MAP,
		.flags = HWPMU_RECORD_IS_SYNTHETIC,
		.time = scan->since,
		.pid = scan->pid,
		.address = mapping->start,
		.length = mapping->end - mapping->start,
		.offset = mapping->offset,
		.inode = mapping->inode,
		.name = mapping->path,
	};

	if (mapping->inode)
		scan->file_below = hwp_hash_text(0, mapping->path);
	if (news <= NEWS_NONE)
		return news;
	/* It may fill a hole from the beginning, but it replaced other code only some time ago. */
	if (news == NEWS_IN_PLACE_OF_CODE)
		record.time = hwp_sys_now();
	/* The second comparison marks the new region as seen. */
	if (hwp_add_mapping(scan->symbols, &record) < 0 || compare(scan, mapping) < 0)
		return -ENOMEM;
	return hwp_sources_record(scan->symbols, scan->pid, mapping->path);
}

/* Does nothing while too much rest is owed. */
static int scan_process(struct scan *scan, uint64_t *checked_at, uint64_t *rested_at,
			uint64_t rest_factor)
{
	struct hwpmu_symbols *symbols = scan->symbols;
	int rc;

	if (scan->now + BURST_NS < *rested_at)
		return 0;
	scan->previous = *checked_at;
	rc = hwp_process_mappings(symbols->ctx, (int)scan->pid, on_mapping, scan);
	*rested_at = HWP_MAX(*rested_at, scan->now) + (hwp_sys_now() - scan->now) * rest_factor;
	if (rc == -ENOMEM)
		return rc;
	/* A process that is gone or hidden just keeps what its records said. */
	*checked_at = scan->now;
	return 0;
}

/* False if /proc can't tell anything about that time. */
static bool is_running(const struct scan *scan, uint64_t time, struct hwp_extent *extent)
{
	if (!scan->pid || scan->pid > INT_MAX)
		return false;
	if (time >= scan->since && scan->since != UINT64_MAX)
		return true;
	extent->until = scan->since - 1;
	return false;
}

int hwp_rescan(struct hwpmu_symbols *symbols, uint32_t pid, uint64_t time, bool missed,
	       struct hwp_extent *extent)
{
	struct scan scan = { symbols, pid, hwp_spaces_running_since(&symbols->spaces, pid) };
	uint64_t trust = missed ? 0 : TRUST_NS;
	uint64_t *checked_at;
	int rc = 0;

	if ((!missed && !symbols->provenance.misses_records) || !is_running(&scan, time, extent))
		return 0;
	checked_at = hwp_spaces_checked_at(&symbols->spaces, pid);
	if (!checked_at)
		return -ENOMEM;
	scan.now = time > *checked_at + trust ? hwp_sys_now() : 0;
	if (scan.now)
		rc = scan_process(&scan, checked_at, &symbols->next_rescan, REST_FACTOR);
	extent->until = *checked_at + trust;
	/* While scans must rest, a known mapping serves on. */
	if (!missed && time > extent->until && time < UINT64_MAX - trust)
		extent->until = time + trust;
	return rc;
}

/* Much quicker than a scan, in a process with many mappings. False if only a scan can tell. */
static bool is_in_place(const struct scan *scan, const struct hwp_region *region)
{
	const struct hwpmu_context *ctx = scan->symbols->ctx;
	const struct hwp_region_sighting *seen = &region->sighting;
	int process = seen->inode ? hwp_proc_find(ctx, scan->pid) : -ENOENT;
	struct hwp_path path, target;
	struct stat status;

	if (process < 0)
		return false;
	hwp_path(&path, ctx, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, process, seen->start,
		 seen->end);
	if (hwp_sys_readlink(path.text, target.text, sizeof(target.text)) < 0 ||
	    strcmp(target.text, region->path) != 0)
		return false;
	hwp_path(&path, ctx, "/proc/%d/root%s", process, region->path);
	return hwp_sys_stat(path.text, &status) == 0 && status.st_ino == seen->inode;
}

int hwp_confirm_binary(struct hwpmu_symbols *symbols, uint32_t pid, uint64_t time,
		       const struct hwp_region *region, bool is_in_doubt, struct hwp_extent *extent)
{
	struct scan scan = { symbols, pid, hwp_spaces_running_since(&symbols->spaces, pid) };
	struct hwp_region_sighting *seen =
		(struct hwp_region_sighting *)(uintptr_t)&region->sighting;
	uint64_t *checked_at;

	if (!is_running(&scan, time, extent))
		return 0;
	checked_at = hwp_spaces_checked_at(&symbols->spaces, pid);
	if (!checked_at)
		return -ENOMEM;
	extent->until = HWP_MAX(is_in_doubt ? 0 : *checked_at, last_seen(&scan, region));
	scan.now = hwp_time_to_look(extent->until, time);
	if (!scan.now)
		return 0;
	extent->until = scan.now;
	if (!is_in_place(&scan, region))
		return scan_process(&scan, checked_at, &symbols->next_confirming_scan,
				    CONFIRMING_REST_FACTOR);
	seen->time = scan.now;
	seen->pid = pid;
	return 0;
}
