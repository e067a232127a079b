// SPDX-License-Identifier: MIT OR GPL-2.0
/* Finds the LBR stack's layout. It only reads, so it is safe beside the kernel's own driver. */
#include "../../portable/lbr_models.h"
#include "unit.h"

/* The first word of the vendor's name */
#define VENDOR_INTEL 0x756e6547
#define VENDOR_AMD 0x68747541

#define LEAF_1_ECX_CAPABILITIES_MSR BIT(15)
#define LEAF_7_EDX_ARCH_LBR BIT(19)
#define LEAF_1C_EAX_DEPTHS GENMASK(7, 0)
#define LEAF_1C_EBX_FILTERS_AND_CALL_STACK GENMASK(2, 0)
#define LEAF_80000008_EBX_BRS BIT(31)
#define LEAF_80000022_EAX_PERFMON_AND_LBR_V2 GENMASK(1, 0)
#define LEAF_80000022_EBX_DEPTH GENMASK(9, 4)

#define MODEL_BONNELL 0x1c

struct signature {
	u32 family, model, stepping;
};

/* Past its last leaf, a CPU repeats another leaf instead of giving zeros. */
static struct hwpmu_cpuid read_leaf(const struct hwpmu_lbr_ops *ops, u32 leaf)
{
	if (leaf > ops->cpuid(leaf & BIT(31)).eax)
		return (struct hwpmu_cpuid){};
	return ops->cpuid(leaf);
}

static struct signature read_signature(const struct hwpmu_lbr_ops *ops)
{
	u32 word = read_leaf(ops, 1).eax;

	return (struct signature){
		.family = FIELD_GET(GENMASK(11, 8), word) + FIELD_GET(GENMASK(27, 20), word),
		.model = FIELD_GET(GENMASK(7, 4), word) | FIELD_GET(GENMASK(19, 16), word) << 4,
		.stepping = FIELD_GET(GENMASK(3, 0), word),
	};
}

static const struct hwp_lbr_generation *find_generation(struct signature cpu)
{
	/* On early Bonnell the LBR does not freeze at an interrupt, and Linux leaves it alone. */
	if (cpu.model == MODEL_BONNELL && cpu.stepping < 10)
		return NULL;
	return hwp_lbr_generation_of(cpu.family, cpu.model);
}

static void set_kind(struct hwpmu_lbr_layout *layout, enum hwpmu_lbr_kind kind,
		     struct hwp_lbr_msrs msrs)
{
	layout->kind = kind;
	layout->from_msr = msrs.from;
	layout->to_msr = msrs.to;
	layout->info_msr = msrs.info;
	layout->tos_msr = msrs.tos;
	layout->select_msr = msrs.select;
	layout->msr_stride = msrs.stride;
}

static void detect_legacy(const struct hwpmu_lbr_ops *ops, struct hwpmu_lbr_layout *layout)
{
	const struct hwp_lbr_generation *generation = find_generation(read_signature(ops));
	u64 capabilities;
	u32 format;

	if (!generation || !(read_leaf(ops, 1).ecx & LEAF_1_ECX_CAPABILITIES_MSR) ||
	    ops->read_msr(LBR_MSR_CAPABILITIES, &capabilities))
		return;
	format = FIELD_GET(LBR_CAPABILITIES_FORMAT, capabilities);
	/* Later CPUs never had format 0: from them it is a hypervisor's way of saying "none". */
	if (format > LBR_INFO ||
	    (format == LBR_32_BIT && (generation->traits & HWP_LBR_TRAIT_SELECT)))
		return;
	if ((generation->traits & HWP_LBR_TRAIT_MISREPORTS_FORMAT) && format == LBR_LINEAR)
		format = LBR_FLAGS;
	set_kind(layout, HWPMU_LBR_LEGACY, hwp_lbr_legacy_msrs(generation, format));
	layout->depth = generation->depth;
	layout->format = format;
	layout->call_stack = generation->traits & HWP_LBR_TRAIT_CALL_STACK;
}

static void detect_arch(const struct hwpmu_lbr_ops *ops, struct hwpmu_lbr_layout *layout)
{
	struct hwpmu_cpuid leaf = read_leaf(ops, 0x1c);

	set_kind(layout, HWPMU_LBR_ARCH, hwp_lbr_arch_msrs);
	/* Linux sets the largest depth on offer. */
	layout->depth = 8 * fls(leaf.eax & LEAF_1C_EAX_DEPTHS);
	layout->call_stack = !(LEAF_1C_EBX_FILTERS_AND_CALL_STACK & ~leaf.ebx);
}

static void detect_amd(const struct hwpmu_lbr_ops *ops, struct hwpmu_lbr_layout *layout)
{
	struct hwpmu_cpuid leaf = read_leaf(ops, 0x80000022);

	if (!(LEAF_80000022_EAX_PERFMON_AND_LBR_V2 & ~leaf.eax)) {
		set_kind(layout, HWPMU_LBR_AMD_V2, hwp_lbr_amd_v2_msrs);
		layout->depth = FIELD_GET(LEAF_80000022_EBX_DEPTH, leaf.ebx);
	} else if (read_signature(ops).family == 0x19 &&
		   (read_leaf(ops, 0x80000008).ebx & LEAF_80000008_EBX_BRS)) {
		set_kind(layout, HWPMU_LBR_AMD_BRS, hwp_lbr_amd_brs_msrs);
		layout->depth = 16;
	}
}

int hwpmu_lbr_detect(const struct hwpmu_lbr_ops *ops, struct hwpmu_lbr_layout *layout)
{
	u32 vendor = ops->cpuid(0).ebx;
	u64 value;

	*layout = (struct hwpmu_lbr_layout){};
	if (vendor == VENDOR_AMD)
		detect_amd(ops, layout);
	else if (vendor == VENDOR_INTEL && (read_leaf(ops, 7).edx & LEAF_7_EDX_ARCH_LBR))
		detect_arch(ops, layout);
	else if (vendor == VENDOR_INTEL)
		detect_legacy(ops, layout);
	/* A hypervisor may show the host's CPUID and still withhold the registers. */
	return !layout->depth || ops->read_msr(layout->from_msr, &value) ? -ENODEV : 0;
}
