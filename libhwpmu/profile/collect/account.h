/* What a profile's target did that the samples don't show. */
#ifndef HWP_PROFILE_COLLECT_ACCOUNT_H
#define HWP_PROFILE_COLLECT_ACCOUNT_H

#include "core/map.h"
#include "profile/collect/backlog.h"
#include "profile/report/report.h"
#include "profile/collect/source.h"

/* Since the profile was opened. */
struct hwp_account_totals {
	uint64_t lost, throttles, lost_records;
	uint64_t within_a_period; /* samples that tasks stopped too soon for */
	uint64_t unsampled_events, shortened_copies;
	uint64_t cpu_ns, switched_off_ns, children_cpu_ns, duration_ns;
};

struct hwp_account {
	struct hwp_account_totals now, at_reset;
	uint64_t running_since; /* 0 while it is stopped */
	uint64_t children_cpu_ns; /* as last read; or HWP_UNKNOWN_TIME */
	struct hwp_map
		in_exec; /* from a process that has mapped nothing since its exec to that time */
	struct hwp_map detached; /* the same, once its events have ended in that state */
	bool may_lose_more, lacks_kernel, lacks_cpu;
};

void hwp_account_free(struct hwp_account *account);
void hwp_account_reset(struct hwp_account *account);

/* Sees each record of a live stream; false when out of memory. */
bool hwp_account_record(struct hwp_account *account, const struct hwpmu_record *record);

void hwp_account_start(struct hwp_account *account, struct hwpmu_stream *stream);
void hwp_account_stop(struct hwp_account *account, struct hwpmu_stream *stream);

/* Reads the stream's totals. Hold its lock if it delivers in the background. */
int hwp_account_update(struct hwp_account *account, struct hwpmu_stream *stream,
		       const struct hwp_source *source, struct hwp_backlog_losses dropped,
		       struct hwpmu_error *err);
/* Apart from that, since it may take long. */
void hwp_account_update_children(struct hwp_account *account, struct hwpmu_stream *stream);

/* Completes a summary that has its samples and events, for the time since the last reset. */
void hwp_account_summarize(const struct hwp_account *account, uint64_t placed_events,
			   struct hwpmu_profile_summary *summary);

/* Adds sentences on what is missing from a report; false when out of memory. */
bool hwp_account_add_notes(const struct hwp_account *account, struct hwp_report *report);

#endif
