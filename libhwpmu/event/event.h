/* From perf's event syntax to attributes. */
#ifndef HWP_EVENT_EVENT_H
#define HWP_EVENT_EVENT_H

#include "core/array.h"
#include "core/cpuset.h"
#include "os/perf_abi.h"

/* One event on one PMU. It holds no pointers, so it can be copied. */
struct hwp_event {
	/* The encoding, the modifiers, a period= or freq= term, and the default for guests. */
	struct hwp_attr attr;
	char name[256]; /* as typed but trimmed, or its name= term */
	char pmu[64]; /* "software", "breakpoint", "cpu_core", ...; empty if there is none */
	char unit[32];
	double scale; /* from a count to the unit; 1 if sysfs gives none */
	unsigned item; /* which event of the list it came from; instances share the number */
	unsigned bundle; /* if not 0, the same for a group and its like on other PMUs */
	bool is_metric; /* and no event: `attr.config` is the index of its name */
	bool has_instances; /* other events have the same `item` */
	bool joins_group; /* of the event before it; instances of a group lie group by group */
	bool privilege_given; /* by u, k or h, so it must not be narrowed */
	bool guests_given; /* by G or H, so the PMU has no say */
	bool needs_leader; /* it counts only behind the leader that it was given, and can't sample
			    */
	bool precise_max; /* P: try precise_ip from 3 down */
	bool reads_group; /* S: it samples, and reads its whole group */
	bool counts_only; /* in a stream it is opened without a period */
	bool weak_group; /* W: if the kernel refuses the group, open its events apart */
	bool in_braces; /* the text put it in a group, though perhaps of one */
	bool is_level; /* a snapshot, such as an occupancy: never subtract or scale it */
	bool simulated;
	bool is_shared; /* the PMU has a cpumask: open once on each of `cpus`, never on a task */
	bool has_cpus; /* the PMU exists on `cpus` only */
	struct hwp_cpuset cpus;
};

#define HWP_MAX_EVENTS 4096
#define HWP_MAX_EVENT_TEXT 65536

struct hwp_events {
	struct hwp_event *items;
	size_t count;
	size_t capacity;
	bool takes_metrics; /* set by a caller that will plan them */
	bool has_metrics; /* then its groups and leaders wait for that plan */
	char missing_pmu[64]; /* after a failure: the PMU that was named and is not there, if any */
};

/* Appends the events of a comma-separated list. Free `out` with HWP_ARRAY_FREE(), always. */
int hwp_events_parse(const struct hwpmu_context *ctx, const char *text, struct hwp_events *out,
		     struct hwpmu_error *err);

/* The kernel counts it in software, so it needs no counter and is never multiplexed. */
static inline bool hwp_event_is_software(const struct hwp_event *event)
{
	return !event->is_shared &&
	       (event->attr.type == HWP_TYPE_SOFTWARE || event->attr.type == HWP_TYPE_TRACEPOINT);
}

/* Tells the PMUs of a hybrid CPU apart; 0 for a PMU that every CPU has. */
static inline unsigned hwp_event_core_kind(const struct hwp_event *event)
{
	return event->has_cpus ? (unsigned)hwp_cpuset_next(&event->cpus, 0) + 1 : 0;
}

/* Every CPU of its PMU is offline. */
static inline bool hwp_event_lacks_cpus(const struct hwp_event *event)
{
	return event->has_cpus && hwp_cpuset_next(&event->cpus, 0) < 0;
}

/* A name for an event that a recording leaves unnamed, such as "cycles" or "r1c4". */
void hwp_event_default_name(const struct hwp_attr *attr, char *name, size_t size);

#endif
