// SPDX-License-Identifier: GPL-2.0
/* CPUID: tells the machine by QEMU's answers, and makes room for the units' leaves. */
#include "model.h"

#include <linux/export.h>

#define INTEL_SIGNATURE 0x756e6547 /* "Genu" */
#define EXTENDED 0x80000000
#define LAST_AMD_LEAF 0x10
#define LAST_INTEL_LEAF 0x1c
#define LAST_AMD_EXTENDED_LEAF 0x80000022

struct model_machine model_machine;

static struct model_leaf emulated(u32 leaf, u32 subleaf)
{
	struct model_leaf answer;

	asm volatile("cpuid"
		     : "=a"(answer.eax), "=b"(answer.ebx), "=c"(answer.ecx), "=d"(answer.edx)
		     : "a"(leaf), "c"(subleaf));
	return answer;
}

static u32 zen_of(u32 family, u32 model)
{
	if (family == 0x1a)
		return model >= 0x50 && model < 0x60 ? 6 : 5;
	if (family == 0x19)
		return (model >= 0x10 && model < 0x20) || model >= 0x60 ? 4 : 3;
	return family == 0x17 ? 2 : 0;
}

static void identify(struct model_machine *machine)
{
	u32 signature = emulated(1, 0).eax;

	machine->family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
	machine->model = (signature >> 4 & 0xf) | (signature >> 12 & 0xf0);
	machine->stepping = signature & 0xf;
	machine->zen = zen_of(machine->family, machine->model);
	machine->vendor = emulated(0, 0).ebx == INTEL_SIGNATURE ? MODEL_INTEL : MODEL_AMD;
}

bool model_cpuid(u32 *eax, u32 *ebx, u32 *ecx, u32 *edx)
{
	u32 leaf = *eax, subleaf = *ecx;
	struct model_leaf answer = {};

	if (!model_machine.vendor)
		identify(&model_machine);
	/* Past its last leaf, QEMU repeats that one. */
	if (leaf <= emulated(leaf & EXTENDED, 0).eax)
		answer = emulated(leaf, subleaf);
	if (leaf == 0)
		answer.eax = model_machine.vendor == MODEL_AMD ? LAST_AMD_LEAF : LAST_INTEL_LEAF;
	if (leaf == EXTENDED && model_machine.vendor == MODEL_AMD)
		answer.eax = LAST_AMD_EXTENDED_LEAF;
	for_each_model_unit(unit, cpuid)
		unit->cpuid(leaf, subleaf, &answer);
	*eax = answer.eax;
	*ebx = answer.ebx;
	*ecx = answer.ecx;
	*edx = answer.edx;
	return true;
}
EXPORT_SYMBOL_GPL(model_cpuid);
