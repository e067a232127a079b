/* The periodic work, and the optional thread that does it. */
#include <time.h>

#include "core/context.h"
#include "cqm/monitor.h"
#include "diagnose/thread.h"
#include "os/thread.h"

#define OVERDUE_NS (2000 * HWP_CQM_MILLISECOND)
#define LONGEST_WAIT_NS (500 * HWP_CQM_MILLISECOND)
#define NS_PER_SECOND 1000000000

/* Where to put the next error: only the first of a tick is kept. */
static struct hwpmu_error *first_failure(struct hwpmu_cqm_monitor *monitor)
{
	return monitor->failure.code ? NULL : &monitor->failure;
}

int hwp_cqm_upkeep(struct hwpmu_cqm_monitor *monitor, bool rotate, struct hwpmu_error *err)
{
	struct hwp_cqm_backend *backend = monitor->backend;
	uint32_t begun = 0;

	monitor->failure.code = 0;
	if (backend->ops->find_domains)
		backend->ops->find_domains(backend, first_failure(monitor));
	for (size_t i = 0; i < monitor->workloads.count; i++)
		hwp_cqm_target_refresh(&monitor->workloads.items[i]->target,
				       first_failure(monitor));
	for (size_t i = 0; i < monitor->workloads.count; i++)
		hwp_cqm_workload_follow(monitor, monitor->workloads.items[i], false,
					first_failure(monitor));
	hwp_cqm_check_crowding(monitor);
	if (rotate)
		begun = hwp_turns_tick(&monitor->turns, hwp_sys_now());
	monitor->last_upkeep = hwp_sys_now();
	return monitor->failure.code ? hwp_error_copy(err, &monitor->failure) : (int)begun;
}

static void upkeep_and_log(struct hwpmu_cqm_monitor *monitor, bool rotate)
{
	struct hwpmu_error err;

	if (hwp_cqm_upkeep(monitor, rotate, &err) < 0)
		hwp_log(monitor->ctx, HWPMU_LOG_WARNING, "cache monitoring: %s", err.message);
}

void hwp_cqm_catch_up(struct hwpmu_cqm_monitor *monitor, struct hwp_cqm_workload *const *workloads,
		      size_t count)
{
	struct hwp_cqm_backend *backend = monitor->backend;
	bool is_due = hwp_sys_now() - monitor->last_upkeep >= OVERDUE_NS;

	/* One that could not be followed says so already, and may be waiting for a lock. */
	for (size_t i = 0; !is_due && i < count; i++)
		is_due =
			workloads[i]->slot && !workloads[i]->unsure_of_members &&
			backend->ops->is_behind(backend, workloads[i]->slot, &workloads[i]->target);
	/* Without rotation no turn ever ends, so that only serves groups whose overlap is over. */
	if (is_due)
		upkeep_and_log(monitor, !hwp_cqm_rotates(monitor));
	else if (!monitor->crowded) /* A crowd is slow to count, and its end can wait for a tick. */
		hwp_cqm_check_crowding(monitor);
}

int hwpmu_cqm_monitor_tick(struct hwpmu_cqm_monitor *monitor, struct hwpmu_error *err)
{
	int rc = hwp_cqm_enter(monitor, err);

	return rc < 0 ? rc : hwp_cqm_leave(monitor, hwp_cqm_upkeep(monitor, true, err));
}

static void *tick_until_stopped(void *argument)
{
	struct hwpmu_cqm_monitor *monitor = argument;
	uint64_t tick_ns = monitor->opts.tick_ms * HWP_CQM_MILLISECOND;
	uint64_t due = hwp_sys_now() + tick_ns;

	hwp_thread_name_self("cache");
	pthread_mutex_lock(&monitor->lock);
	while (!monitor->stopping && !hwp_thread_is_orphaned()) {
		uint64_t until = HWP_MIN(due, hwp_sys_now() + LONGEST_WAIT_NS);
		struct timespec deadline = { .tv_sec = (time_t)(until / NS_PER_SECOND),
					     .tv_nsec = (long)(until % NS_PER_SECOND) };

		if (pthread_cond_timedwait(&monitor->wake, &monitor->lock, &deadline) !=
			    ETIMEDOUT ||
		    until != due)
			continue;
		upkeep_and_log(monitor, true);
		due = hwp_sys_now() + tick_ns;
	}
	pthread_mutex_unlock(&monitor->lock);
	return NULL;
}

int hwp_cqm_thread_start(struct hwpmu_cqm_monitor *monitor, struct hwpmu_error *err)
{
	pthread_condattr_t attributes;
	int rc;

	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(&monitor->wake, &attributes);
	pthread_condattr_destroy(&attributes);
	rc = hwp_sys_thread_create(&monitor->thread, tick_until_stopped, monitor);
	if (rc < 0) {
		pthread_cond_destroy(&monitor->wake);
		return hwp_diagnose_thread("the cache monitor's thread", rc, err);
	}
	monitor->has_thread = true;
	return 0;
}

void hwp_cqm_thread_stop(struct hwpmu_cqm_monitor *monitor)
{
	if (!monitor->has_thread || !hwp_owner_is_caller(&monitor->owner))
		return;
	pthread_mutex_lock(&monitor->lock);
	monitor->stopping = true;
	pthread_cond_signal(&monitor->wake);
	pthread_mutex_unlock(&monitor->lock);
	hwp_thread_join(monitor->thread);
	pthread_cond_destroy(&monitor->wake);
}
