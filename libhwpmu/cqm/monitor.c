/* Opening and closing a monitor, and what it tells of the machine. */
#include "cqm/monitor.h"

#include "core/context.h"
#include "core/opts.h"
#include "core/text.h"
#include "diagnose/unit.h"

#define DEFAULT_TURN_MS 2000
#define DEFAULT_LOCK_TIMEOUT_MS 5000

typedef int (*source_fn)(struct hwpmu_context *ctx, const struct hwpmu_cqm_monitor_opts *opts,
			 struct hwp_cqm_backend **out, struct hwpmu_error *err);

static const source_fn sources[] = { hwp_cqm_resctrl_open, hwp_cqm_module_open };

int hwp_cqm_enter(struct hwpmu_cqm_monitor *monitor, struct hwpmu_error *err)
{
	if (!monitor)
		return hwp_fail_input(err, "the cache monitor or group is NULL");
	if (!hwp_owner_is_caller(&monitor->owner))
		return hwp_owner_refuse(&monitor->owner, "cache monitor", err);
	pthread_mutex_lock(&monitor->lock);
	return 0;
}

int hwp_cqm_leave(struct hwpmu_cqm_monitor *monitor, int rc)
{
	pthread_mutex_unlock(&monitor->lock);
	return rc;
}

/* A fork in the middle of the thread's tick leaves the child a half-changed copy, best left be. */
bool hwp_cqm_enter_to_close(struct hwpmu_cqm_monitor *monitor)
{
	if (!hwp_owner_is_caller(&monitor->owner))
		return pthread_mutex_trylock(&monitor->lock) == 0;
	pthread_mutex_lock(&monitor->lock);
	return true;
}

void hwp_cqm_leave_after_close(struct hwpmu_cqm_monitor *monitor)
{
	pthread_mutex_unlock(&monitor->lock);
	if (!monitor->closed || monitor->handles.count)
		return;
	hwp_cqm_thread_stop(monitor);
	if (monitor->backend)
		monitor->backend->ops->close(monitor->backend);
	HWP_ARRAY_FREE(&monitor->workloads);
	HWP_ARRAY_FREE(&monitor->handles);
	HWP_ARRAY_FREE(&monitor->counts);
	hwp_owner_release(&monitor->owner);
	hwpmu_context_close(monitor->ctx);
	hwp_free(monitor);
}

static int complete_timing(struct hwpmu_cqm_monitor_opts *opts, struct hwpmu_error *err)
{
	bool rotate = opts->flags & HWPMU_CQM_ROTATE;

	if (!opts->turn_ms)
		opts->turn_ms = DEFAULT_TURN_MS;
	if (!opts->warmup_ms && rotate)
		opts->warmup_ms = opts->turn_ms / 2;
	if (!opts->tick_ms)
		opts->tick_ms = HWP_MAX(opts->turn_ms / 4, 1);
	if (!opts->lock_timeout_ms)
		opts->lock_timeout_ms = DEFAULT_LOCK_TIMEOUT_MS;
	if (rotate && opts->warmup_ms > opts->turn_ms)
		return hwp_fail_input(err,
				      "warmup_ms (%u) exceeds turn_ms (%u), so no turn would "
				      "give a result",
				      opts->warmup_ms, opts->turn_ms);
	return 0;
}

static int complete_opts(struct hwpmu_cqm_monitor_opts *opts,
			 const struct hwpmu_cqm_monitor_opts *given, struct hwpmu_error *err)
{
	uint64_t limit;
	int rc = HWP_OPTS_READ(opts, given, err);

	if (rc >= 0)
		rc = hwp_check_flags("flags", opts->flags, HWPMU_CQM_ROTATE | HWPMU_CQM_TICK_THREAD,
				     err);
	if (rc >= 0)
		rc = complete_timing(opts, err);
	if (rc < 0 || opts->max_descriptors)
		return rc;
	rc = hwp_sys_getrlimit(RLIMIT_NOFILE, &limit);
	if (rc < 0)
		return hwp_fail_system(err, rc, "can't read the limit on open files");
	opts->max_descriptors = (uint32_t)HWP_MIN(limit / 4, UINT32_MAX);
	return 0;
}

static int open_backend(struct hwpmu_cqm_monitor *monitor, struct hwpmu_error *err)
{
	for (size_t i = 0; i < HWP_LENGTH(sources); i++) {
		int rc = sources[i](monitor->ctx, &monitor->opts, &monitor->backend, err);

		if (rc != -ENODEV)
			return rc;
	}
	return hwp_diagnose_missing(monitor->ctx, HWP_UNIT_CQM, err);
}

