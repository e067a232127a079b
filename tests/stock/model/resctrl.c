// SPDX-License-Identifier: GPL-2.0
/* L3 monitoring and allocation. Each package is a domain. */
#include "model.h"

#include <linux/topology.h>

#define INTEL_RMIDS 16
#define AMD_RMIDS 128
#define AMD_POOL 64
#define ASSIGNABLE 32
#define CLOSIDS 8
#define WAYS 16
#define LINE_BYTES 64

#define MSR_EVENT_SELECT 0xc8d
#define MSR_COUNTER 0xc8e
#define MSR_ASSOCIATION 0xc8f
#define MSR_ASSIGNMENT 0xc00003fd
#define MSR_EXTENSIONS 0xc00003ff
#define SELECT_ASSIGNED BIT_ULL(31)
#define ASSIGN_REMOTE_READS BIT_ULL(1)
#define COUNTER_UNAVAILABLE BIT_ULL(62)
#define COUNTER_ERROR BIT_ULL(63)

enum {
	OCCUPANCY = 1,
	TOTAL_TRAFFIC,
	LOCAL_TRAFFIC,
};

/* What each tick in user space loads. Each tick also evicts 1/decay of all lines; none for 0. */
MODEL_KNOB(lines, 256);
MODEL_KNOB(decay, 256);
/* Masks of RMIDs, modulo 64; narrow them to a domain with cpu=. */
MODEL_KNOB(unavailable_rmids, 0);
MODEL_KNOB(failing_rmids, 0);

static struct monitor {
	u64 select, association, extensions;
} cpus[NR_CPUS];

/* Half of all traffic is local. */
struct usage {
	u64 lines, traffic;
	/* On AMD: when it drew its counter from the pool, or 0; and its traffic before that. */
	u64 draw, uncounted;
};

static struct domain {
	struct usage rmids[AMD_RMIDS];
	unsigned int rmids_used;
	u64 draws;
	struct assignment {
		u32 rmid, event;
		u64 uncounted;
	} assigned[ASSIGNABLE];
} domains[NR_CPUS];

static bool is_amd(void)
{
	return model_machine.vendor == MODEL_AMD;
}

static bool can_assign(void)
{
	return model_machine.zen >= 5;
}

static u32 rmid_count(void)
{
	return is_amd() ? AMD_RMIDS : INTEL_RMIDS;
}

static struct domain *this_domain(void)
{
	return &domains[topology_physical_package_id(raw_smp_processor_id()) % NR_CPUS];
}

static void resctrl_cpuid(u32 leaf, u32 subleaf, struct model_leaf *answer)
{
	if (leaf == 7 && subleaf == 0)
		answer->ebx |= BIT(12) | (is_amd() ? BIT(15) : 0);
	if (leaf == 0xf && subleaf == 0)
		*answer = (struct model_leaf){ .ebx = rmid_count() - 1, .edx = BIT(1) };
	if (leaf == 0xf && subleaf == 1)
		*answer =
			(struct model_leaf){ .ebx = LINE_BYTES, .ecx = rmid_count() - 1, .edx = 7 };
	if (leaf == 0x10 && subleaf == 0)
		*answer = (struct model_leaf){ .ebx = BIT(1) };
	if (leaf == 0x10 && subleaf == 1)
		*answer = (struct model_leaf){ .eax = WAYS - 1, .edx = CLOSIDS - 1 };
	if (leaf != 0x80000020 || !can_assign())
		return;
	if (subleaf == 0)
		*answer = (struct model_leaf){ .ebx = BIT(5) };
	if (subleaf == 3)
		*answer = (struct model_leaf){ .ecx = GENMASK(6, 0) };
	if (subleaf == 5)
		*answer = (struct model_leaf){ .ebx = ASSIGNABLE - 1 };
}

/* If the pool is empty, the RMID that has had its counter longest loses it. */
static void draw_counter(struct domain *domain, struct usage *taker)
{
	struct usage *oldest = NULL;
	unsigned int holders = 0;

	for (struct usage *each = domain->rmids; each < domain->rmids + AMD_RMIDS; each++) {
		if (!each->draw)
			continue;
		holders++;
		/* RMID 0 is in use all the time. */
		if (each != domain->rmids && (!oldest || each->draw < oldest->draw))
			oldest = each;
	}
	if (holders == AMD_POOL)
		oldest->draw = 0;
	taker->draw = ++domain->draws;
	taker->uncounted = taker->traffic;
}

