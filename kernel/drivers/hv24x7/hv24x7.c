// SPDX-License-Identifier: MIT OR GPL-2.0
/* POWER 24x7: counters that the hypervisor keeps, and a catalog that names them. */
#include <linux/cpuhotplug.h>

#include "hv24x7.h"

static void update_listing(struct hwpmu_24x7 *hv, u64 version)
{
	struct hwpmu_24x7_listing *listing;
	int ret;

	if (hv->listing && hwpmu_24x7_listing_version(hv->listing) == version)
		return;

	/* The old names go even if the new ones cannot be had: their offsets are now wrong. */
	hwpmu_24x7_withdraw(hv);
	listing = hwpmu_24x7_listing_fetch(hv);
	if (!IS_ERR(listing))
		version = hwpmu_24x7_listing_version(listing);
	WRITE_ONCE(hv->listed_version, version);
	ret = IS_ERR(listing) ? PTR_ERR(listing) : hwpmu_24x7_publish(hv, listing);
	if (ret)
		pr_notice_ratelimited("24x7: cannot list the events of catalog %llu: %pe\n",
				      version, ERR_PTR(ret));
}

void hwpmu_24x7_refresh(struct hwpmu_24x7 *hv)
{
	struct hwp_24x7_header header;

	mutex_lock(&hv->listing_lock);
	if (hv->registered && !hwpmu_24x7_read_header(hv, &header)) {
		hwpmu_24x7_retire_events(hv, header.version);
		update_listing(hv, header.version);
	}
	mutex_unlock(&hv->listing_lock);
}

static void refresh_work(struct work_struct *work)
{
	hwpmu_24x7_refresh(container_of(work, struct hwpmu_24x7, refresh_work));
}

static void ask_for_refresh(struct irq_work *work)
{
	schedule_work(&container_of(work, struct hwpmu_24x7, ask_for_refresh)->refresh_work);
}

void hwpmu_24x7_catalog_changed(struct hwpmu_device *device)
{
	hwpmu_24x7_refresh(device->driver_data);
}
EXPORT_SYMBOL_GPL(hwpmu_24x7_catalog_changed);

static int cpu_online_callback(unsigned int cpu, struct hlist_node *node)
{
	struct hwpmu_24x7 *hv = container_of(node, struct hwpmu_24x7, hotplug_node);

	/* The last one, which keeps the requests away from the boot CPU's housekeeping. */
	if (!READ_ONCE(hv->registered))
		WRITE_ONCE(hv->cpu, cpu);
	return 0;
}

static int cpu_offline_callback(unsigned int cpu, struct hlist_node *node)
{
	struct hwpmu_24x7 *hv = container_of(node, struct hwpmu_24x7, hotplug_node);
	unsigned int successor = cpumask_any_but(cpu_online_mask, cpu);

	if (cpu == hv->cpu && successor < nr_cpu_ids) {
		WRITE_ONCE(hv->cpu, successor);
		if (READ_ONCE(hv->registered))
			perf_pmu_migrate_context(&hv->pmu.pmu, cpu, successor);
	}
	return 0;
}

static int follow_hotplug(struct hwpmu_24x7 *hv)
{
	int ret;

	ret = cpuhp_setup_state_multi(CPUHP_AP_ONLINE_DYN, "hwpmu/24x7:online", cpu_online_callback,
				      cpu_offline_callback);
	if (ret < 0)
		return ret;
	hv->hotplug_state = ret;

	ret = cpuhp_state_add_instance(hv->hotplug_state, &hv->hotplug_node);
	if (ret)
		cpuhp_remove_multi_state(hv->hotplug_state);
	return ret;
}

static void ignore_hotplug(struct hwpmu_24x7 *hv)
{
	cpuhp_state_remove_instance_nocalls(hv->hotplug_state, &hv->hotplug_node);
	cpuhp_remove_multi_state(hv->hotplug_state);
}

static void free_driver(struct hwpmu_24x7 *hv)
{
	hwpmu_free_percpu(hv->batch);
	hwpmu_free(hv->results);
	hwpmu_free(hv->requests);
	hwpmu_free(hv);
}

static struct hwpmu_24x7 *alloc_driver(const struct hwpmu_24x7_ops *ops)
{
	struct hwpmu_24x7 *hv = hwpmu_zalloc(sizeof(*hv));

	if (!hv)
		return NULL;
	hv->requests = hwpmu_zalloc(HWPMU_24X7_BUFFER_SIZE);
	hv->results = hwpmu_zalloc(HWPMU_24X7_BUFFER_SIZE);
	hv->batch = hwpmu_alloc_percpu(struct hwpmu_24x7_batch);
	if (!hv->requests || !hv->results || !hv->batch) {
		free_driver(hv);
		return NULL;
	}

	hv->ops = ops;
	ops->describe(&hv->platform);
	INIT_WORK(&hv->refresh_work, refresh_work);
	init_irq_work(&hv->ask_for_refresh, ask_for_refresh);
	raw_spin_lock_init(&hv->buffer_lock);
	mutex_init(&hv->listing_lock);
	mutex_init(&hv->retire_lock);
	raw_spin_lock_init(&hv->started_lock);
	INIT_LIST_HEAD(&hv->started);
	hv->pmu.groups = hwpmu_24x7_groups;
	hwpmu_24x7_set_callbacks(&hv->pmu.pmu);
	return hv;
}

/* Takes over the listing. Once registered the PMU may have events, so nothing after that fails. */
static int register_pmu(struct hwpmu_24x7 *hv, struct hwpmu_device *device,
			struct hwpmu_24x7_listing *listing)
{
	int ret;

	hv->listed_version = hwpmu_24x7_listing_version(listing);
	ret = hwpmu_pmu_register(&hv->pmu, device, "hwpmu_24x7", "hv_24x7");
	if (ret) {
		hwpmu_24x7_listing_free(listing);
		return ret;
	}

	mutex_lock(&hv->listing_lock);
	WRITE_ONCE(hv->registered, true);
	ret = hwpmu_24x7_publish(hv, listing);
	mutex_unlock(&hv->listing_lock);
	if (ret)
		pr_notice("24x7: cannot list the events: %pe\n", ERR_PTR(ret));
	return 0;
}

static int hv24x7_probe(struct hwpmu_device *device)
{
	struct hwpmu_24x7 *hv = alloc_driver(device->ops);
	struct hwpmu_24x7_listing *listing;
	int ret;

	if (!hv)
		return -ENOMEM;

	ret = follow_hotplug(hv);
	if (ret)
		goto free;

	listing = hwpmu_24x7_listing_fetch(hv);
	ret = IS_ERR(listing) ? PTR_ERR(listing) : register_pmu(hv, device, listing);
	if (ret)
		goto ignore;

	device->driver_data = hv;
	return 0;

ignore:
	ignore_hotplug(hv);
free:
	free_driver(hv);
	return ret;
}

static void hv24x7_remove(struct hwpmu_device *device)
{
	struct hwpmu_24x7 *hv = device->driver_data;

	mutex_lock(&hv->listing_lock);
	WRITE_ONCE(hv->registered, false);
	hwpmu_24x7_withdraw(hv);
	mutex_unlock(&hv->listing_lock);

	ignore_hotplug(hv);
	hwpmu_pmu_unregister(&hv->pmu);
	irq_work_sync(&hv->ask_for_refresh);
	cancel_work_sync(&hv->refresh_work);
	free_driver(hv);
}

const struct hwpmu_driver hwpmu_24x7_driver = {
	.probe = hv24x7_probe,
	.remove = hv24x7_remove,
};
