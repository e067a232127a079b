// SPDX-License-Identifier: MIT OR GPL-2.0
/* One counting PMU for each AMD IOMMU, with the stock driver's formats and events. */
#include <linux/cpuhotplug.h>

#include "iommu.h"

/* attr.config */
#define EVENT_SOURCE GENMASK_ULL(7, 0)
#define EVENT_DEVICE GENMASK_ULL(23, 8)
#define EVENT_DOMAIN GENMASK_ULL(39, 24)
#define EVENT_PASID GENMASK_ULL(59, 40)

/* attr.config1 */
#define EVENT_DEVICE_MASK GENMASK_ULL(15, 0)
#define EVENT_DOMAIN_MASK GENMASK_ULL(31, 16)
#define EVENT_PASID_MASK GENMASK_ULL(51, 32)

#define MAX_COUNTERS (IOMMU_MAX_BANKS * IOMMU_MAX_COUNTERS_PER_BANK)

struct iommu {
	struct hwpmu_pmu pmu;
	const struct hwpmu_device *device;
	const struct hwpmu_iommu_ops *ops;
	struct hlist_node hotplug;
	unsigned int cpu; /* where all the unit's events live */
	bool published;
	unsigned int counters_per_bank;
	unsigned int counter_count;
	DECLARE_BITMAP(used, MAX_COUNTERS);
};

/* The units share one hot-plug state. Probes and removals are serialised. */
static int hotplug_state;
static unsigned int hotplug_users;

static struct iommu *iommu_of(struct pmu *pmu)
{
	return container_of(pmu, struct iommu, pmu.pmu);
}

static u32 offset_of(struct perf_event *event, enum hwpmu_iommu_register reg)
{
	unsigned int per_bank = iommu_of(event->pmu)->counters_per_bank;

	return IOMMU_REG_FIRST_BANK + event->hw.idx / per_bank * IOMMU_BANK_SIZE +
	       event->hw.idx % per_bank * IOMMU_COUNTER_SIZE + reg * sizeof(u64);
}

static void write_register(struct perf_event *event, enum hwpmu_iommu_register reg, u64 value)
{
	struct iommu *iommu = iommu_of(event->pmu);

	iommu->ops->write(iommu->device, offset_of(event, reg), value);
}

static void write_match(struct perf_event *event, enum hwpmu_iommu_register reg, u64 value,
			u64 mask)
{
	u64 match = FIELD_PREP(IOMMU_MATCH_VALUE, value) | FIELD_PREP(IOMMU_MATCH_MASK, mask);

	write_register(event, reg, match ? match | IOMMU_MATCH_ENABLE : 0);
}

static void iommu_read(struct perf_event *event)
{
	struct iommu *iommu = iommu_of(event->pmu);
	u64 before, now;

	if (event->hw.state & PERF_HES_STOPPED)
		return;
	/* A read from an NMI may overtake this one, whose older count would look like a wrap. */
	do {
		before = local64_read(&event->hw.prev_count);
		now = iommu->ops->read(iommu->device, offset_of(event, IOMMU_COUNT));
	} while (local64_cmpxchg(&event->hw.prev_count, before, now) != before);
	local64_add((now - before) & IOMMU_COUNT_BITS, &event->count);
}

static void iommu_start(struct perf_event *event, int flags)
{
	u64 config = event->attr.config, masks = event->attr.config1;

	/* A counter without a source may be powered down, and then ignores writes. */
	write_register(event, IOMMU_SOURCE, FIELD_GET(EVENT_SOURCE, config));
	write_match(event, IOMMU_MATCH_DEVICE, FIELD_GET(EVENT_DEVICE, config),
		    FIELD_GET(EVENT_DEVICE_MASK, masks));
	write_match(event, IOMMU_MATCH_DOMAIN, FIELD_GET(EVENT_DOMAIN, config),
		    FIELD_GET(EVENT_DOMAIN_MASK, masks));
	write_match(event, IOMMU_MATCH_PASID, FIELD_GET(EVENT_PASID, config),
		    FIELD_GET(EVENT_PASID_MASK, masks));
	write_register(event, IOMMU_COUNT, 0);
	local64_set(&event->hw.prev_count, 0);
	event->hw.state = 0;
	perf_event_update_userpage(event);
}