static int start(struct hwpmu_cqm_monitor *monitor, const struct hwpmu_cqm_monitor_opts *opts,
		 struct hwpmu_error *err)
{
	int rc = complete_opts(&monitor->opts, opts, err);

	if (rc >= 0)
		rc = open_backend(monitor, err);
	if (rc < 0)
		return rc;
	hwp_cqm_turns_init(monitor);
	monitor->last_upkeep = hwp_sys_now();
	return monitor->opts.flags & HWPMU_CQM_TICK_THREAD ? hwp_cqm_thread_start(monitor, err) : 0;
}

int hwpmu_cqm_monitor_open(struct hwpmu_context *ctx, const struct hwpmu_cqm_monitor_opts *opts,
			   struct hwpmu_cqm_monitor **out, struct hwpmu_error *err)
{
	struct hwpmu_cqm_monitor *monitor;
	int rc;

	if (!out)
		return hwp_fail_input(err, "out is NULL");
	*out = NULL;
	monitor = hwp_calloc(1, sizeof(*monitor));
	if (!monitor)
		return hwp_fail_memory(err);
	monitor->ctx = hwp_context_hold(ctx);
	hwp_owner_claim(&monitor->owner);
	pthread_mutex_init(&monitor->lock, NULL);
	rc = start(monitor, opts, err);
	if (rc < 0)
		hwpmu_cqm_monitor_close(monitor);
	else
		*out = monitor;
	return rc;
}

void hwpmu_cqm_monitor_close(struct hwpmu_cqm_monitor *monitor)
{
	if (!monitor || !hwp_cqm_enter_to_close(monitor))
		return;
	monitor->closed = true;
	hwp_cqm_leave_after_close(monitor);
}

static int describe(struct hwpmu_cqm_monitor *monitor, struct hwpmu_cqm_info *out,
		    struct hwpmu_error *err)
{
	struct hwp_cqm_backend *backend = monitor->backend;
	struct hwpmu_cqm_info info = {
		.source = backend->source,
		.features = backend->features,
		.simulated = backend->simulated,
		.domains = backend->domain_count,
		.ids = backend->ids,
		.id_budget = backend->id_budget,
		.waiting = monitor->turns.waiters.count,
	};
	int rc = backend->ops->describe(backend, &info, err);

	return rc < 0 ? rc : HWP_OUT_WRITE(out, &info, err);
}

int hwpmu_cqm_monitor_get_info(struct hwpmu_cqm_monitor *monitor, struct hwpmu_cqm_info *out,
			       struct hwpmu_error *err)
{
	int rc = hwp_cqm_enter(monitor, err);

	return rc < 0 ? rc : hwp_cqm_leave(monitor, describe(monitor, out, err));
}

int hwpmu_cqm_monitor_set_threshold(struct hwpmu_cqm_monitor *monitor, uint64_t bytes,
				    struct hwpmu_error *err)
{
	int rc;

	if (!bytes)
		return hwp_fail_input(err, "with a threshold of 0, no id is ever reused");
	rc = hwp_cqm_enter(monitor, err);
	if (rc < 0)
		return rc;
	rc = monitor->backend->ops->set_threshold(monitor->backend, bytes, err);
	return hwp_cqm_leave(monitor, rc);
}

struct listing {
	HWP_ARRAY(struct hwpmu_cqm_entry) entries;
	struct hwpmu_error *err;
};

static int keep_entry(const struct hwpmu_cqm_entry *entry, void *user)
{
	struct listing *listing = user;
	struct hwpmu_cqm_entry copy = *entry;

	copy.path = hwp_strdup(entry->path[0] ? entry->path : "/");
	if (copy.path && HWP_PUSH(&listing->entries, copy))
		return 0;
	hwp_free(copy.path);
	return hwp_fail_memory(listing->err);
}

int hwpmu_cqm_monitor_iter(struct hwpmu_cqm_monitor *monitor, hwpmu_cqm_entry_fn fn, void *user,
			   struct hwpmu_error *err)
{
	struct listing listing = { .err = err };
	int rc = fn ? hwp_cqm_enter(monitor, err) : hwp_fail_input(err, "the callback is NULL");
	int given = 0;

	if (rc < 0)
		return rc;
	if (monitor->backend->ops->list)
		rc = monitor->backend->ops->list(monitor->backend, keep_entry, &listing, err);
	hwp_cqm_leave(monitor, rc);
	while (rc >= 0 && (size_t)given < listing.entries.count)
		if (fn(&listing.entries.items[given++], user))
			break;
	for (size_t i = 0; i < listing.entries.count; i++)
		hwp_free(listing.entries.items[i].path);
	HWP_ARRAY_FREE(&listing.entries);
	return rc < 0 ? rc : given;
}
