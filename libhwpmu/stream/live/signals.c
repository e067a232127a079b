/*
 * Raising SIGTRAP at each sample of our own process, for a runtime that keeps its frames then. A
 * child would die of the signal, so the events that raise it are companions which only threads
 * inherit. They give way to the plain events while a child that was born meanwhile lives, and
 * whenever the signal would do harm.
 */
#include <string.h>

#include <hwpmu/runtime.h>

#include "core/parse.h"
#include "os/sys_task.h"
#include "stream/live/state.h"

#define LOOK_INTERVAL_NS (100 * UINT64_C(1000000))
/* A program that has started one child may well start the next. */
#define CHILDLESS_NS (500 * UINT64_C(1000000))
#define MAX_STATUS_BYTES (1 << 20)
#define MOST_EVENTS 8

/* Beyond these a thread would do little but take signals. */
#define MOST_FREQUENCY 25000
#define LEAST_HARDWARE_PERIOD 1000

static bool kernel_is_recent(void)
{
	struct utsname system;
	const char *at = system.release;
	uint64_t major, minor;

	if (hwp_sys_uname(&system) < 0 || !hwp_scan_u64(&at, 10, &major) || *at++ != '.' ||
	    !hwp_scan_u64(&at, 10, &minor))
		return false;
	return major > 6 || (major == 6 && minor >= 1);
}

static const char *why_not_for_event(const struct hwp_live_event *event)
{
	const struct hwp_attr *attr = &event->attr;
	bool is_too_frequent = attr->sample_period < LEAST_HARDWARE_PERIOD;

	if (event->event.joins_group || event->event.counts_only)
		return "the events are in a group";
	/* The return from the handler could fire them again, without end. */
	if (attr->type == HWP_TYPE_TRACEPOINT || attr->type == HWP_TYPE_BREAKPOINT)
		return "the event is a tracepoint or a breakpoint";
	if (attr->freq)
		is_too_frequent = attr->sample_period > MOST_FREQUENCY;
	else if (hwp_attr_is_clock(attr))
		is_too_frequent = attr->sample_period < HWP_NANOSECONDS / MOST_FREQUENCY;
	else if (hwp_attr_is_counted_in_software(attr))
		is_too_frequent = false;
	return is_too_frequent ? "samples come too often" : NULL;
}

bool hwp_live_can_signal(struct hwp_live *live, size_t count)
{
	const char *why = NULL;

	if (!hwp_target_is_task(&live->target) || live->why_whole_cpus)
		why = "whole CPUs are sampled";
	else if (live->target.pid != hwp_sys_getpid())
		return false;
	else if (!kernel_is_recent() || !live->kernel.inherit_thread)
		why = "the kernel is older than Linux 6.1";
	else if ((live->target.flags & HWPMU_TARGET_CHILDREN) && !hwp_children_are_announced())
		why = "child processes are sampled too";
	else if (count > MOST_EVENTS)
		why = "there are too many events";
	for (size_t i = 0; !why && i < count; i++)
		why = why_not_for_event(&live->events[i]);
	live->stream->why_no_signals = why;
	return !why;
}

void hwp_live_make_signaller(struct hwp_attr *attr)
{
	attr->sigtrap = attr->remove_on_exec = 1;
	attr->sig_data = HWPMU_SIGTRAP_DATA;
}

void hwp_live_do_without_signals(struct hwp_live *live, struct hwp_live_event *signaller)
{
	signaller->served->signaller = NULL;
	live->stream->why_no_signals = "the event can't raise a signal";
}

bool hwp_live_may_signal_thread(const struct hwp_live *live, int tid)
{
	return !hwp_target_has_descendants(&live->target) ||
	       hwp_process_of_thread(live->stream->ctx, tid) == hwp_sys_getpid();
}

static uint64_t number_after(const char *text, const char *key, unsigned base)
{
	const char *at = text ? strstr(text, key) : NULL;
	uint64_t number;

	at = at ? at + strlen(key) : "";
	return hwp_scan_u64(&at, base, &number) ? number : 0;
}

static const char *find_harm(void)
{
	struct hwp_text status = { 0 };
	const char *why = NULL;

	if (hwp_file_read_all("/proc/self/status", MAX_STATUS_BYTES, &status) < 0)
		why = "/proc/self/status could not be read";
	else if (number_after(status.data, "\nTracerPid:\t", 10))
		why = "a debugger was attached";
	else if (!(number_after(status.data, "\nSigCgt:\t", 16) & HWP_BIT(SIGTRAP - 1)))
		why = "SIGTRAP had no handler";
	hwp_text_free(&status);
	return why;
}

static bool children_inherit(const struct hwp_live *live)
{
	return live->attach == HWPMU_ATTACH_INHERITED &&
	       (live->target.flags & HWPMU_TARGET_CHILDREN);
}

void hwp_live_see_child(struct hwp_live *live, const struct hwpmu_record *record)
{
	struct hwp_signals *signals = &live->signals;

	if (live->events->signaller && children_inherit(live) &&
	    record->kind == HWPMU_RECORD_FORK && record->pid == record->tid) {
		signals->has_lost_children |= !HWP_PUSH(&signals->children, (int)record->pid);
		signals->had_children_at = hwp_sys_now();
	}
}

static void forget_ended_children(struct hwp_signals *signals, uint64_t now)
{
	size_t kept = 0;

	for (size_t i = 0; i < signals->children.count; i++)
		if (hwp_sys_task_exists(signals->children.items[i]))
			signals->children.items[kept++] = signals->children.items[i];
	signals->children.count = kept;
	if (kept)
		signals->had_children_at = now;
}

static const char *why_not_now(const struct hwp_live *live, uint64_t now)
{
	const struct hwp_signals *signals = &live->signals;

	if (hwp_why_signals_are_renounced())
		return hwp_why_signals_are_renounced();
	if (signals->harm)
		return signals->harm;
	if (children_inherit(live) &&
	    (signals->children.count || signals->has_lost_children ||
	     live->stream->losses.other_records ||
	     (signals->had_children_at && now - signals->had_children_at < CHILDLESS_NS)))
		return "child processes were being sampled too";
	if (live->pace.is_fast)
		return "many short threads were being sampled";
	return live->turns.is_on_standby ? "another program took the precise unit" : NULL;
}

bool hwp_live_review_signals(struct hwp_live *live, bool is_starting)
{
	struct hwp_signals *signals = &live->signals;
	bool were_on = signals->are_on;
	const char *why;
	uint64_t now;

	if (!live->events->signaller)
		return false;
	now = hwp_sys_now();
	if (is_starting || now - signals->looked_at >= LOOK_INTERVAL_NS) {
		signals->looked_at = now;
		signals->harm = find_harm();
		forget_ended_children(signals, now);
	}
	why = why_not_now(live, now);
	signals->are_on = !why;
	live->stream->sends_signals = signals->are_on;
	if (why)
		live->stream->why_no_signals = why;
	return signals->are_on != were_on;
}