static void load(u64 lines)
{
	u32 rmid = (u32)model_here(cpus)->association % rmid_count();
	struct domain *domain = this_domain();
	struct usage *running = &domain->rmids[rmid];

	if (is_amd() && !running->draw)
		draw_counter(domain, running);
	running->lines += lines;
	running->traffic += lines;
	domain->rmids_used = max(domain->rmids_used, rmid + 1);
}

/* The writer loads so many lines, on its CPU and under whichever RMID the kernel gave it. */
static int load_now(u64 lines)
{
	unsigned long flags;

	local_irq_save(flags);
	load(lines);
	local_irq_restore(flags);
	return 0;
}
MODEL_COMMAND(load_lines, load_now);

static u64 traffic_of(u64 lines, u32 event)
{
	return event == LOCAL_TRAFFIC ? lines / 2 : lines;
}

static u64 read_assigned(u32 counter)
{
	const struct domain *domain = this_domain();
	const struct assignment *assignment = &domain->assigned[counter % ASSIGNABLE];

	if (counter >= ASSIGNABLE || !assignment->event)
		return COUNTER_ERROR;
	return traffic_of(domain->rmids[assignment->rmid].traffic - assignment->uncounted,
			  assignment->event);
}

static void assign(u64 setting)
{
	struct domain *domain = this_domain();
	u32 rmid = (setting >> 32 & 0xfff) % AMD_RMIDS;

	domain->assigned[(setting >> 48) % ASSIGNABLE] =
		(struct assignment){ rmid,
				     setting & ASSIGN_REMOTE_READS ? TOTAL_TRAFFIC : LOCAL_TRAFFIC,
				     domain->rmids[rmid].traffic };
}

static u64 read_counter(u64 select)
{
	u32 rmid = select >> 32, event = select & 0xff;
	const struct usage *usage;

	if (select & SELECT_ASSIGNED)
		return read_assigned(rmid);
	if (rmid >= rmid_count() || event < OCCUPANCY || event > LOCAL_TRAFFIC ||
	    (model_get(&model_failing_rmids, NULL) & BIT_ULL(rmid % 64)))
		return COUNTER_ERROR;
	if (model_get(&model_unavailable_rmids, NULL) & BIT_ULL(rmid % 64))
		return COUNTER_UNAVAILABLE;
	usage = &this_domain()->rmids[rmid];
	if (event == OCCUPANCY)
		return usage->lines;
	if (is_amd() && !usage->draw)
		return COUNTER_UNAVAILABLE;
	return traffic_of(usage->traffic - usage->uncounted, event);
}

static bool resctrl_msr(u32 msr, u64 *value, bool write)
{
	switch (msr) {
	case MSR_EVENT_SELECT:
		return model_access(&model_here(cpus)->select, value, write);
	case MSR_ASSOCIATION:
		return model_access(&model_here(cpus)->association, value, write);
	case MSR_EXTENSIONS:
		return can_assign() && model_access(&model_here(cpus)->extensions, value, write);
	case MSR_ASSIGNMENT:
		if (write && can_assign())
			assign(*value);
		return write && can_assign();
	case MSR_COUNTER:
		*value = read_counter(model_here(cpus)->select);
		return true;
	}
	return false;
}

static bool resctrl_tick(struct pt_regs *regs)
{
	struct domain *domain = this_domain();
	u64 decay = model_get(&model_decay, NULL);

	for (unsigned int i = 0; decay && i < domain->rmids_used; i++)
		domain->rmids[i].lines -= DIV_ROUND_UP(domain->rmids[i].lines, decay);
	load(user_mode(regs) ? model_get(&model_lines, regs) : 0);
	return false;
}

/* Empties every cache, and takes back the counters of all but RMID 0. */
static int flush(u64 unused)
{
	for (struct domain *domain = domains; domain < domains + nr_cpu_ids; domain++) {
		for (unsigned int rmid = 0; rmid < AMD_RMIDS; rmid++) {
			domain->rmids[rmid].lines = 0;
			if (rmid)
				domain->rmids[rmid].draw = 0;
		}
	}
	return 0;
}
MODEL_COMMAND(flush_caches, flush);

const struct model_unit resctrl_unit = {
	.vendors = MODEL_AMD | MODEL_INTEL,
	.cpuid = resctrl_cpuid,
	.msr = resctrl_msr,
	.tick = resctrl_tick,
};
