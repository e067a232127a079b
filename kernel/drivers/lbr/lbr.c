// SPDX-License-Identifier: MIT OR GPL-2.0
/* Publishes the LBR stack's layout, in /sys/kernel/hwpmu/lbr and to other modules. */
#include <linux/kobject.h>

#include "unit.h"

/* The first unit found is the one published, so a simulated LBR never hides a real one. */
static DEFINE_RAW_SPINLOCK(published_lock);
static struct hwpmu_lbr_layout published;
static const struct lbr_unit *publisher;

int hwpmu_lbr_get_layout(struct hwpmu_lbr_layout *layout)
{
	unsigned long flags;

	raw_spin_lock_irqsave(&published_lock, flags);
	*layout = published;
	raw_spin_unlock_irqrestore(&published_lock, flags);
	return layout->depth ? 0 : -ENODEV;
}
EXPORT_SYMBOL_GPL(hwpmu_lbr_get_layout);

/* The files exist only while `published` holds still, so they need no lock. */
#define LAYOUT_FILE(name, format, value)                                                          \
	static ssize_t name##_show(struct kobject *kobj, struct kobj_attribute *attr, char *page) \
	{                                                                                         \
		return sysfs_emit(page, format "\n", value);                                      \
	}                                                                                         \
	static struct kobj_attribute name##_attr = __ATTR_RO(name)

static const char *const kind_names[] = {
	[HWPMU_LBR_LEGACY] = "legacy",
	[HWPMU_LBR_ARCH] = "arch",
	[HWPMU_LBR_AMD_V2] = "amd_v2",
	[HWPMU_LBR_AMD_BRS] = "amd_brs",
};

LAYOUT_FILE(kind, "%s", kind_names[published.kind]);
LAYOUT_FILE(depth, "%u", published.depth);
LAYOUT_FILE(from, "0x%x", published.from_msr);
LAYOUT_FILE(to, "0x%x", published.to_msr);
LAYOUT_FILE(info, "0x%x", published.info_msr);
LAYOUT_FILE(tos, "0x%x", published.tos_msr);
LAYOUT_FILE(select, "0x%x", published.select_msr);
LAYOUT_FILE(stride, "%u", published.msr_stride);
LAYOUT_FILE(call_stack, "%d", published.call_stack);
LAYOUT_FILE(simulated, "%d", published.simulated);

static ssize_t format_show(struct kobject *kobj, struct kobj_attribute *attr, char *page)
{
	if (published.kind != HWPMU_LBR_LEGACY)
		return sysfs_emit(page, "none\n");
	return sysfs_emit(page, "%u\n", published.format);
}
static struct kobj_attribute format_attr = __ATTR_RO(format);

static struct attribute *layout_files[] = {
	&kind_attr.attr,   &depth_attr.attr,	  &format_attr.attr,	&from_attr.attr,
	&to_attr.attr,	   &info_attr.attr,	  &tos_attr.attr,	&select_attr.attr,
	&stride_attr.attr, &call_stack_attr.attr, &simulated_attr.attr, NULL,
};

static const struct attribute_group layout_group = {
	.name = "lbr",
	.attrs = layout_files,
};

static void set_publisher(const struct lbr_unit *unit)
{
	raw_spin_lock_irq(&published_lock);
	publisher = unit;
	published = unit ? unit->layout : (struct hwpmu_lbr_layout){};
	raw_spin_unlock_irq(&published_lock);
}

static int publish(const struct lbr_unit *unit)
{
	int ret;

	if (publisher)
		return 0;
	set_publisher(unit);
	ret = sysfs_create_group(hwpmu_kobj, &layout_group);
	if (ret)
		set_publisher(NULL);
	return ret;
}

static void withdraw(const struct lbr_unit *unit)
{
	if (publisher != unit)
		return;
	sysfs_remove_group(hwpmu_kobj, &layout_group);
	set_publisher(NULL);
}

static int lbr_probe(struct hwpmu_device *device)
{
	struct lbr_unit *unit = hwpmu_zalloc(sizeof(*unit));
	int ret;

	if (!unit)
		return -ENOMEM;
	unit->ops = device->ops;
	device->driver_data = unit;
	ret = hwpmu_lbr_detect(unit->ops, &unit->layout);
	unit->layout.simulated = device->simulated;
	ret = ret ?: publish(unit);
	if (!ret && unit->ops->sampling && unit->layout.kind != HWPMU_LBR_AMD_BRS)
		ret = hwpmu_lbr_pmu_add(unit, device);
	if (ret) {
		withdraw(unit);
		hwpmu_free(unit);
		device->driver_data = NULL;
	}
	return ret;
}

static void lbr_remove(struct hwpmu_device *device)
{
	struct lbr_unit *unit = device->driver_data;

	if (unit->cpus)
		hwpmu_lbr_pmu_remove(unit);
	withdraw(unit);
	hwpmu_free(unit);
}

const struct hwpmu_driver hwpmu_lbr_driver = {
	.probe = lbr_probe,
	.remove = lbr_remove,
};
