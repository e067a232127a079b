// SPDX-License-Identifier: GPL-2.0
/*
 * Two AMD IOMMUs, in place of the IOMMU's own driver and under its PMU driver: their counters, and
 * their entries in sysfs.
 */
#include "model.h"

#include <linux/amd-iommu.h>
#include <linux/device.h>
#include <linux/pci.h>

#define IOMMUS 2
#define BANKS 2
#define COUNTERS 4
#define MATCH_ENABLE BIT(31)
#define FEATURE_COUNTERS BIT(9)

enum {
	COUNT,
	SOURCE,
	PASID_MATCH,
	DOMAIN_MATCH,
	DEVICE_MATCH,
	REPORT,
	REGISTERS
};

/* dma=COUNT makes so many events of one source happen on one IOMMU, for the device and its ids. */
MODEL_KNOB(dma_iommu, 0);
MODEL_KNOB(dma_source, 0);
MODEL_KNOB(dma_device, 0x100);
MODEL_KNOB(dma_pasid, 0);
MODEL_KNOB(dma_domain, 0);
/* While 1, that device also causes N events of each source N a microsecond, on every IOMMU. */
MODEL_KNOB(dma_steady, 1);
MODEL_KNOB(iommu_pasid_bits, 16);

static struct amd_iommu {
	struct counter {
		u64 reg[REGISTERS], since;
	} counters[BANKS][COUNTERS];
} iommus[IOMMUS];

int amd_iommu_get_num_iommus(void)
{
	return IOMMUS;
}

bool amd_iommu_pc_supported(void)
{
	return model_machine.vendor == MODEL_AMD;
}

u8 amd_iommu_pc_get_max_banks(unsigned int index)
{
	return BANKS;
}

u8 amd_iommu_pc_get_max_counters(unsigned int index)
{
	return COUNTERS;
}

struct amd_iommu *get_amd_iommu(unsigned int index)
{
	return &iommus[index];
}

/* A match register has a value, and from bit 32 a mask of the bits to compare. */
static bool matches(u64 reg, const struct model_knob *id)
{
	return !(reg & MATCH_ENABLE) || !((reg ^ model_get(id, NULL)) & reg >> 32);
}

static bool passes_filters(const struct counter *counter)
{
	return matches(counter->reg[DEVICE_MATCH], &model_dma_device) &&
	       matches(counter->reg[PASID_MATCH], &model_dma_pasid) &&
	       matches(counter->reg[DOMAIN_MATCH], &model_dma_domain);
}

static int transfer(u64 count)
{
	u64 index = model_get(&model_dma_iommu, NULL), source = model_get(&model_dma_source, NULL);

	if (index >= IOMMUS || !source)
		return -EINVAL;
	for (int i = 0; i < BANKS * COUNTERS; i++) {
		struct counter *counter = &iommus[index].counters[i / COUNTERS][i % COUNTERS];

		if (counter->reg[SOURCE] == source && passes_filters(counter))
			counter->reg[COUNT] += count;
	}
	return 0;
}
MODEL_COMMAND(dma, transfer);

static u64 *advanced(struct counter *counter, u8 offset)
{
	u64 now = sched_clock() / NSEC_PER_USEC;

	if (model_get(&model_dma_steady, NULL) && passes_filters(counter))
		counter->reg[COUNT] += (now - counter->since) * counter->reg[SOURCE];
	counter->since = now;
	return &counter->reg[offset / sizeof(u64)];
}

/* The IOMMU's own driver passes 48 bits of each register, in both directions. */
int amd_iommu_pc_set_reg(struct amd_iommu *iommu, u8 bank, u8 counter, u8 offset, u64 *value)
{
	*advanced(&iommu->counters[bank][counter], offset) = *value & MODEL_COUNTER_MASK;
	return 0;
}

int amd_iommu_pc_get_reg(struct amd_iommu *iommu, u8 bank, u8 counter, u8 offset, u64 *value)
{
	*value = *advanced(&iommu->counters[bank][counter], offset) & MODEL_COUNTER_MASK;
	return 0;
}

static ssize_t features_show(struct device *device, struct device_attribute *attribute, char *text)
{
	return sysfs_emit(text, "%llx\n",
			  (model_get(&model_iommu_pasid_bits, NULL) - 1) << 32 | FEATURE_COUNTERS);
}
static DEVICE_ATTR_RO(features);

static struct attribute *attributes[] = { &dev_attr_features.attr, NULL };
static const struct attribute_group group = { .name = "amd-iommu", .attrs = attributes };
static const struct attribute_group *groups[] = { &group, NULL };
static struct class iommu_class = { .name = "iommu" };

/* None serves the host bridge. The first serves each other slot's function 0, the second the rest.
 */
static int __init add_to_sysfs(void)
{
	struct device *units[IOMMUS];
	struct pci_dev *device = NULL;
	int rc;

	if (!amd_iommu_pc_supported())
		return 0;
	rc = class_register(&iommu_class);
	for (int i = 0; !rc && i < IOMMUS; i++) {
		units[i] =
			device_create_with_groups(&iommu_class, NULL, 0, NULL, groups, "ivhd%d", i);
		rc = PTR_ERR_OR_ZERO(units[i]);
	}
	for_each_pci_dev(device) if (!rc && device->devfn) rc = sysfs_create_link(
		&device->dev.kobj, &units[PCI_FUNC(device->devfn) != 0]->kobj, "iommu");
	WARN_ON(rc);
	return rc;
}
late_initcall(add_to_sysfs);
