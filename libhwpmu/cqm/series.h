/* What a target's samples add up to, and the values that a reader gets from that. No system calls.
 */
#ifndef HWP_CQM_SERIES_H
#define HWP_CQM_SERIES_H

#include "core/array.h"
#include "cqm/backend.h"

#define HWP_CQM_TRAFFICS (HWP_CQM_EVENTS - HWP_CQM_TOTAL)

/* Sums that only grow, so that each reader can take differences at its own pace. */
struct hwp_cqm_tally {
	uint64_t bytes;
	uint64_t observed_ns;
	uint64_t intervals;
	uint64_t gaps;
	/* Samples that had these flags. */
	uint64_t with_absentees;
	uint64_t with_strays;
	uint64_t crowded;
	uint64_t unwatched;
};

struct hwp_cqm_traffic {
	struct hwp_cqm_tally tally;
	uint64_t undated_bytes; /* part of the total, and of no interval */
	uint64_t last_count;
	uint64_t last_time;
	bool seen; /* it has had a number */
	bool running; /* the next count continues `last_count` */
	bool dropped; /* the last sample had no number */
};

struct hwp_cqm_domain_series {
	struct hwp_cqm_count occupancy;
	struct hwp_cqm_count settled;
	struct hwp_cqm_count residue;
	uint64_t settled_time;
	struct hwp_cqm_traffic traffic[HWP_CQM_TRAFFICS];
	uint32_t notes;
};

struct hwp_cqm_series {
	HWP_ARRAY(struct hwp_cqm_domain_series) domains;
	bool borrowed; /* the counters are not ours, so their totals began before we did */
};

enum hwp_cqm_sample_flag {
	HWP_CQM_SAMPLE_FIRST = 1 << 0, /* of a new id */
	HWP_CQM_SAMPLE_RESTARTED = 1 << 1,
	HWP_CQM_SAMPLE_WARMING = 1 << 2,
	/* These held at some time since the sample before. */
	HWP_CQM_SAMPLE_ABSENTEES = 1 << 3,
	HWP_CQM_SAMPLE_STRAYS = 1 << 4,
	HWP_CQM_SAMPLE_CROWDED = 1 << 5,
	HWP_CQM_SAMPLE_UNWATCHED = 1 << 6,
};

/* `counts` has an entry for each event of each of the series' domains. */
void hwp_cqm_series_record(struct hwp_cqm_series *series, const struct hwp_cqm_count *counts,
			   uint32_t flags, uint64_t now);

/* The id is given up: what happens until the next one is not a gap, but lower coverage. */
void hwp_cqm_series_pause(struct hwp_cqm_series *series);

/* How a target stands at the time of a read. */
struct hwp_cqm_standing {
	uint64_t now;
	uint64_t elapsed_ns; /* since the reader's last read */
	double coverage;
	uint32_t best; /* the best status that any value may have */
	uint32_t scope;
	uint32_t value_flags;
	uint32_t notes;
	uint32_t members;
	uint32_t missed;
	bool warming;
	bool waiting;
	bool has_waited;
	bool lacks_lines;
	bool has_strays_lines;
};

/* One reader's view of one domain. */
struct hwp_cqm_view {
	struct hwpmu_cqm_usage usage;
	struct hwp_cqm_tally marks[HWP_CQM_TRAFFICS];
};

/* Makes the reader's next differences start now. */
void hwp_cqm_view_mark(struct hwp_cqm_view *view, const struct hwp_cqm_domain_series *domain);

/* Brings a view of each domain up to date, and adds them up. */
void hwp_cqm_series_view(const struct hwp_cqm_series *series,
			 const struct hwp_cqm_standing *standing, struct hwp_cqm_view *views,
			 struct hwpmu_cqm_usage *sum);

#endif
