/* Asking a runtime for a sample's frames, while the thread has hardly moved on. */
#ifndef HWP_PROFILE_COLLECT_RUNTIME_H
#define HWP_PROFILE_COLLECT_RUNTIME_H

#include <hwpmu/runtime.h>

#include "profile/collect/late_reads.h"
#include "profile/collect/regions.h"
#include "profile/report/report.h"

/* A zeroed one has no runtime. The stream's lock guards it. */
struct hwp_asked_runtime {
	struct hwpmu_runtime given;
	char name[32];
	struct hwp_regions *regions;
	struct hwpmu_frame *frames;
	uint64_t *packed;
	struct hwp_intern notes;
	uint64_t answers, approximate_answers; /* with frames, since the last reset */
	uint64_t late_answers; /* those that came too late to be used */
	uint64_t approximate_at;
	struct hwp_late_reads late_reads;
	uint32_t unanswered[64]; /* threads whose last signal had left no frames, by their ids */
};

/* What is known of a sample's thread when the runtime is asked. */
enum hwp_stillness {
	HWP_HAS_MOVED,
	HWP_MAY_HAVE_MOVED,
	HWP_WAS_SIGNALLED,
	HWP_HOLDS_STILL,
};

/* `given` was checked, and may be NULL. False when out of memory. */
bool hwp_runtime_init(struct hwp_asked_runtime *runtime, const struct hwpmu_runtime *given,
		      struct hwp_regions *regions, const struct hwpmu_context *ctx);
void hwp_runtime_free(struct hwp_asked_runtime *runtime);

/* Gives `extras` its frames, which hold until the next call. */
void hwp_runtime_ask(struct hwp_asked_runtime *runtime, const struct hwpmu_sample *sample,
		     enum hwp_stillness stillness, struct hwp_sample_extras *extras);

/* Likewise for its next time in the kernel, and fills in the sample. False if there is none. */
bool hwp_runtime_ask_kernel_time(struct hwp_asked_runtime *runtime, struct hwpmu_sample *sample,
				 struct hwp_sample_extras *extras);

/* Whether it has lately had to read threads that were moving on. */
bool hwp_runtime_is_chasing(const struct hwp_asked_runtime *runtime, uint64_t now);

/* `why_late` may be NULL. False when out of memory. */
bool hwp_runtime_add_notes(const struct hwp_asked_runtime *runtime, const char *why_late,
			   struct hwp_report *report);

#endif
