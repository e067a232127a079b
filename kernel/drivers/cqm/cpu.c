// SPDX-License-Identifier: MIT OR GPL-2.0
/* CQM: tags CPUs with RMIDs, reads the counters, and keeps one reader in each cache domain. */
#include <linux/bitfield.h>
#include <linux/cpuhotplug.h>
#include <linux/smp.h>

#include "private.h"

/* Each read takes microseconds, and interrupts are off. */
#define RMIDS_PER_CALL 32U

struct scan {
	struct cqm *cqm;
	unsigned int domain;
	u32 first;
	u32 end;
};

/*
 * Conflicting groups never hold RMIDs together, but a task can enter another's target between two
 * ticks. The group that loses the CPU then stops passing for exact.
 */
static u32 choose_rmid(struct cqm_cpu *cpu)
{
	struct cqm_client *client;
	u32 chosen = HWP_RMID_NONE;

	list_for_each_entry(client, &cpu->running, running) {
		/* Pairs with the release in join_group(). */
		struct cqm_group *group = smp_load_acquire(&client->group);
		u32 rmid = group ? READ_ONCE(group->slot.rmid) : HWP_RMID_NONE;

		if (!chosen)
			chosen = rmid;
		else if (rmid && rmid != chosen)
			WRITE_ONCE(group->missed_lines, true);
	}
	return chosen;
}

/* Call with interrupts off. */
void cqm_retag_this_cpu(void *data)
{
	struct cqm *cqm = data;
	struct cqm_cpu *cpu = this_cpu_ptr(cqm->cpus);
	bool yielding = cqm->ops->resctrl_mounted();
	u32 rmid = yielding ? HWP_RMID_NONE : choose_rmid(cpu);
	u64 assoc;

	if (yielding)
		atomic_set(&cqm->yielded, 1);
	if (rmid == cpu->rmid)
		return;
	assoc = cqm->ops->read(CQM_MSR_ASSOC);
	/* resctrl believes that the register holds what it last wrote: undo only our own tag. */
	if (!yielding || FIELD_GET(CQM_ASSOC_RMID, assoc) == cpu->rmid)
		cqm->ops->write(CQM_MSR_ASSOC, (assoc & CQM_ASSOC_CLOSID) | rmid);
	cpu->rmid = rmid;
}

static u64 *count_of(const struct cqm *cqm, unsigned int domain, u32 rmid)
{
	return &cqm->counts[domain * cqm->geometry.rmids + rmid];
}

static bool is_wanted(const struct cqm *cqm, u32 rmid)
{
	return rmid != HWP_RMID_NONE &&
	       (cqm->rmids[rmid].state != HWP_RMID_FREE || list_empty(&cqm->groups));
}

static bool any_wanted(const struct scan *scan)
{
	u32 rmid;

	for (rmid = scan->first; rmid < scan->end; rmid++) {
		if (is_wanted(scan->cqm, rmid))
			return true;
	}
	return false;
}

static u64 read_occupancy(const struct cqm *cqm, u32 rmid)
{
	u64 value;

	if (cqm->ops->resctrl_mounted())
		return CQM_NO_COUNT;
	cqm->ops->write(CQM_MSR_EVTSEL, FIELD_PREP(CQM_EVTSEL_RMID, rmid) | CQM_EVTSEL_OCCUPANCY);
	value = cqm->ops->read(CQM_MSR_CTR);
	return value & (CQM_CTR_ERROR | CQM_CTR_UNAVAILABLE) ? CQM_NO_COUNT : value;
}

static void scan_this_domain(void *data)
{
	const struct scan *scan = data;
	u32 rmid;

	for (rmid = scan->first; rmid < scan->end; rmid++) {
		if (is_wanted(scan->cqm, rmid))
			*count_of(scan->cqm, scan->domain, rmid) = read_occupancy(scan->cqm, rmid);
	}
}

/* Reads a range of RMIDs in every domain; the free ones only while there are no groups. */
void cqm_scan(struct cqm *cqm, u32 first_rmid, u32 count)
{
	struct scan scan = { .cqm = cqm };
	u32 end = first_rmid + count;

	for (scan.first = first_rmid; scan.first < end; scan.first = scan.end) {
		scan.end = min(scan.first + RMIDS_PER_CALL, end);
		if (!any_wanted(&scan))
			continue;
		for (scan.domain = 0; scan.domain < cqm->domain_count; scan.domain++) {
			int reader = cqm->domains[scan.domain].reader;

			if (reader >= 0)
				smp_call_function_single(reader, scan_this_domain, &scan, true);
		}
	}
}

u64 cqm_count(const struct cqm *cqm, unsigned int domain, u32 rmid)
{
	return cqm->domains[domain].reader < 0 ? CQM_NO_COUNT : *count_of(cqm, domain, rmid);
}

/* An offline domain has no say: its CPUs flushed the cache as they went down. */
u64 cqm_residue(void *data, u32 rmid)
{
	const struct cqm *cqm = data;
	unsigned int domain;
	u64 most = 0;

	for (domain = 0; domain < cqm->domain_count; domain++) {
		if (cqm->domains[domain].reader >= 0)
			most = max(most, *count_of(cqm, domain, rmid));
	}
	return most;
}

static int find_or_add_domain(struct cqm *cqm, u32 id)
{
	unsigned int domain;

	for (domain = 0; domain < cqm->domain_count; domain++) {
		if (cqm->domains[domain].id == id)
			return domain;
	}
	if (domain == cqm->domain_limit)
		return -E2BIG;
	cqm->domains[domain] = (struct cqm_domain){ .id = id, .reader = -1 };
	cqm->domain_count++;
	return domain;
}

static int cpu_arrives(unsigned int cpu)
{
	struct cqm *cqm = hwpmu_cqm;
	int domain;

	mutex_lock(&cqm->lock);
	domain = find_or_add_domain(cqm, cqm->ops->cache_id());
	if (domain >= 0) {
		per_cpu_ptr(cqm->cpus, cpu)->domain = domain;
		if (cqm->domains[domain].reader < 0)
			cqm->domains[domain].reader = cpu;
	}
	mutex_unlock(&cqm->lock);
	return min(domain, 0);
}

/* If the CPU fails to go down after this, the kernel calls cpu_arrives() again. */
static int cpu_leaves(unsigned int cpu)
{
	struct cqm *cqm = hwpmu_cqm;
	struct cqm_cpu *leaving = per_cpu_ptr(cqm->cpus, cpu);
	unsigned int other;
	int domain;

	mutex_lock(&cqm->lock);
	domain = leaving->domain;
	leaving->domain = -1;
	if (cqm->domains[domain].reader == cpu) {
		cqm->domains[domain].reader = -1;
		for_each_online_cpu(other) {
			if (per_cpu_ptr(cqm->cpus, other)->domain == domain) {
				cqm->domains[domain].reader = other;
				break;
			}
		}
	}
	mutex_unlock(&cqm->lock);
	return 0;
}

int cqm_cpus_init(struct cqm *cqm)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		INIT_LIST_HEAD(&per_cpu_ptr(cqm->cpus, cpu)->running);
		per_cpu_ptr(cqm->cpus, cpu)->domain = -1;
	}
	cqm->hotplug_state =
		cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "hwpmu/cqm:online", cpu_arrives, cpu_leaves);
	return min(cqm->hotplug_state, 0);
}

void cqm_cpus_exit(struct cqm *cqm)
{
	cpuhp_remove_state_nocalls(cqm->hotplug_state);
}
