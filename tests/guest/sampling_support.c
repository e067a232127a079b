#include "sampling_support.h"

#include <unistd.h>

#include "raw_event.h"

struct collection {
	struct hwpmu_sample *samples[GUEST_SAMPLES];
	int count;
	bool in_spin;
};

/* Checking is slow enough to cause samples faster than it takes them, so it comes afterwards. */
static int keep(const struct hwpmu_sample *sample, void *user)
{
	struct collection *kept = user;

	kept->in_spin |= guest_is_in_spin(sample->ip);
	if (kept->count < GUEST_SAMPLES &&
	    hwpmu_sample_copy(sample, &kept->samples[kept->count++], NULL) < 0)
		ck_abort_msg("a sample could not be copied");
	return 0;
}

void guest_check_samples(struct hwpmu_stream *stream,
			 void (*check)(const struct hwpmu_sample *sample, void *user), void *user)
{
	struct collection kept = { 0 };
	struct hwpmu_error err;

	ck_assert(hwpmu_stream_describe(stream)->flags & HWPMU_STREAM_SIMULATED);
	while (kept.count < GUEST_SAMPLES || !kept.in_spin) {
		guest_spin();
		if (hwpmu_stream_drain(stream, GUEST_SAMPLES, keep, &kept, &err) < 0)
			ck_abort_msg("%s", err.message);
	}
	ASSERT_OK(hwpmu_stream_stop(stream, &err));
	for (int i = 0; i < kept.count; i++) {
		ck_assert(kept.samples[i]->origin->flags & HWPMU_ORIGIN_SIMULATED);
		ck_assert_int_eq(kept.samples[i]->pid, getpid());
		check(kept.samples[i], user);
		hwpmu_sample_free(kept.samples[i]);
	}
}
