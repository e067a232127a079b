/*
 * Attaching from a thread that ends at once. prctl(PR_TASK_PERF_EVENTS_DISABLE) and _ENABLE switch
 * every event that the calling thread has opened, and these then have no such thread.
 */
#include "os/thread.h"
#include "stream/live/state.h"

struct errand {
	struct hwp_live *live;
	struct hwpmu_error *err;
	int rc;
};

static void *run_errand(void *argument)
{
	struct errand *errand = argument;

	hwp_thread_name_self("open");
	errand->rc = hwp_live_attach(errand->live, true, errand->err);
	return NULL;
}

int hwp_live_attach_by_proxy(struct hwp_live *live, struct hwpmu_error *err)
{
	struct errand errand = { live, err };
	pthread_t proxy;
	bool has_begun;

	live->target.waiting_tid = hwp_sys_gettid();
	has_begun = hwp_sys_thread_create(&proxy, run_errand, &errand) == 0;
	if (has_begun)
		hwp_thread_join(proxy);
	live->target.waiting_tid = 0;
	/* If no thread can start, the profile says so when it starts its own. */
	return has_begun ? errand.rc : hwp_live_attach(live, false, err);
}
