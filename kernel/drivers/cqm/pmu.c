// SPDX-License-Identifier: MIT OR GPL-2.0
/* CQM: perf's callbacks, and the driver's life cycle. */
#include <linux/capability.h>
#include <linux/math64.h>

#include "private.h"

struct cqm *hwpmu_cqm;

static const struct cqm_settings default_settings = {
	.refresh_ms = 50,
	.slice_ms = 250,
	.warmup_ms = 100,
	.min_queue_ms = 250,
};

static bool has_domain(struct cqm *cqm, u32 id)
{
	bool found = false;
	unsigned int domain;

	mutex_lock(&cqm->lock);
	for (domain = 0; domain < cqm->domain_count; domain++)
		found |= cqm->domains[domain].id == id;
	mutex_unlock(&cqm->lock);
	return found;
}

static bool config_is_valid(struct cqm *cqm, const struct perf_event *event)
{
	u64 config = event->attr.config;
	u32 domain = config >> HWP_CQM_CONFIG_DOMAIN_SHIFT;

	if (lower_32_bits(config) &
	    ~(HWP_CQM_CONFIG_EVENT | HWP_CQM_CONFIG_PROCESS | HWP_CQM_CONFIG_NOWAIT))
		return false;
	if (event->attr.config1 || event->attr.config2)
		return false;
	if ((config & HWP_CQM_CONFIG_PROCESS) && !event->hw.target)
		return false;
	switch (config & HWP_CQM_CONFIG_EVENT) {
	case HWP_CQM_EVENT_OCCUPANCY:
	case HWP_CQM_EVENT_STATE:
	case HWP_CQM_EVENT_AGE:
	case HWP_CQM_EVENT_COVERAGE:
		return !domain;
	case HWP_CQM_EVENT_READING:
		return has_domain(cqm, domain);
	default:
		return false;
	}
}

static int check_event(struct cqm *cqm, struct perf_event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	/* RMIDs are few and shared, and occupancy says something about every neighbour. */
	if (!perfmon_capable())
		return -EACCES;
	/* With inherit_stat the core swaps counts between parent and child. */
	if (is_sampling_event(event) || has_branch_stack(event) || attr->inherit_stat)
		return -EINVAL;
	/* The core checks this too, but only after the event has taken an RMID. */
	if (event_has_any_exclude_flag(event))
		return -EINVAL;
	return config_is_valid(cqm, event) ? 0 : -EINVAL;
}

static void cqm_event_destroy(struct perf_event *event)
{
	cqm_client_remove(hwpmu_cqm, event->pmu_private);
	hwpmu_free(event->pmu_private);
}

static int cqm_event_init(struct perf_event *event)
{
	struct cqm *cqm = hwpmu_cqm;
	struct cqm_client *client;
	int ret;

	if (event->attr.type != event->pmu->type)
		return -ENOENT;
	ret = event->parent ? 0 : check_event(cqm, event);
	if (ret)
		return ret;
	client = hwpmu_zalloc(sizeof(*client));
	if (!client)
		return -ENOMEM;
	client->event = event;
	INIT_LIST_HEAD(&client->node);
	INIT_LIST_HEAD(&client->running);
	ret = cqm_client_add(cqm, client);
	if (ret) {
		hwpmu_free(client);
		return ret;
	}
	event->pmu_private = client;
	event->destroy = cqm_event_destroy;
	return 0;
}

static void cqm_event_start(struct perf_event *event, int flags)
{
	struct cqm_client *client = event->pmu_private;

	event->hw.state = 0;
	list_move_tail(&client->running, &this_cpu_ptr(hwpmu_cqm->cpus)->running);
	cqm_retag_this_cpu(hwpmu_cqm);
}

static void cqm_event_stop(struct perf_event *event, int flags)
{
	struct cqm_client *client = event->pmu_private;

	event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
	list_del_init(&client->running);
	cqm_retag_this_cpu(hwpmu_cqm);
}

static int cqm_event_add(struct perf_event *event, int flags)
{
	event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
	if (flags & PERF_EF_START)
		cqm_event_start(event, flags);
	return 0;
}

/* The worker keeps the count. */
static void cqm_event_read(struct perf_event *event)
{
}

