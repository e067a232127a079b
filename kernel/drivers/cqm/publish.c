// SPDX-License-Identifier: MIT OR GPL-2.0
/* CQM: turns a group's counts and its place in the rotation into what its events read. */
#include <linux/math64.h>

#include "private.h"

struct summary {
	enum hwp_cqm_state state; /* from the rotation alone */
	enum hwp_cqm_state sum_state;
	u64 sum;
	u64 age_ms;
	u64 coverage;
	int first_reader;
	DECLARE_BITMAP(lacks_cpus, CQM_MAX_DOMAINS);
};

/* Keeps the last scan's counts, which become the stale ones if the group is evicted. */
void cqm_collect(struct cqm *cqm, struct cqm_group *group, u64 now)
{
	unsigned int domain;

	/* If resctrl was mounted during the scan, it has holes, and the scan before it stands. */
	if (!group->slot.rmid || cqm->ops->resctrl_mounted())
		return;
	for (domain = 0; domain < cqm->domain_count; domain++)
		group->counts[domain] = cqm_count(cqm, domain, group->slot.rmid);
	group->warm = hwp_turn_trust(&cqm->pool.turns, &group->slot.turn, now) != HWP_TURN_WARMING;
}

static enum hwp_cqm_state rotation_state(struct cqm *cqm, const struct cqm_group *group, u64 now)
{
	switch (hwp_turn_trust(&cqm->pool.turns, &group->slot.turn, now)) {
	case HWP_TURN_WARMING:
		return HWP_CQM_WARMING;
	case HWP_TURN_FRESH:
		return READ_ONCE(group->missed_lines) ? HWP_CQM_ESTIMATED : HWP_CQM_FRESH;
	case HWP_TURN_ESTIMATED:
		return HWP_CQM_ESTIMATED;
	case HWP_TURN_STALE:
		return group->warm ? HWP_CQM_STALE : HWP_CQM_UNMEASURED;
	default:
		return HWP_CQM_UNMEASURED;
	}
}

/* A CPU tags its loads only if it has an event, and hot-plug removes a CPU's events for good. */
static void find_missing_cpus(struct cqm *cqm, struct cqm_group *group, struct summary *summary)
{
	struct cqm_client *client;
	unsigned int cpu;

	cpumask_clear(&cqm->covered);
	list_for_each_entry(client, &group->clients, node) {
		if (client->event->cpu < 0)
			return;
		if (client->event->hw.target ||
		    (READ_ONCE(client->event->attach_state) & PERF_ATTACH_CONTEXT))
			cpumask_set_cpu(client->event->cpu, &cqm->covered);
	}
	for_each_possible_cpu(cpu) {
		int domain = per_cpu_ptr(cqm->cpus, cpu)->domain;

		if (domain >= 0 && !cpumask_test_cpu(cpu, &cqm->covered))
			__set_bit(domain, summary->lacks_cpus);
	}
	if (bitmap_empty(summary->lacks_cpus, CQM_MAX_DOMAINS))
		group->had_all_cpus = true;
	else if (group->had_all_cpus)
		WRITE_ONCE(group->missed_lines, true);
}

static u64 domain_bytes(const struct cqm *cqm, const struct cqm_group *group,
			const struct summary *summary, unsigned int domain)
{
	if (summary->state == HWP_CQM_UNMEASURED || group->counts[domain] == CQM_NO_COUNT)
		return 0;
	return group->counts[domain] * cqm->geometry.unit;
}

static enum hwp_cqm_state domain_state(const struct cqm_group *group, const struct summary *summary,
				       unsigned int domain)
{
	if (summary->state == HWP_CQM_UNMEASURED)
		return HWP_CQM_UNMEASURED;
	if (group->counts[domain] == CQM_NO_COUNT)
		return HWP_CQM_UNAVAILABLE;
	if (summary->state != HWP_CQM_STALE && test_bit(domain, summary->lacks_cpus))
		return HWP_CQM_PARTIAL;
	return summary->state;
}

