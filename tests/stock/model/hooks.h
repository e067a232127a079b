/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Where the kernel asks the model. It becomes <asm/hwpmu_hooks.h>, so a change here rebuilds the
 * whole kernel. Each returns true if the model served the access. Only code that is compiled with
 * HWPMU_HOOKS asks; modules may be.
 */
#ifndef HWPMU_MODEL_HOOKS_H
#define HWPMU_MODEL_HOOKS_H
#ifndef __ASSEMBLY__

#include <linux/types.h>

struct pt_regs;

bool model_read_msr(u32 msr, u64 *value);
bool model_write_msr(u32 msr, u64 value);
bool model_rdpmc(u32 counter, u64 *value);
bool model_cpuid(u32 *eax, u32 *ebx, u32 *ecx, u32 *edx);
bool model_opcode(struct pt_regs *regs);
struct pt_regs *model_nmi_regs(struct pt_regs *regs);

#ifdef HWPMU_HOOKS
#define hook_read_msr model_read_msr
#define hook_write_msr model_write_msr
#define hook_rdpmc model_rdpmc
#define hook_cpuid model_cpuid
#define hook_opcode model_opcode
#define hook_nmi_regs model_nmi_regs
#else
#define hook_read_msr(...) false
#define hook_write_msr(...) false
#define hook_rdpmc(...) false
#define hook_cpuid(...) false
#endif

#endif
#endif
