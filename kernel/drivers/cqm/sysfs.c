// SPDX-License-Identifier: MIT OR GPL-2.0
/* CQM: the PMU's events, settings and state in sysfs. */
#include <linux/device.h>

#include "private.h"

#define MAX_MS 3600000

/* A number in struct cqm. Those with limits can be written. */
struct number_attribute {
	struct device_attribute attr;
	size_t offset;
	unsigned int min;
	unsigned int max;
};

static unsigned int *number_of(struct device_attribute *attr)
{
	return (void *)hwpmu_cqm + container_of(attr, struct number_attribute, attr)->offset;
}

static ssize_t number_show(struct device *dev, struct device_attribute *attr, char *page)
{
	unsigned int value;

	mutex_lock(&hwpmu_cqm->lock);
	value = *number_of(attr);
	mutex_unlock(&hwpmu_cqm->lock);
	return sysfs_emit(page, "%u\n", value);
}

/* Not base 0, which would read 010 as eight. */
static int parse_number(const char *text, u64 *value)
{
	char copy[32];

	if (strscpy(copy, skip_spaces(text), sizeof(copy)) < 0)
		return -EINVAL;
	return kstrtou64(strim(copy), strncasecmp(copy, "0x", 2) ? 10 : 16, value);
}

static ssize_t number_store(struct device *dev, struct device_attribute *attr, const char *text,
			    size_t size)
{
	const struct number_attribute *number = container_of(attr, struct number_attribute, attr);
	struct cqm *cqm = hwpmu_cqm;
	unsigned int *setting = number_of(attr);
	u64 value;
	int ret;

	ret = parse_number(text, &value);
	if (ret)
		return ret;
	if (value < number->min || value > number->max)
		return -EINVAL;
	if (setting == &cqm->settings.max_recycle_threshold) {
		if (value > cqm->geometry.cache_size)
			return -EINVAL;
		value = rounddown((unsigned int)value, cqm->geometry.unit);
	}
	cqm_change_setting(cqm, setting, value);
	return size;
}

#define NUMBER(name, mode, store, member, low, high)            \
	(&((struct number_attribute[]){ {                       \
		.attr = __ATTR(name, mode, number_show, store), \
		.offset = offsetof(struct cqm, member),         \
		.min = low,                                     \
		.max = high,                                    \
	} })[0]                                                 \
		  .attr.attr)
#define FIGURE(name, member) NUMBER(name, 0444, NULL, member, 0, 0)
#define SETTING(name, low, high) NUMBER(name, 0644, number_store, settings.name, low, high)

static ssize_t recycle_threshold_show(struct device *dev, struct device_attribute *attr, char *page)
{
	u64 units;

	mutex_lock(&hwpmu_cqm->lock);
	units = hwpmu_cqm->pool.threshold;
	mutex_unlock(&hwpmu_cqm->lock);
	return sysfs_emit(page, "%llu\n", units * hwpmu_cqm->geometry.unit);
}
static DEVICE_ATTR_RO(recycle_threshold);

static ssize_t domains_show(struct device *dev, struct device_attribute *attr, char *page)
{
	struct cqm *cqm = hwpmu_cqm;
	unsigned int domain;
	int length = 0;

	mutex_lock(&cqm->lock);
	for (domain = 0; domain < cqm->domain_count; domain++)
		length += sysfs_emit_at(page, length, "%u%c", cqm->domains[domain].id,
					domain + 1 < cqm->domain_count ? ',' : '\n');
	mutex_unlock(&cqm->lock);
	return length;
}
static DEVICE_ATTR_RO(domains);

static ssize_t stood_down_show(struct device *dev, struct device_attribute *attr, char *page)
{
	return sysfs_emit(page, "%d\n", hwpmu_cqm->ops->resctrl_mounted());
}
static DEVICE_ATTR_RO(stood_down);

static ssize_t refresh_store(struct device *dev, struct device_attribute *attr, const char *text,
			     size_t size)
{
	u64 id;
	int ret;

	ret = parse_number(text, &id);
	if (!ret)
		ret = cqm_refresh_event(hwpmu_cqm, id);
	return ret ? ret : (ssize_t)size;
}
static DEVICE_ATTR_WO(refresh);

static struct attribute *top_attrs[] = {
	SETTING(refresh_ms, 1, MAX_MS),
	SETTING(slice_ms, 0, MAX_MS),
	SETTING(warmup_ms, 0, MAX_MS),
	SETTING(min_queue_ms, 0, MAX_MS),
	SETTING(max_recycle_threshold, 0, UINT_MAX),
	FIGURE(num_rmids, geometry.rmids),
	FIGURE(unit_bytes, geometry.unit),
	FIGURE(rmids_held, pool.turns.holders.count),
	FIGURE(rmids_free, pool.free.count),
	FIGURE(rmids_limbo, pool.limbo.count),
	FIGURE(groups_waiting, pool.turns.waiters.count),
	&dev_attr_recycle_threshold.attr,
	&dev_attr_domains.attr,
	&dev_attr_stood_down.attr,
	&dev_attr_refresh.attr,
	NULL,
};

static struct attribute *format_attrs[] = {
	HWPMU_TEXT_ATTR(event, "config:0-7"),
	HWPMU_TEXT_ATTR(process, "config:8"),
	HWPMU_TEXT_ATTR(nowait, "config:9"),
	HWPMU_TEXT_ATTR(domain, "config:32-63"),
	NULL,
};

/* All are gauges: .snapshot stops perf from printing differences. */
/* clang-format off */
static struct attribute *event_attrs[] = {
	HWPMU_TEXT_ATTR(llc_occupancy, "event=0x01"),
	HWPMU_TEXT_ATTR(llc_occupancy.unit, "Bytes"),
	HWPMU_TEXT_ATTR(llc_occupancy.snapshot, "1"),
	HWPMU_TEXT_ATTR(llc_state, "event=0x10"),
	HWPMU_TEXT_ATTR(llc_state.snapshot, "1"),
	HWPMU_TEXT_ATTR(llc_age, "event=0x11"),
	HWPMU_TEXT_ATTR(llc_age.unit, "ms"),
	HWPMU_TEXT_ATTR(llc_age.snapshot, "1"),
	HWPMU_TEXT_ATTR(llc_coverage, "event=0x12"),
	HWPMU_TEXT_ATTR(llc_coverage.unit, "ppm"),
	HWPMU_TEXT_ATTR(llc_coverage.snapshot, "1"),
	HWPMU_TEXT_ATTR(llc_reading, "event=0x20,domain=?"),
	HWPMU_TEXT_ATTR(llc_reading.snapshot, "1"),
	NULL,
};
/* clang-format on */

static const struct attribute_group top_group = { .attrs = top_attrs };
static const struct attribute_group format_group = { .name = "format", .attrs = format_attrs };
static const struct attribute_group event_group = { .name = "events", .attrs = event_attrs };

const struct attribute_group *cqm_attribute_groups[] = {
	&top_group,
	&format_group,
	&event_group,
	NULL,
};