static void add_up(const struct cqm *cqm, const struct cqm_group *group, struct summary *summary)
{
	bool any_read = false;
	unsigned int domain;

	summary->sum_state = summary->state;
	summary->first_reader = -1;
	for (domain = 0; domain < cqm->domain_count; domain++) {
		enum hwp_cqm_state state = domain_state(group, summary, domain);

		if (cqm->domains[domain].reader < 0)
			continue;
		if (summary->first_reader < 0)
			summary->first_reader = cqm->domains[domain].reader;
		summary->sum += domain_bytes(cqm, group, summary, domain);
		if (state != summary->state)
			summary->sum_state = HWP_CQM_PARTIAL;
		if (state != HWP_CQM_UNAVAILABLE)
			any_read = true;
	}
	if (!any_read)
		summary->sum_state = HWP_CQM_UNAVAILABLE;
}

static void summarise(struct cqm *cqm, struct cqm_group *group, u64 now, struct summary *summary)
{
	const struct hwp_turn *turn = &group->slot.turn;
	u64 life = now - turn->joined;

	find_missing_cpus(cqm, group, summary);
	summary->state = rotation_state(cqm, group, now);
	if (life)
		summary->coverage =
			div64_u64(hwp_turn_time_held(turn, now) * HWP_CQM_FULL_COVERAGE, life);
	else if (turn->holding)
		summary->coverage = HWP_CQM_FULL_COVERAGE;
	if (!turn->holding)
		summary->age_ms = now - turn->since;
	add_up(cqm, group, summary);
}

static u64 pack_reading(const struct cqm *cqm, const struct cqm_group *group,
			const struct summary *summary, u32 id)
{
	u64 state = HWP_CQM_UNAVAILABLE;
	u64 bytes = 0;
	unsigned int domain;
	u64 detail = 0;

	for (domain = 0; domain < cqm->domain_count; domain++) {
		if (cqm->domains[domain].id == id) {
			state = domain_state(group, summary, domain);
			bytes = domain_bytes(cqm, group, summary, domain);
		}
	}
	if (bytes > HWP_CQM_READING_BYTES) {
		state = HWP_CQM_UNAVAILABLE;
		bytes = 0;
	}
	if (state == HWP_CQM_STALE)
		detail = summary->age_ms;
	else if (state != HWP_CQM_UNMEASURED)
		detail = summary->coverage;
	return bytes | state << HWP_CQM_READING_STATE_SHIFT |
	       min_t(u64, detail, HWP_CQM_READING_DETAIL_MAX) << HWP_CQM_READING_DETAIL_SHIFT;
}

static u64 cpu_occupancy(const struct cqm *cqm, const struct cqm_group *group,
			 const struct summary *summary, int cpu)
{
	int domain = per_cpu_ptr(cqm->cpus, cpu)->domain;

	if (domain < 0 || cqm->domains[domain].reader != cpu)
		return 0;
	return domain_bytes(cqm, group, summary, domain);
}

/* Readers add up the events of all CPUs, so each figure appears on one CPU, and 0 on the rest. */
static u64 event_value(const struct cqm *cqm, const struct cqm_group *group,
		       const struct summary *summary, const struct perf_event *event)
{
	bool speaks = event->cpu < 0 || event->cpu == summary->first_reader;

	switch (event->attr.config & HWP_CQM_CONFIG_EVENT) {
	case HWP_CQM_EVENT_STATE:
		return speaks ? summary->sum_state : 0;
	case HWP_CQM_EVENT_AGE:
		return speaks ? summary->age_ms : 0;
	case HWP_CQM_EVENT_COVERAGE:
		return speaks ? summary->coverage : 0;
	case HWP_CQM_EVENT_READING:
		return pack_reading(cqm, group, summary,
				    event->attr.config >> HWP_CQM_CONFIG_DOMAIN_SHIFT);
	default:
		return event->cpu < 0 ? summary->sum
				      : cpu_occupancy(cqm, group, summary, event->cpu);
	}
}

/* For an event on a CPU, whose open has already succeeded. */
void cqm_publish_refusal(struct perf_event *event, int error)
{
	if ((event->attr.config & HWP_CQM_CONFIG_EVENT) == HWP_CQM_EVENT_READING)
		local64_set(&event->count, (u64)-error << HWP_CQM_READING_DETAIL_SHIFT);
}

void cqm_publish(struct cqm *cqm, struct cqm_group *group, u64 now)
{
	struct summary summary = {};
	struct cqm_client *client;

	summarise(cqm, group, now, &summary);
	list_for_each_entry(client, &group->clients, node) {
		struct perf_event *event = client->event;

		/* The core adds inherited events to their parent, so they stay at 0. */
		if (!event->parent)
			local64_set(&event->count, event_value(cqm, group, &summary, event));
	}
}