static void iommu_stop(struct perf_event *event, int flags)
{
	/* For the same reason, read while there is a source. */
	iommu_read(event);
	write_register(event, IOMMU_SOURCE, 0);
	event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
}

static int iommu_add(struct perf_event *event, int flags)
{
	struct iommu *iommu = iommu_of(event->pmu);
	unsigned int counter;

	do {
		counter = find_first_zero_bit(iommu->used, iommu->counter_count);
		if (counter == iommu->counter_count)
			return -ENOSPC;
	} while (test_and_set_bit_lock(counter, iommu->used));
	event->hw.idx = counter;
	event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
	if (flags & PERF_EF_START)
		iommu_start(event, PERF_EF_RELOAD);
	return 0;
}

static void iommu_del(struct perf_event *event, int flags)
{
	iommu_stop(event, PERF_EF_UPDATE);
	clear_bit_unlock(event->hw.idx, iommu_of(event->pmu)->used);
	perf_event_update_userpage(event);
}

/* A group that needs more counters than there are, or another PMU's, would open and never run. */
static bool group_fits(struct perf_event *event)
{
	struct perf_event *leader = event->group_leader, *sibling;
	unsigned int needed = 1;

	if (leader == event)
		return true;
	if (leader->pmu != event->pmu && !is_software_event(leader))
		return false;
	needed += leader->pmu == event->pmu;
	for_each_sibling_event(sibling, leader)
	{
		if (sibling->pmu != event->pmu && !is_software_event(sibling))
			return false;
		needed += sibling->pmu == event->pmu;
	}
	return needed <= iommu_of(event->pmu)->counter_count;
}

static int iommu_event_init(struct perf_event *event)
{
	const u64 known = EVENT_SOURCE | EVENT_DEVICE | EVENT_DOMAIN | EVENT_PASID;
	const u64 known1 = EVENT_DEVICE_MASK | EVENT_DOMAIN_MASK | EVENT_PASID_MASK;
	const struct perf_event_attr *attr = &event->attr;

	if (is_sampling_event(event) || (event->attach_state & PERF_ATTACH_TASK) || event->cpu < 0)
		return -EINVAL;
	if (!(attr->config & EVENT_SOURCE) || (attr->config & ~known) || (attr->config1 & ~known1))
		return -EINVAL;
	if (attr->config2 || !group_fits(event))
		return -EINVAL;
	event->cpu = READ_ONCE(iommu_of(event->pmu)->cpu);
	return 0;
}

static int leave_cpu(unsigned int cpu, struct hlist_node *node)
{
	struct iommu *iommu = hlist_entry(node, struct iommu, hotplug);
	unsigned int heir = cpumask_any_but(cpu_online_mask, cpu);

	if (cpu != iommu->cpu || heir >= nr_cpu_ids)
		return 0;
	WRITE_ONCE(iommu->cpu, heir);
	if (smp_load_acquire(&iommu->published))
		perf_pmu_migrate_context(&iommu->pmu.pmu, cpu, heir);
	return 0;
}

static ssize_t cpumask_show(struct device *dev, struct device_attribute *attr, char *page)
{
	return sysfs_emit(page, "%u\n", READ_ONCE(iommu_of(dev_get_drvdata(dev))->cpu));
}
static DEVICE_ATTR_RO(cpumask);

static struct attribute *formats[] = {
	HWPMU_TEXT_ATTR(csource, "config:0-7"),	      HWPMU_TEXT_ATTR(devid, "config:8-23"),
	HWPMU_TEXT_ATTR(domid, "config:24-39"),	      HWPMU_TEXT_ATTR(pasid, "config:40-59"),
	HWPMU_TEXT_ATTR(devid_mask, "config1:0-15"),  HWPMU_TEXT_ATTR(domid_mask, "config1:16-31"),
	HWPMU_TEXT_ATTR(pasid_mask, "config1:32-51"), NULL,
};

#define EVENT_FILE(name, source) HWPMU_TEXT_ATTR(name, "csource=" #source),
static struct attribute *events[] = { HWPMU_IOMMU_EVENTS(EVENT_FILE) NULL };
static struct attribute *files[] = { &dev_attr_cpumask.attr, NULL };

