/* Learning from /proc what a live stream's records left out. */
#include <limits.h>
#include <string.h>
#include <sys/mman.h>

#include "os/process.h"
#include "symbol/resolve/resolver.h"

/* Garbage in call chains always misses, so each scan earns a rest of this many times its length. */
#define REST_FACTOR 1000
/* How much rest may be owed, so that scans can come in a burst. */
#define BURST_NS (10000 * UINT64_C(1000000))
/* How long mappings are trusted in a stream that may not hear when they are replaced. */
#define TRUST_NS (100 * UINT64_C(1000000))

struct scan {
	struct hwpmu_symbols *symbols;
	uint32_t pid;
	uint64_t since, now;
};

static const struct hwp_region *believed_at(const struct scan *scan, uint64_t address)
{
	struct hwp_extent ignored = { 0, UINT64_MAX, 0, UINT64_MAX };

	return hwp_spaces_find(&scan->symbols->spaces, scan->pid, UINT64_MAX, address, &ignored);
}

static bool agrees(const struct hwp_region *region, const struct hwp_mapping *mapping)
{
	if (!region)
		return false;
	if (!mapping->inode)
		return !region->inode && !region->build_id.size;
	/* The path may have gained " (deleted)". */
	return region->start - region->offset == mapping->start - mapping->offset &&
	       (region->inode ? region->inode == mapping->inode
			      : strncmp(region->path, mapping->path, strlen(region->path)) == 0);
}

static int on_mapping(const struct hwp_mapping *mapping, void *user)
{
	const struct scan *scan = user;
	const struct hwp_region *first, *last;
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

	if (!(mapping->protection & PROT_EXEC))
		return 0;
	first = believed_at(scan, mapping->start);
	last = believed_at(scan, mapping->end - 1);
	if (agrees(first, mapping) && agrees(last, mapping))
		return 0;
	/* It may fill a hole from the beginning, but it replaced other code only some time ago. */
	if ((first && !agrees(first, mapping)) || (last && !agrees(last, mapping)))
		record.time = scan->now;
	if (hwp_add_mapping(scan->symbols, &record) < 0)
		return -ENOMEM;
	return hwp_sources_record(scan->symbols, scan->pid, mapping->path);
}

static int scan_process(struct scan *scan)
{
	struct hwpmu_symbols *symbols = scan->symbols;
	int rc = hwp_process_mappings(symbols->ctx, (int)scan->pid, on_mapping, scan);
	uint64_t rest = (hwp_sys_now() - scan->now) * REST_FACTOR;

	symbols->next_rescan = HWP_MAX(symbols->next_rescan, scan->now) + rest;
	/* A process that is gone or hidden just keeps what its records said. */
	return rc == -ENOMEM ? rc : 0;
}

int hwp_rescan(struct hwpmu_symbols *symbols, uint32_t pid, uint64_t time, bool missed,
	       struct hwp_extent *extent)
{
	struct scan scan = { symbols, pid, hwp_spaces_running_since(&symbols->spaces, pid) };
	uint64_t trust = missed ? 0 : TRUST_NS;
	uint64_t *checked_at;
	int rc = 0;

	if (!symbols->provenance.live || !pid || pid > INT_MAX ||
	    (!missed && !symbols->provenance.misses_records))
		return 0;
	if (time < scan.since || scan.since == UINT64_MAX) {
		extent->until = scan.since - 1;
		return 0;
	}
	checked_at = hwp_spaces_checked_at(&symbols->spaces, pid);
	if (!checked_at)
		return -ENOMEM;
	scan.now = time > *checked_at + trust ? hwp_sys_now() : 0;
	if (scan.now && scan.now + BURST_NS >= symbols->next_rescan) {
		*checked_at = scan.now;
		rc = scan_process(&scan);
	}
	extent->until = *checked_at + trust;
	/* While scans must rest, a known mapping serves on. */
	if (!missed && time > extent->until && time < UINT64_MAX - trust)
		extent->until = time + trust;
	return rc;
}
