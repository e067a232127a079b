/* The IOMMU's counters, and what the library assumes of them. */
#include <linux/perf_event.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "disk.h"

#define MAX_IOMMUS 64
/* No PCIe transaction carries more. */
#define LARGEST_TRANSFER 4096

/* ff:1f.7, where AMD machines have no device. */
#define NOBODY "devid=0xffff"

enum view {
	ALL,
	NOBODY_FULL_MASK,
	NOBODY_EMPTY_MASK,
	DISK,
	VIEWS
};

/* Transactions as they were counted, not scaled up for the pauses of reading. */
struct count {
	uint64_t all, on_disks_iommu;
	double coverage; /* the lowest of any IOMMU */
};

struct trial {
	struct run *run;
	struct hwpmu_iommu disk;
	bool has_disk;
	bool is_intel; /* it has no masks, and its driver does not over-count */
	size_t bytes;
	struct hwpmu_counters *counters[VIEWS];
	struct count counts[VIEWS];
	/* The same event on each IOMMU, without the library's care in reading it. */
	int bare[MAX_IOMMUS];
	size_t bare_count;
	uint64_t bare_reads[3];
	int cpu;
};

static const char *event_of(const struct trial *trial)
{
	return trial->is_intel ? "iommu_requests" : "mem_trans_total";
}

static int note_vendor(const struct hwpmu_iommu *iommu, void *trial)
{
	((struct trial *)trial)->is_intel = strncmp(iommu->name, "dmar", strlen("dmar")) == 0;
	return 1;
}

static int open_encoded(const struct hwpmu_encoding *event, void *state)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = event->type,
					.config = event->config };
	struct trial *trial = state;
	int fd = (int)syscall(SYS_perf_event_open, &attr, -1, trial->cpu, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd >= 0)
		trial->bare[trial->bare_count++] = fd;
	return 1;
}

static int open_bare(const struct hwpmu_iommu *iommu, void *state)
{
	struct trial *trial = state;
	char event[128];

	snprintf(event, sizeof(event), "%s/%s/", iommu->name, event_of(trial));
	trial->cpu = (int)iommu->cpu;
	hwpmu_event_encode(trial->run->ctx, event, open_encoded, trial, NULL);
	return trial->bare_count == MAX_IOMMUS;
}

static uint64_t read_bare(const struct trial *trial)
{
	uint64_t sum = 0, count;

	for (size_t i = 0; i < trial->bare_count; i++)
		if (read(trial->bare[i], &count, sizeof(count)) == sizeof(count))
			sum += count;
	return sum;
}

static int read_view(const struct trial *trial, int view, struct count *out)
{
	struct hwpmu_reading *reading;
	const struct hwpmu_row *row;
	int rc = hwpmu_counters_reading(trial->counters[view], &reading, &trial->run->err);

	*out = (struct count){ .coverage = 1 };
	for (size_t i = 0; rc >= 0 && (row = hwpmu_reading_row(reading, i)); i++) {
		uint64_t counted =
			(uint64_t)llround((double)row->value.count * row->value.coverage);

		if (!(row->flags & HWPMU_ROW_PART))
			continue;
		out->all += counted;
		out->coverage = fmin(out->coverage, row->value.coverage);
		if (strcmp(label(row, "pmu"), trial->disk.name) == 0)
			out->on_disks_iommu += counted;
	}
	hwpmu_reading_close(reading);
	return rc;
}

static int measure(struct trial *trial)
{
	struct run *run = trial->run;
	char disk_filter[32];
	const char *filters[VIEWS] = { NULL, NOBODY ",devid_mask=0xffff", NOBODY ",devid_mask=0",
				       disk_filter };
	int rc = hwpmu_iommu_iter(run->ctx, note_vendor, trial, &run->err);

	if (trial->is_intel)
		filters[NOBODY_FULL_MASK] = filters[NOBODY_EMPTY_MASK] = NOBODY;
	snprintf(disk_filter, sizeof(disk_filter), "devid=%u", trial->disk.device_id);
	for (int view = 0; rc >= 0 && view < VIEWS; view++) {
		HWPMU_OPTS(hwpmu_iommu_opts, opts, .events = event_of(trial),
			   .filter = filters[view]);

		rc = hwpmu_iommu_counters_open(run->ctx, &opts, &trial->counters[view], &run->err);
	}
	for (int view = 0; rc >= 0 && view < VIEWS; view++)
		rc = hwpmu_counters_start(trial->counters[view], &run->err);
	if (rc >= 0 && !trial->is_intel)
		rc = hwpmu_iommu_iter(run->ctx, open_bare, trial, &run->err);
	if (rc < 0)
		return rc;
	step(run, "dma");
	trial->bytes = read_from_disk(run, run->simulated ? 256 * KIB : 64 * MIB);
	/* First: a read by the library restarts every counter of the unit, which hides an
	 * over-count. */
	for (size_t i = 0; i < LENGTH(trial->bare_reads); i++)
		trial->bare_reads[i] = read_bare(trial);
	for (int view = 0; rc >= 0 && view < VIEWS; view++)
		rc = read_view(trial, view, &trial->counts[view]);
	return rc;
}

