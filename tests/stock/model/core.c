// SPDX-License-Identifier: GPL-2.0
/* Hands the kernel's accesses to the units, and lets them interrupt the work. */
#include "model.h"

#include <linux/cpuhotplug.h>
#include <linux/export.h>
#include <linux/hrtimer.h>
#include <linux/uaccess.h>
#include <asm/apic.h>
#include <asm/irq_regs.h>
#include <asm/nmi.h>

#define RDPMC_OPCODE 0x330f
#define NMI_WAIT_ROUNDS 100000

/* Well above the sampling rate, or frequency mode sinks to the least period. */
MODEL_KNOB(tick_us, 250);
MODEL_TALLY(nmis);
MODEL_TALLY(user_rdpmcs);

static struct model_cpu {
	struct hrtimer timer;
	struct pt_regs interrupted;
	bool raised;
	unsigned int ticks;
} cpus[NR_CPUS];

bool model_read_msr(u32 msr, u64 *value)
{
	for_each_model_unit(unit, msr)
		if (unit->msr(msr, value, false))
			return true;
	return false;
}
EXPORT_SYMBOL_GPL(model_read_msr);

bool model_write_msr(u32 msr, u64 value)
{
	/* Per-CPU data may be out of reach just now. */
	if (msr == MSR_GS_BASE)
		return false;
	for_each_model_unit(unit, msr)
		if (unit->msr(msr, &value, true))
			return true;
	return false;
}
EXPORT_SYMBOL_GPL(model_write_msr);

bool model_rdpmc(u32 counter, u64 *value)
{
	for_each_model_unit(unit, rdpmc)
		if ((unit->rdpmc)(counter, value)) /* older kernels have a macro of that name */
			return true;
	return false;
}
EXPORT_SYMBOL_GPL(model_rdpmc);

/* The emulator raises #UD for an rdpmc that is allowed, and #GP, as hardware does, otherwise. */
bool model_opcode(struct pt_regs *regs)
{
	u16 opcode;
	u64 value;

	if (!user_mode(regs) ||
	    copy_from_user_nofault(&opcode, (void __user *)regs->ip, sizeof(opcode)) ||
	    opcode != RDPMC_OPCODE || !model_rdpmc(regs->cx, &value))
		return false;
	regs->ax = lower_32_bits(value);
	regs->dx = upper_32_bits(value);
	regs->ip += sizeof(opcode);
	model_user_rdpmcs.value++;
	return true;
}

/* The NMI arrives in raise_nmi(). Its handlers must see the code that the timer interrupted. */
struct pt_regs *model_nmi_regs(struct pt_regs *regs)
{
	struct model_cpu *cpu = model_here(cpus);

	return xchg(&cpu->raised, false) ? &cpu->interrupted : regs;
}

static void raise_nmi(struct model_cpu *cpu, const struct pt_regs *regs)
{
	cpu->interrupted = *regs;
	WRITE_ONCE(cpu->raised, true);
	model_nmis.value++;
	/* Every NMI comes from this address, and the kernel would take them for back-to-back. */
	local_touch_nmi();
	apic->send_IPI(smp_processor_id(), NMI_VECTOR);
	for (int i = 0; i < NMI_WAIT_ROUNDS && READ_ONCE(cpu->raised); i++)
		barrier();
}

static ktime_t tick_length(void)
{
	return max(model_get(&model_tick_us, NULL), 50ULL) * NSEC_PER_USEC;
}

/* QEMU runs the CPUs in turn, and a busy one would keep its turn for 100 ms. A pause ends it. */
static void let_other_cpus_run(struct model_cpu *cpu)
{
	if (cpu->ticks++ % 2)
		cpu_relax();
}

static enum hrtimer_restart tick(struct hrtimer *timer)
{
	struct pt_regs *regs = get_irq_regs();
	bool due = false;

	if (regs) {
		model_retire(regs);
		for_each_model_unit(unit, tick)
			due |= unit->tick(regs);
	}
	if (due)
		raise_nmi(model_here(cpus), regs);
	let_other_cpus_run(model_here(cpus));
	hrtimer_forward_now(timer, tick_length());
	return HRTIMER_RESTART;
}

static int start_ticking(unsigned int cpu)
{
	struct hrtimer *timer = &cpus[cpu].timer;

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 13, 0)
	hrtimer_init(timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
	timer->function = tick;
#else
	hrtimer_setup(timer, tick, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
#endif
	hrtimer_start(timer, tick_length(), HRTIMER_MODE_REL_PINNED_HARD);
	return 0;
}

static int stop_ticking(unsigned int cpu)
{
	hrtimer_cancel(&cpus[cpu].timer);
	return 0;
}

static int __init start_model(void)
{
	int state = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "model", start_ticking, stop_ticking);

	return min(state, 0);
}
late_initcall(start_model);
