// SPDX-License-Identifier: MIT OR GPL-2.0
#include <linux/delay.h>
#include <linux/smp.h>
#include <asm/apic.h>
#include <asm/nmi.h>

#include "ibs_nmi.h"
#include "sim.h"

#define NMI_NAME "hwpmu_sim"
#define LONGEST_WAIT_US 10000

static DEFINE_PER_CPU(bool, arrived);
static DEFINE_PER_CPU(bool, foreign);
static atomic_long_t unknown, foreign_unclaimed;

static int note_arrival(unsigned int type, struct pt_regs *regs)
{
	this_cpu_write(arrived, true);
	return NMI_DONE;
}

static int note_unknown(unsigned int type, struct pt_regs *regs)
{
	bool expected = this_cpu_xchg(foreign, false);

	atomic_long_inc(expected ? &foreign_unclaimed : &unknown);
	return expected ? NMI_HANDLED : NMI_DONE;
}

/*
 * The kernel swallows an unclaimed NMI that arrives at the same address as one with several
 * samples. Here each sample has an NMI of its own, so every unclaimed one reaches note_unknown().
 */
void hwpmu_sim_nmi_raise(void)
{
	const struct cpumask *self = cpumask_of(smp_processor_id());
	int waited;

	this_cpu_write(arrived, false);
#ifdef HWPMU_HAVE_SEND_IPI_CALL
	__apic_send_IPI_mask(self, NMI_VECTOR);
#else
	apic->send_IPI_mask(self, NMI_VECTOR);
#endif
	for (waited = 0; !this_cpu_read(arrived) && waited < LONGEST_WAIT_US; waited++)
		udelay(1);
}

void hwpmu_sim_nmi_raise_foreign(void)
{
	this_cpu_write(foreign, true);
	hwpmu_sim_nmi_raise();
	this_cpu_write(foreign, false);
}

long hwpmu_sim_nmi_unknown(void)
{
	return atomic_long_read(&unknown);
}

long hwpmu_sim_nmi_foreign_unclaimed(void)
{
	return atomic_long_read(&foreign_unclaimed);
}

int hwpmu_sim_nmi_init(void)
{
	int ret = register_nmi_handler(NMI_LOCAL, note_arrival, 0, NMI_NAME);

	if (ret)
		return ret;
	ret = register_nmi_handler(NMI_UNKNOWN, note_unknown, NMI_FLAG_FIRST, NMI_NAME);
	if (ret)
		unregister_nmi_handler(NMI_LOCAL, NMI_NAME);
	return ret;
}

void hwpmu_sim_nmi_exit(void)
{
	unregister_nmi_handler(NMI_UNKNOWN, NMI_NAME);
	unregister_nmi_handler(NMI_LOCAL, NMI_NAME);
}
