// SPDX-License-Identifier: MIT OR GPL-2.0
/* Finds the LBR stack's layout. It only reads, so it is safe beside the kernel's own driver. */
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

struct generation {
	u8 models[14]; /* of family 6; ends with 0 */
	u8 depth;
	bool low_registers;
	bool select;
	bool call_stack;
	bool misreports_format;
};

static const struct generation generations[] = {
	/* Core 2 */
	{ { 0x0f, 0x16, 0x17, 0x1d }, 4, .low_registers = true },
	/* Bonnell, Saltwell */
	{ { MODEL_BONNELL, 0x26, 0x27, 0x35, 0x36 }, 8, .low_registers = true },
	/* Silvermont, Airmont */
	{ { 0x37, 0x4a, 0x4c, 0x4d, 0x5a, 0x75 }, 8, .low_registers = true, .select = true },
	/* Xeon Phi */
	{ { 0x57, 0x85 }, 8, .select = true, .misreports_format = true },
	/* Nehalem to Ivy Bridge */
	{ { 0x1a, 0x1e, 0x2e, 0x25, 0x2c, 0x2f, 0x2a, 0x2d, 0x3a, 0x3e }, 16, .select = true },
	/* Haswell, Broadwell */
	{ { 0x3c, 0x3f, 0x45, 0x46, 0x3d, 0x47, 0x4f, 0x56 },
	  16,
	  .select = true,
	  .call_stack = true },
	/* Skylake to Comet Lake, then Ice, Tiger and Rocket Lake */
	{ { 0x4e, 0x5e, 0x55, 0x8e, 0x9e, 0xa5, 0xa6 }, 32, .select = true, .call_stack = true },
	{ { 0x6a, 0x6c, 0x7d, 0x7e, 0x8c, 0x8d, 0xa7 }, 32, .select = true, .call_stack = true },
	/* Goldmont to Tremont */
	{ { 0x5c, 0x5f, 0x7a, 0x86, 0x96, 0x9c }, 32, .select = true, .call_stack = true },
};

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

static const struct generation *find_generation(struct signature cpu)
{
	int i;

	/* On early Bonnell the LBR does not freeze at an interrupt, and Linux leaves it alone. */
	if (cpu.family != 6 || !cpu.model || (cpu.model == MODEL_BONNELL && cpu.stepping < 10))
		return NULL;
	for (i = 0; i < ARRAY_SIZE(generations); i++) {
		if (memchr(generations[i].models, cpu.model, sizeof(generations[i].models)))
			return &generations[i];
	}
	return NULL;
}

static void detect_legacy(const struct hwpmu_lbr_ops *ops, struct hwpmu_lbr_layout *layout)
{
	const struct generation *generation = find_generation(read_signature(ops));
	u64 capabilities;
	u32 format;

	if (!generation || !(read_leaf(ops, 1).ecx & LEAF_1_ECX_CAPABILITIES_MSR) ||
	    ops->read_msr(LBR_MSR_CAPABILITIES, &capabilities))
		return;
	format = FIELD_GET(LBR_CAPABILITIES_FORMAT, capabilities);
	/* Later CPUs never had format 0: from them it is a hypervisor's way of saying "none". */
	if (format > LBR_INFO || (format == LBR_32_BIT && generation->select))
		return;
	if (generation->misreports_format && format == LBR_LINEAR)
		format = LBR_FLAGS;
	*layout = (struct hwpmu_lbr_layout){
		.kind = HWPMU_LBR_LEGACY,
		.depth = generation->depth,
		.format = format,
		.from_msr = generation->low_registers ? 0x40 : 0x680,
		.to_msr = generation->low_registers ? 0x60 : 0x6c0,
		.info_msr = format == LBR_INFO_TSX || format == LBR_INFO ? 0xdc0 : 0,
		.tos_msr = 0x1c9,
		.select_msr = generation->select ? 0x1c8 : 0,
		.msr_stride = 1,
		.call_stack = generation->call_stack,
	};
}

static void detect_arch(const struct hwpmu_lbr_ops *ops, struct hwpmu_lbr_layout *layout)
{
	struct hwpmu_cpuid leaf = read_leaf(ops, 0x1c);

	*layout = (struct hwpmu_lbr_layout){
		.kind = HWPMU_LBR_ARCH,
		/* Linux sets the largest depth on offer. */
		.depth = 8 * fls(leaf.eax & LEAF_1C_EAX_DEPTHS),
		.from_msr = 0x1500,
		.to_msr = 0x1600,
		.info_msr = 0x1200,
		.select_msr = 0x14ce,
		.msr_stride = 1,
		.call_stack = !(LEAF_1C_EBX_FILTERS_AND_CALL_STACK & ~leaf.ebx),
	};
}

static void detect_amd(const struct hwpmu_lbr_ops *ops, struct hwpmu_lbr_layout *layout)
{
	struct hwpmu_cpuid leaf = read_leaf(ops, 0x80000022);

	layout->from_msr = 0xc0010300;
	layout->to_msr = 0xc0010301;
	layout->msr_stride = 2;
	if (!(LEAF_80000022_EAX_PERFMON_AND_LBR_V2 & ~leaf.eax)) {
		layout->kind = HWPMU_LBR_AMD_V2;
		layout->depth = FIELD_GET(LEAF_80000022_EBX_DEPTH, leaf.ebx);
		layout->select_msr = 0xc000010e;
	} else if (read_signature(ops).family == 0x19 &&
		   (read_leaf(ops, 0x80000008).ebx & LEAF_80000008_EBX_BRS)) {
		layout->kind = HWPMU_LBR_AMD_BRS;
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