static bool covers_read(const struct trial *trial, uint64_t transactions)
{
	return trial->bytes && transactions >= trial->bytes / LARGEST_TRANSFER;
}

/* Counters that were shared with another program may have missed the traffic. */
static enum verdict unless_shared(const struct trial *trial, enum verdict verdict)
{
	for (int view = 0; verdict == FAIL && view < VIEWS; view++)
		if (trial->counts[view].coverage < 0.5)
			return INCONCLUSIVE;
	return verdict;
}

static void check_dma(const struct trial *trial)
{
	const struct count *count = &trial->counts[ALL];
	bool must_show = trial->has_disk && is_translated(trial->run, &trial->disk);
	enum verdict verdict = pass_if(covers_read(trial, count->all));

	if (!trial->bytes || (verdict == FAIL && !must_show))
		verdict = INCONCLUSIVE;
	report(trial->run, "dma", unless_shared(trial, verdict),
	       "reading %zu KiB from a disk %s: %" PRIu64 " transactions, coverage %.2f",
	       trial->bytes / KIB, must_show ? "behind an IOMMU" : "that may bypass the IOMMUs",
	       count->all, count->coverage);
}

/* If a mask's set bits are those compared, a full mask matches nothing and an empty one all. */
static void check_mask(const struct trial *trial)
{
	uint64_t all = trial->counts[ALL].all;
	uint64_t full = trial->counts[NOBODY_FULL_MASK].all;
	uint64_t empty = trial->counts[NOBODY_EMPTY_MASK].all;
	bool holds = share(full, all) <= 0.1 && share(empty, all) >= 0.5;

	report(trial->run, "mask", unless_shared(trial, judge(all, holds)),
	       "of %" PRIu64 " transactions, an absent device has %" PRIu64
	       " with mask 0xffff and %" PRIu64 " with mask 0",
	       all, full, empty);
}

/* The disk's traffic must show on the PMU that has the number of its ivhdN or dmarN. */
static void check_numbering(const struct trial *trial)
{
	const struct count *count = &trial->counts[DISK];
	bool holds = share(count->on_disks_iommu, count->all) > 0.5;

	if (!trial->has_disk)
		report(trial->run, "numbering", INCONCLUSIVE, "the disk's IOMMU is not known");
	else
		report(trial->run, "numbering",
		       covers_read(trial, count->all) ? pass_if(holds) : INCONCLUSIVE,
		       "the disk has %" PRIu64 " transactions, %" PRIu64 " of them on %s",
		       count->all, count->on_disks_iommu, trial->disk.name);
}

/* A driver that adds the whole count at each read triples it in three. The library must not. */
static void check_rereading(const struct trial *trial)
{
	struct run *run = trial->run;
	uint64_t first = trial->counts[ALL].all;
	const uint64_t *bare = trial->bare_reads;
	const char *driver = "is unclear";
	struct count third;
	int rc = 0;

	if (bare[0] >= MIN_EVIDENCE && within(share(bare[2], bare[0]), 2.5, 3.5))
		driver = "over-counts";
	else if (bare[0] >= MIN_EVIDENCE && within(share(bare[2], bare[0]), 1, 1.5))
		driver = "does not over-count";
	step(run, "reread");
	for (int i = 0; rc >= 0 && i < 2; i++)
		rc = read_view(trial, ALL, &third);
	if (rc < 0)
		report_error(run, "reread");
	else
		report(run, "reread",
		       unless_shared(trial, judge(first, share(third.all, first) <= 1.5)),
		       "first read %" PRIu64 ", third %" PRIu64 "; the bare driver %s: %" PRIu64
		       ", %" PRIu64 ", %" PRIu64,
		       first, third.all, driver, bare[0], bare[1], bare[2]);
}

void check_iommu(struct run *run)
{
	struct trial trial = { .run = run, .disk.size = sizeof(trial.disk) };

	trial.has_disk = find_disk(run, &trial.disk);
	if (measure(&trial) < 0) {
		report_error(run, "dma");
	} else {
		/* First, before other traffic adds up. */
		if (!trial.is_intel)
			check_rereading(&trial);
		check_dma(&trial);
		if (!trial.is_intel)
			check_mask(&trial);
		check_numbering(&trial);
	}
	for (int view = 0; view < VIEWS; view++)
		hwpmu_counters_close(trial.counters[view]);
	for (size_t i = 0; i < trial.bare_count; i++)
		close(trial.bare[i]);
}
