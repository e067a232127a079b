/* The words for why a value is not exact. */
#include <hwpmu/reading.h>

const char *hwpmu_value_cause(uint32_t flags)
{
	if (flags & HWPMU_VALUE_REFUSED)
		return "the kernel refused the event";
	if (flags & HWPMU_VALUE_UNSPLIT)
		return "the kernel's clocks ignore modifiers, and no other account covers this "
		       "time";
	if (flags & HWPMU_VALUE_DETACHED)
		return "the kernel stopped counting a task at its exec of a setuid, setgid, "
		       "file-capability or unreadable program";
	if (flags & HWPMU_VALUE_SWITCHED_OFF)
		return "the program switched the counters with prctl(PR_TASK_PERF_EVENTS_DISABLE) "
		       "or _ENABLE";
	if (flags & HWPMU_VALUE_MISSES_TASKS)
		return "tasks may be missing: they started while the counters were opened or "
		       "started, or may not be measured, or a CPU came online after the open, "
		       "or a chip or a core does not answer";
	if (flags & HWPMU_VALUE_UNCHECKED)
		return "a setuid program may be missing: there were too many tasks to watch, "
		       "too many began between two reads, a CPU came online, or prctl() switched "
		       "the watch off";
	if (flags & HWPMU_VALUE_NO_TURN)
		return "an event got no turn on the counters: the work was too short for so many "
		       "events, or others hold the counters that its group needs";
	if (flags & HWPMU_VALUE_TOO_SHORT)
		return "the hypervisor updates these counters only periodically, so less than a "
		       "second may have too few or too many of its updates";
	if (flags & HWPMU_VALUE_SPLIT)
		return "the kernel's clocks ignore modifiers, so the time is shared out by the "
		       "scheduler's ticks";
	if (flags & HWPMU_VALUE_CROWDED)
		return "the machine has had more cache groups than bandwidth counters, which the "
		       "hardware then moves among them unseen";
	if (flags & HWPMU_VALUE_WRONG_MEMBERS)
		return "for a time the count lacked a member of its target, or took in a task that "
		       "was none";
	if (flags & HWPMU_VALUE_UNWATCHED)
		return "short-lived tasks may be counted wrongly: perf events could not follow "
		       "them, or too many began between two ticks";
	if (flags & HWPMU_VALUE_LOWER_BOUND)
		return "lines that the work loaded before it was counted are left out";
	return NULL;
}