static const struct attribute_group format_group = { .name = "format", .attrs = formats };
static const struct attribute_group event_group = { .name = "events", .attrs = events };
static const struct attribute_group file_group = { .attrs = files };
static const struct attribute_group *groups[] = { &format_group, &event_group, &file_group, NULL };

static int count_counters(struct iommu *iommu)
{
	u64 features = iommu->ops->read(iommu->device, IOMMU_REG_FEATURES);
	u64 config;

	/* That is what a bus returns for a device that does not answer. */
	if (features == U64_MAX)
		return -EIO;
	if (!(features & IOMMU_FEATURE_COUNTERS))
		return -ENODEV;
	config = iommu->ops->read(iommu->device, IOMMU_REG_COUNTER_CONFIG);
	iommu->counters_per_bank = FIELD_GET(IOMMU_CONFIG_COUNTERS, config);
	iommu->counter_count = FIELD_GET(IOMMU_CONFIG_BANKS, config) * iommu->counters_per_bank;
	return iommu->counter_count ? 0 : -ENODEV;
}

static int get_hotplug_state(void)
{
	int state = hotplug_state;

	if (!hotplug_users)
		state = cpuhp_setup_state_multi(CPUHP_AP_ONLINE_DYN, "hwpmu/iommu:online", NULL,
						leave_cpu);
	if (state < 0)
		return state;
	hotplug_state = state;
	hotplug_users++;
	return 0;
}

static void put_hotplug_state(void)
{
	if (!--hotplug_users)
		cpuhp_remove_multi_state(hotplug_state);
}

static int watch_cpus(struct iommu *iommu)
{
	int ret = get_hotplug_state();

	if (ret)
		return ret;
	ret = cpuhp_state_add_instance_nocalls(hotplug_state, &iommu->hotplug);
	if (ret) {
		put_hotplug_state();
		return ret;
	}
	cpus_read_lock();
	iommu->cpu = cpumask_local_spread(iommu->device->index, NUMA_NO_NODE);
	cpus_read_unlock();
	return 0;
}

static void unwatch_cpus(struct iommu *iommu)
{
	cpuhp_state_remove_instance_nocalls(hotplug_state, &iommu->hotplug);
	put_hotplug_state();
}

static int publish(struct iommu *iommu)
{
	char own_name[HWPMU_PMU_NAME_SIZE], stock_name[HWPMU_PMU_NAME_SIZE];
	int ret;

	snprintf(own_name, sizeof(own_name), "hwpmu_iommu_%u", iommu->device->index);
	snprintf(stock_name, sizeof(stock_name), "amd_iommu_%u", iommu->device->index);
	iommu->pmu.groups = groups;
	iommu->pmu.pmu = (struct pmu){
		.task_ctx_nr = perf_invalid_context,
		.capabilities = PERF_PMU_CAP_NO_EXCLUDE,
		.event_init = iommu_event_init,
		.add = iommu_add,
		.del = iommu_del,
		.start = iommu_start,
		.stop = iommu_stop,
		.read = iommu_read,
	};
	ret = hwpmu_pmu_register(&iommu->pmu, iommu->device, own_name, stock_name);
	smp_store_release(&iommu->published, !ret);
	return ret;
}

static int iommu_probe(struct hwpmu_device *device)
{
	struct iommu *iommu = hwpmu_zalloc(sizeof(*iommu));
	int ret;

	if (!iommu)
		return -ENOMEM;
	iommu->device = device;
	iommu->ops = device->ops;
	ret = count_counters(iommu) ?: watch_cpus(iommu);
	if (ret)
		goto free;
	ret = publish(iommu);
	if (!ret) {
		device->driver_data = iommu;
		return 0;
	}
	unwatch_cpus(iommu);
free:
	hwpmu_free(iommu);
	return ret;
}

static void iommu_remove(struct hwpmu_device *device)
{
	struct iommu *iommu = device->driver_data;

	unwatch_cpus(iommu);
	hwpmu_pmu_unregister(&iommu->pmu);
	hwpmu_free(iommu);
}

const struct hwpmu_driver hwpmu_iommu_driver = {
	.probe = iommu_probe,
	.remove = iommu_remove,
};
