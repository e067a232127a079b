// SPDX-License-Identifier: GPL-2.0
/*
 * Two Intel IOMMUs under Linux's own PMU driver, which is compiled here since its folder needs ACPI
 * and the whole IOMMU core. Their registers are plain memory, which each command brings up to date.
 */
#include "model.h"

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 3, 0)

#include <linux/dmar.h>
#include <linux/interrupt.h>
#include <linux/iommu.h>
#include <linux/pci.h>

/* A counter has 48 bits, so none overflows, and the driver's interrupt is never raised. */
#define dmar_alloc_hwirq(...) 1
#define dmar_free_hwirq(irq) ((void)0)
#define request_threaded_irq(irq, first, thread, ...) ((void)(thread), 0)
#define free_irq(...) ((void)0)

/* Its header names these parts of the IOMMU core, in code that it does not use. */
struct iommu_user_data;
#define dev_iommu_priv_get(device) NULL

#define CONFIG_INTEL_IOMMU 1
#define CONFIG_INTEL_IOMMU_PERF_EVENTS 1
#undef pr_fmt
#undef dev_fmt
#include <../drivers/iommu/intel/perfmon.c>

#define UNITS 2
#define COUNTERS 4
#define REGISTER_BYTES 0x3000
#define CONFIGURATIONS 0x1000
#define COUNTS 0x2000
#define COUNT_STRIDE 0x400
#define OVERFLOWS 0x800
#define EVENT(group, bit) ((u64)(bit) << 32 | (group) << 8)

/* On the unit dma_iommu, dma_device has so many look-ups and hits in the TLB each microsecond. */
MODEL_KNOB(dmar_lookups, 8);
MODEL_KNOB(dmar_hits, 6);
extern struct model_knob model_dma_iommu, model_dma_device, model_dma_domain;

static struct unit {
	struct intel_iommu iommu;
	u8 registers[REGISTER_BYTES] __aligned(8);
	bool is_enabled[COUNTERS], is_frozen;
	u64 since;
} units[UNITS];

#define REGISTER(type, unit, offset) (*(type *)&(unit)->registers[offset])

/* Each miss of the TLB looks in the context cache, and finds its entry. */
static u64 each_microsecond(u64 configuration)
{
	u64 lookups = model_get(&model_dmar_lookups, NULL),
	    hits = model_get(&model_dmar_hits, NULL);

	switch (configuration & ~0xffULL) {
	case EVENT(0, 2):
	case EVENT(3, 1):
		return lookups;
	case EVENT(3, 2):
		return hits;
	case EVENT(2, 1):
	case EVENT(2, 2):
		return lookups - hits;
	}
	return 0;
}

static bool passes(u32 filter, const struct model_knob *id)
{
	return !(filter & BIT(31)) || (u16)filter == model_get(id, NULL);
}

static void advance(struct unit *unit)
{
	u64 now = sched_clock() / NSEC_PER_USEC;
	bool is_busy = !unit->is_frozen && unit - units == model_get(&model_dma_iommu, NULL);

	for (int i = 0; is_busy && i < COUNTERS; i++) {
		size_t at = CONFIGURATIONS + i * 0x100;

		if (unit->is_enabled[i] && passes(REGISTER(u32, unit, at + 8), &model_dma_device) &&
		    passes(REGISTER(u32, unit, at + 12), &model_dma_domain))
			REGISTER(u64, unit, COUNTS + i * COUNT_STRIDE) +=
				(now - unit->since) * each_microsecond(REGISTER(u64, unit, at));
	}
	unit->since = now;
}

int ecmd_submit_sync(struct intel_iommu *iommu, u8 command, u64 counter, u64 unused)
{
	struct unit *unit = container_of(iommu, struct unit, iommu);

	advance(unit);
	if (command == DMA_ECMD_ENABLE || command == DMA_ECMD_DISABLE)
		unit->is_enabled[counter] = command == DMA_ECMD_ENABLE;
	else
		unit->is_frozen = command == DMA_ECMD_FREEZE;
	return 0;
}

/* It has requests, and the look-ups and hits of the context cache and of the TLB. */
static void power_on(struct unit *unit)
{
	static const u64 events_of_group[] = { 2, 0, 3, 3 };
	struct intel_iommu *iommu = &unit->iommu;
	u64 filters = IOMMU_PMU_FILTER_REQUESTER_ID | IOMMU_PMU_FILTER_DOMAIN;

	iommu->reg = (void __iomem *)unit->registers;
	iommu->seq_id = unit - units;
	iommu->cap = BIT_ULL(61);
	iommu->ecap = BIT_ULL(51);
	iommu->ecmdcap[DMA_ECMD_ECCAP3] = DMA_ECMD_ECCAP3_ESSENTIAL;
	snprintf(iommu->name, sizeof(iommu->name), "dmar%d", iommu->seq_id);
	REGISTER(u64, unit, DMAR_PERFCAP_REG) = COUNTERS | 48 << 16 |
						ARRAY_SIZE(events_of_group) << 24 | filters << 32 |
						BIT_ULL(50);
	REGISTER(u32, unit, DMAR_PERFCFGOFF_REG) = CONFIGURATIONS;
	REGISTER(u32, unit, DMAR_PERFCNTROFF_REG) = COUNTS;
	REGISTER(u32, unit, DMAR_PERFOVFOFF_REG) = OVERFLOWS;
	memcpy(&unit->registers[DMAR_PERFEVNTCAP_REG], events_of_group, sizeof(events_of_group));
}

static struct class iommu_class = { .name = "iommu" };

/* Devices are shared out as among AMD's. Ice Lake has none of these. */
static int __init add_units(void)
{
	struct device *entries[UNITS];
	struct pci_dev *device = NULL;
	int rc;

	if (model_machine.vendor != MODEL_INTEL || model_machine.model == MODEL_ICELAKE)
		return 0;
	rc = class_register(&iommu_class);
	for (int i = 0; !rc && i < UNITS; i++) {
		power_on(&units[i]);
		entries[i] = device_create(&iommu_class, NULL, 0, NULL, "dmar%d", i);
		rc = PTR_ERR_OR_ZERO(entries[i]) ?: alloc_iommu_pmu(&units[i].iommu);
		iommu_pmu_register(&units[i].iommu);
	}
	for_each_pci_dev(device) if (!rc && device->devfn) rc = sysfs_create_link(
		&device->dev.kobj, &entries[PCI_FUNC(device->devfn) != 0]->kobj, "iommu");
	WARN_ON(rc);
	return rc;
}
late_initcall(add_units);

#endif
