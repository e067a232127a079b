/*
 * Frames that are read after the sample stand for it only if the thread is caught at work. One that
 * has left its CPU rests where it waits or where the scheduler can stop it, however little time it
 * spends there. Such a sample gets the thread's last frames that were fair.
 */
#ifndef HWP_PROFILE_COLLECT_LATE_READS_H
#define HWP_PROFILE_COLLECT_LATE_READS_H

#include <hwpmu/sample.h>

#include "core/array.h"
#include "os/peek.h"
#include "profile/collect/extras.h"

enum hwp_catch {
	HWP_CAUGHT_AT_WORK,
	HWP_CAUGHT_IN_QUEUE,
	HWP_CAUGHT_BLOCKED,
};

struct hwp_chased_thread {
	uint32_t tid;
	int number; /* in proc/ */
	bool is_chased; /* its last frames were approximate */
	uint64_t turns; /* on a CPU, just before the read; 0 if it was not looked at */
	enum hwp_catch caught;
	uint64_t judged_at;
	struct hwp_sample_extras fair;
	HWP_ARRAY(uint64_t) fair_frames;
	uint64_t fair_at;
	uint32_t uses_left;
};

/* A zeroed one is empty. */
struct hwp_late_reads {
	const struct hwpmu_context *ctx;
	struct hwp_chased_thread *threads;
	uint64_t began_at; /* the latest read */
};

/* Call it just before each read. */
void hwp_late_reads_prepare(struct hwp_late_reads *reads, const struct hwpmu_sample *sample);

enum hwp_late_verdict {
	HWP_LATE_STANDS,
	HWP_LATE_REPLACED, /* by the last frames that were fair */
	HWP_LATE_USELESS,
};

/* Call it just after one that was approximate. */
enum hwp_late_verdict hwp_late_reads_judge(struct hwp_late_reads *reads,
					   const struct hwpmu_sample *sample,
					   struct hwp_sample_extras *extras);

/* It may be used again. */
void hwp_late_reads_clear(struct hwp_late_reads *reads);

#endif