static int register_pmu(struct cqm *cqm, const struct hwpmu_device *device)
{
	cqm->pmu.pmu = (struct pmu){
		.task_ctx_nr = perf_sw_context,
		.capabilities = PERF_PMU_CAP_NO_INTERRUPT | PERF_PMU_CAP_NO_EXCLUDE,
		.event_init = cqm_event_init,
		.add = cqm_event_add,
		.del = cqm_event_stop,
		.start = cqm_event_start,
		.stop = cqm_event_stop,
		.read = cqm_event_read,
	};
	cqm->pmu.groups = cqm_attribute_groups;
	return hwpmu_pmu_register(&cqm->pmu, device, HWP_CQM_PMU_NAME, NULL);
}

static void free_cqm(struct cqm *cqm)
{
	hwpmu_free_percpu(cqm->cpus);
	hwpmu_free(cqm->counts);
	hwpmu_free(cqm->rmids);
	hwpmu_free(cqm);
}

static struct cqm *new_cqm(const struct hwpmu_cqm_ops *ops,
			   const struct hwpmu_cqm_geometry *geometry)
{
	u32 fair_share = div_u64(geometry->cache_size, geometry->rmids);
	struct cqm *cqm = hwpmu_zalloc(sizeof(*cqm));

	if (!cqm)
		return NULL;
	cqm->ops = ops;
	cqm->geometry = *geometry;
	cqm->settings = default_settings;
	cqm->settings.max_recycle_threshold = rounddown(fair_share, geometry->unit);
	cqm->domain_limit = min_t(unsigned int, nr_cpu_ids, CQM_MAX_DOMAINS);
	cqm->rmids = hwpmu_calloc(geometry->rmids, sizeof(*cqm->rmids));
	cqm->counts = hwpmu_calloc(cqm->domain_limit * geometry->rmids, sizeof(*cqm->counts));
	cqm->cpus = hwpmu_alloc_percpu(struct cqm_cpu);
	if (!cqm->rmids || !cqm->counts || !cqm->cpus) {
		free_cqm(cqm);
		return NULL;
	}
	mutex_init(&cqm->lock);
	cqm_groups_init(cqm);
	return cqm;
}

static int start_cqm(struct cqm *cqm, const struct hwpmu_device *device)
{
	int ret = cqm_cpus_init(cqm);

	if (ret)
		return ret;
	mutex_lock(&cqm->lock);
	cqm_scan(cqm, 0, cqm->geometry.rmids);
	hwp_rmid_reclaim(&cqm->pool, cqm_now(), cqm_residue, cqm);
	mutex_unlock(&cqm->lock);
	ret = register_pmu(cqm, device);
	if (ret) {
		cqm_groups_exit(cqm);
		cqm_cpus_exit(cqm);
	}
	return ret;
}

static int cqm_probe(struct hwpmu_device *device)
{
	const struct hwpmu_cqm_ops *ops = device->ops;
	struct hwpmu_cqm_geometry geometry;
	int ret;

	if (hwpmu_cqm)
		return -EEXIST;
	if (ops->resctrl_mounted())
		return -EBUSY;
	ops->describe(&geometry);
	if (geometry.rmids < 2 || !geometry.unit)
		return -ENODEV;
	geometry.rmids = min_t(u32, geometry.rmids, CQM_MAX_RMIDS);

	hwpmu_cqm = new_cqm(ops, &geometry);
	if (!hwpmu_cqm)
		return -ENOMEM;
	ret = start_cqm(hwpmu_cqm, device);
	if (ret) {
		free_cqm(hwpmu_cqm);
		hwpmu_cqm = NULL;
	}
	return ret;
}

static void cqm_remove(struct hwpmu_device *device)
{
	hwpmu_pmu_unregister(&hwpmu_cqm->pmu);
	cqm_groups_exit(hwpmu_cqm);
	cqm_cpus_exit(hwpmu_cqm);
	free_cqm(hwpmu_cqm);
	hwpmu_cqm = NULL;
}

const struct hwpmu_driver hwpmu_cqm_driver = {
	.probe = cqm_probe,
	.remove = cqm_remove,
};
