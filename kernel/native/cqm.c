// SPDX-License-Identifier: MIT OR GPL-2.0
/* Cache monitoring on real x86 processors. It shares registers with resctrl, so it is opt-in. */
#include <linux/bitfield.h>
#include <linux/cpu.h>
#include <linux/fs.h>
#include <asm/cpufeature.h>

#include "../drivers/cqm/cqm.h"
#include "../hwpmu.h"
#include "x86.h"

#define LEAF_INTEL_CACHES 4
#define LEAF_AMD_CACHES 0x8000001d
#define CACHE_TYPE GENMASK(4, 0)
#define CACHE_LEVEL GENMASK(7, 5)
#define CACHE_SHARERS GENMASK(25, 14)
#define CACHE_LINE GENMASK(11, 0)
#define CACHE_PARTITIONS GENMASK(21, 12)
#define CACHE_WAYS GENMASK(31, 22)
#define MAX_CACHE_LEAVES 16

#define LEAF_TOPOLOGY 0xb
#define LEAF_MONITORING 0xf
#define SUBLEAF_L3 1
#define MODEL_SKYLAKE_X 0x55

static bool native_cqm;
module_param(native_cqm, bool, 0444);
MODULE_PARM_DESC(native_cqm,
		 "Drive the real cache-monitoring registers while resctrl is unmounted");

/* Built into the kernel, so there is no module reference to give back. */
static struct file_system_type *resctrl;

struct l3_cache {
	u64 size; /* 0 if there is none */
	unsigned int sharers;
};

static struct l3_cache find_l3(void)
{
	u32 leaf = boot_cpu_has(X86_FEATURE_TOPOEXT) ? LEAF_AMD_CACHES : LEAF_INTEL_CACHES;
	struct l3_cache l3 = { .sharers = 1 };
	u32 eax, ebx, ecx, edx;
	int i;

	for (i = 0; i < MAX_CACHE_LEAVES; i++) {
		cpuid_count(leaf, i, &eax, &ebx, &ecx, &edx);
		if (!FIELD_GET(CACHE_TYPE, eax))
			break;
		if (FIELD_GET(CACHE_LEVEL, eax) != 3)
			continue;
		l3.sharers = FIELD_GET(CACHE_SHARERS, eax) + 1;
		l3.size = (ecx + 1ULL) * (FIELD_GET(CACHE_LINE, ebx) + 1) *
			  (FIELD_GET(CACHE_PARTITIONS, ebx) + 1) * (FIELD_GET(CACHE_WAYS, ebx) + 1);
	}
	return l3;
}

static void native_describe(struct hwpmu_cqm_geometry *geometry)
{
	u32 eax, unit, highest_rmid, edx;

	cpuid_count(LEAF_MONITORING, SUBLEAF_L3, &eax, &unit, &highest_rmid, &edx);
	geometry->rmids = highest_rmid + 1;
	geometry->unit = unit;
	geometry->cache_size = find_l3().size;
}

/* The id that sysfs gives the cache; the kernel does not export its own record of it. */
static u32 native_cache_id(void)
{
	u32 eax, ebx, ecx, apic_id;

	cpuid_count(LEAF_TOPOLOGY, 0, &eax, &ebx, &ecx, &apic_id);
	if (!ebx)
		apic_id = cpuid_ebx(1) >> 24;
	return apic_id >> get_count_order(find_l3().sharers);
}

/* A read that faults gives a counter's error bit. */
static u64 native_read(u32 msr)
{
	u32 low, high;

	if (rdmsr_safe(msr, &low, &high))
		return msr == CQM_MSR_CTR ? CQM_CTR_ERROR : 0;
	return (u64)high << 32 | low;
}

static void native_write(u32 msr, u64 value)
{
	wrmsr(msr, lower_32_bits(value), upper_32_bits(value));
}

static bool native_resctrl_mounted(void)
{
	return resctrl && !hlist_empty(&resctrl->fs_supers);
}

static const struct hwpmu_cqm_ops native_ops = {
	.describe = native_describe,
	.cache_id = native_cache_id,
	.read = native_read,
	.write = native_write,
	.resctrl_mounted = native_resctrl_mounted,
};

static struct hwpmu_device device = {
	.unit = HWPMU_UNIT_CQM,
	.ops = &native_ops,
	.owner = THIS_MODULE,
};

static void read_cache_id(void *id)
{
	*(u32 *)id = native_cache_id();
}

/* With sub-NUMA clustering one cache spans nodes, and RMIDs are numbered and counted by node. */
static bool cache_spans_nodes(void)
{
	bool spans = false;
	unsigned int first, cpu;
	u32 first_id = 0, id = 0;

	cpus_read_lock();
	first = cpumask_first(cpu_online_mask);
	smp_call_function_single(first, read_cache_id, &first_id, true);
	for_each_online_cpu(cpu) {
		smp_call_function_single(cpu, read_cache_id, &id, true);
		spans |= id == first_id && cpu_to_node(cpu) != cpu_to_node(first);
	}
	cpus_read_unlock();
	return spans;
}

/* Registers that do not exist may still read and write without a fault, so only CPUID counts. */
static const char *objection(void)
{
	const struct cpuinfo_x86 *cpu = &boot_cpu_data;

	if (!boot_cpu_has(X86_FEATURE_CQM) || !boot_cpu_has(X86_FEATURE_CQM_OCCUP_LLC) ||
	    !find_l3().size)
		return "CPUID reports no cache occupancy monitoring";
	if (cpu->x86_vendor == X86_VENDOR_INTEL && cpu->x86 == 6 &&
	    cpu->x86_model == MODEL_SKYLAKE_X && cpu->x86_stepping <= 4)
		return "this Skylake stepping miscounts occupancy";
	if (cache_spans_nodes())
		return "sub-NUMA clustering is on; use resctrl";
	if (native_resctrl_mounted())
		return "resctrl is mounted";
	return NULL;
}

static int native_cqm_init(void)
{
	const char *why;

	if (!native_cqm)
		return -ENODEV;
	resctrl = get_fs_type("resctrl");
	why = objection();
	if (why) {
		pr_notice("native_cqm is refused: %s\n", why);
		return -ENODEV;
	}
	return hwpmu_device_add(&device);
}

static void native_cqm_exit(void)
{
	hwpmu_device_remove(&device);
}

const struct hwpmu_native hwpmu_cqm_native = {
	.name = "CQM",
	.init = native_cqm_init,
	.exit = native_cqm_exit,
};
