/*
 * Noticing prctl(PR_TASK_PERF_EVENTS_DISABLE) and _ENABLE, which switch every event that the
 * calling thread has opened, one by one. The wire is a group of two on that thread: its leader is
 * off, so only an enable gives it time; its follower is on, so only a disable makes it lag.
 */
#ifndef HWP_COUNTER_TRIPWIRE_H
#define HWP_COUNTER_TRIPWIRE_H

#include "os/held.h"

struct hwp_tripwire {
	bool is_set;
	struct hwp_held leader, follower;
	uint64_t leader_ns, follower_ns;
};

enum hwp_trip {
	HWP_TRIP_NONE,
	HWP_TRIP_DISABLED,
	HWP_TRIP_UNKNOWN, /* the thread that set the wire did not run during the test */
};

/* These give a bare errno, and -EBADF if the descriptors are no longer ours. */
int hwp_tripwire_open(const struct hwpmu_context *ctx, struct hwp_tripwire *out);
void hwp_tripwire_close(struct hwp_tripwire *wire);
int hwp_tripwire_reset(struct hwp_tripwire *wire);

/* 1 if there was an enable since the last reset or test. It disturbs no other event. */
int hwp_tripwire_saw_enable(const struct hwp_tripwire *wire);
/* An hwp_trip, since the last reset. It makes the kernel schedule that thread's events anew. */
int hwp_tripwire_test(struct hwp_tripwire *wire);

#endif
