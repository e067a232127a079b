#include "profile/collect/account.h"

#include <inttypes.h>

#include "os/family.h"
#include "os/sys.h"
#include "stream/observe.h"

#define MILLISECOND UINT64_C(1000000)

/* Each thread carries part of a period over to its next sample, which is no gap in a profile. */
#define NEGLIGIBLE_PERIODS 2
#define NEGLIGIBLE_SHARE 200
#define NOTEWORTHY_PERCENT 3

/* A process that lives longer than this after its exec was sampled. */
#define LONGEST_DETACH_NS (200 * MILLISECOND)

#define SHORTEST_IDLE_NS (100 * MILLISECOND)
#define IDLE_BELOW_SHARE 4
/* The kernel gives the time of children in ticks of 10 ms. */
#define LEAST_CHILDREN_NS (50 * MILLISECOND)
#define LEAST_CHILDREN_SHARE 20

static uint64_t growth(uint64_t now, uint64_t before)
{
	return now - HWP_MIN(now, before);
}

#define SINCE_RESET(account, total) growth((account)->now.total, (account)->at_reset.total)

void hwp_account_free(struct hwp_account *account)
{
	hwp_map_free(&account->in_exec);
	hwp_map_free(&account->detached);
}

void hwp_account_reset(struct hwp_account *account)
{
	account->at_reset = account->now;
	hwp_account_free(account);
}

static void forget_exec_before(struct hwp_map *execs, const struct hwpmu_record *record)
{
	const uint64_t *time = hwp_map_find(execs, record->pid);

	if (time && *time <= record->time)
		hwp_map_remove(execs, record->pid);
}

/* The kernel ends the events of a privileged program in its exec, before it maps anything. */
bool hwp_account_record(struct hwp_account *account, const struct hwpmu_record *record)
{
	const uint64_t *found = hwp_map_find(&account->in_exec, record->pid);
	uint64_t exec_time = found ? *found : 0;

	if (record->kind == HWPMU_RECORD_NAME && (record->flags & HWPMU_RECORD_IS_EXEC))
		return hwp_map_set(&account->in_exec, record->pid, record->time);
	if (record->kind == HWPMU_RECORD_MAP) {
		forget_exec_before(&account->in_exec, record);
		forget_exec_before(&account->detached, record);
	}
	if (record->kind != HWPMU_RECORD_EXIT || record->tid != record->pid || !found)
		return true;
	hwp_map_remove(&account->in_exec, record->pid);
	return record->time - exec_time > LONGEST_DETACH_NS ||
	       hwp_map_set(&account->detached, record->pid, exec_time);
}

static uint64_t read_children(struct hwpmu_stream *stream)
{
	int pid = hwp_stream_childless_process(stream);
	uint64_t time;

	if (!pid || hwp_family_descendants_cpu_ns(hwp_stream_context(stream), pid, &time) < 0)
		return HWP_UNKNOWN_TIME;
	return time;
}

void hwp_account_update_children(struct hwp_account *account, struct hwpmu_stream *stream)
{
	uint64_t time = read_children(stream);

	if (time == HWP_UNKNOWN_TIME)
		return;
	account->now.children_cpu_ns += growth(time, account->children_cpu_ns);
	account->children_cpu_ns = time;
}

static void count_time(struct hwp_account *account)
{
	uint64_t now = hwp_sys_now();

	if (!account->running_since)
		return;
	account->now.duration_ns += now - account->running_since;
	account->running_since = now;
}

void hwp_account_start(struct hwp_account *account, struct hwpmu_stream *stream)
{
	account->children_cpu_ns = read_children(stream);
	account->running_since = hwp_sys_now();
}

void hwp_account_stop(struct hwp_account *account, struct hwpmu_stream *stream)
{
	if (!account->running_since)
		return;
	count_time(account);
	account->running_since = 0;
	hwp_account_update_children(account, stream);
}

int hwp_account_update(struct hwp_account *account, struct hwpmu_stream *stream,
		       const struct hwp_source *source, struct hwp_backlog_losses dropped,
		       struct hwpmu_error *err)
{
	HWPMU_OPTS(hwpmu_stream_stats, stats);
	struct hwp_account_totals *now = &account->now;
	int rc = hwpmu_stream_get_stats(stream, &stats, err);
	struct hwp_coverage coverage = hwp_stream_coverage(stream);

	count_time(account);
	if (rc < 0)
		return rc;
	now->lost = stats.lost + stats.unobserved - coverage.within_a_period + dropped.samples;
	now->throttles = stats.throttles;
	now->lost_records = stats.lost_records;
	now->within_a_period = coverage.within_a_period;
	now->cpu_ns = coverage.cpu_ns;
	now->switched_off_ns = coverage.switched_off_ns;
	now->unsampled_events = dropped.events;
	now->shortened_copies = dropped.shortened;
	for (size_t i = 0; i < source->roles.count; i++)
		if (source->roles.items[i] != HWP_EVENT_LEFT_OUT)
			now->unsampled_events += hwp_stream_unsampled_events(stream, i);
	account->may_lose_more = stats.flags & HWPMU_STATS_LOST_AT_LEAST;
	account->lacks_cpu = coverage.lacks_cpu;
	account->lacks_kernel = hwpmu_stream_describe(stream)->flags & HWPMU_STREAM_NARROWED;
	return 0;
}

static bool is_of_time(const struct hwpmu_profile_summary *summary)
{
	return strcmp(summary->unit, "nanoseconds") == 0;
}

/* Other events than time are taken to have gone on at the same rate. */
static uint64_t missed_while_off(const struct hwp_account *account,
				 const struct hwpmu_profile_summary *summary)
{
	uint64_t off = SINCE_RESET(account, switched_off_ns), on = SINCE_RESET(account, cpu_ns);
	uint64_t events = summary->events + SINCE_RESET(account, unsampled_events);

	if (!off || is_of_time(summary))
		return off;
	return HWP_MAX((uint64_t)((double)events * (double)off / (double)HWP_MAX(on, MILLISECOND)),
		       1);
}

static bool is_negligible(uint64_t unsampled, const struct hwpmu_profile_summary *summary)
{
	/* With no sample to show a period, a clock has the default's. */
	uint64_t period = is_of_time(summary) ? MILLISECOND : 0;

	if (summary->samples && !(summary->flags & HWPMU_SUMMARY_WALL))
		period = summary->events / summary->samples;
	return unsampled < NEGLIGIBLE_PERIODS * period + summary->events / NEGLIGIBLE_SHARE;
}

void hwp_account_summarize(const struct hwp_account *account, uint64_t placed_events,
			   struct hwpmu_profile_summary *summary)
{
	uint64_t unsampled = growth(SINCE_RESET(account, unsampled_events), placed_events) +
			     missed_while_off(account, summary);

	summary->flags |= account->may_lose_more ? HWPMU_SUMMARY_LOST_AT_LEAST : 0;
	summary->lost = SINCE_RESET(account, lost);
	summary->throttles = SINCE_RESET(account, throttles);
	summary->lost_records = SINCE_RESET(account, lost_records);
	summary->duration_ns = SINCE_RESET(account, duration_ns);
	summary->unsampled_events =
		summary->lost || !is_negligible(unsampled, summary) ? unsampled : 0;
}

static bool add_note(struct hwp_report *report, struct hwp_text *note)
{
	bool ok = !note->failed && hwp_report_add_note(report, note->data);

	hwp_text_free(note);
	return ok;
}

static bool note_unsampled(const struct hwp_account *account, struct hwp_report *report)
{
	const struct hwpmu_profile_summary *summary = &report->tally.summary;
	bool is_time = is_of_time(summary);
	double unsampled = (double)summary->unsampled_events;
	double percent = 100 * unsampled / HWP_MAX(unsampled + (double)summary->events, 1);
	const char *causes[5];
	size_t count = 0;
	struct hwp_text note = { 0 };

	if (percent < NOTEWORTHY_PERCENT)
		return true;
	if (account->lacks_kernel && is_time)
		causes[count++] = "time in the kernel, which this user may not sample";
	if (SINCE_RESET(account, switched_off_ns))
		causes[count++] = "time for which prctl() had switched the events off";
	if (account->lacks_cpu)
		causes[count++] = "what ran on a CPU that came online after the open";
	if (summary->lost)
		causes[count++] = "samples that were lost";
	if (SINCE_RESET(account, within_a_period) || !count)
		causes[count++] = "what threads and processes did after their last sample, which "
				  "is all of a very short one";
	hwp_text_printf(&note, "%d%% of the %s not sampled: ", (int)(percent + 0.5),
			summary->flags & HWPMU_SUMMARY_WALL ? "time was"
			: is_time			    ? "CPU time was"
							    : "events were");
	for (size_t i = 0; i < count; i++)
		hwp_text_printf(&note, "%s%s", i ? "; and " : "", causes[i]);
	return add_note(report, &note);
}

static bool note_children(const struct hwp_account *account, struct hwp_report *report)
{
	uint64_t time = SINCE_RESET(account, children_cpu_ns);
	uint64_t own = account->now.cpu_ns == HWP_UNKNOWN_TIME ? 0 : SINCE_RESET(account, cpu_ns);
	struct hwp_text note = { 0 };

	if (time < HWP_MAX(LEAST_CHILDREN_NS, own / LEAST_CHILDREN_SHARE))
		return true;
	hwp_text_printf(&note,
			"child processes used %" PRIu64 " ms of CPU time outside this profile; "
			"to include them, give the target the option `children`",
			time / MILLISECOND);
	return add_note(report, &note);
}

static size_t count_detached(const struct hwp_account *account)
{
	return SINCE_RESET(account, lost_records) ? 0 : account->detached.count;
}

static bool note_detached(const struct hwp_account *account, struct hwp_report *report)
{
	size_t count = count_detached(account);
	struct hwp_text note = { 0 };

	if (!count)
		return true;
	hwp_text_printf(&note,
			"the time of %zu process%s is missing: the kernel stops sampling where a "
			"program is setuid, has capabilities or may not be read; as root, profile "
			"its cgroup or the whole machine",
			count, count == 1 ? "" : "es");
	return add_note(report, &note);
}

static bool note_shortened(const struct hwp_account *account, struct hwp_report *report)
{
	uint64_t count = SINCE_RESET(account, shortened_copies);
	struct hwp_text note = { 0 };

	if (!report->tally.summary.cut_stacks || count * 100 <= report->tally.summary.samples)
		return true;
	hwp_text_printf(&note,
			"%" PRIu64 " samples kept only the top of their stack, since the profile's "
			"threads fell behind",
			count);
	return add_note(report, &note);
}

static bool note_idleness(const struct hwp_account *account, struct hwp_report *report)
{
	uint64_t duration = SINCE_RESET(account, duration_ns);
	uint64_t time = SINCE_RESET(account, cpu_ns) + SINCE_RESET(account, switched_off_ns);
	struct hwp_text note = { 0 };

	if (report->tally.summary.flags & HWPMU_SUMMARY_WALL)
		return true;
	if (account->now.cpu_ns == HWP_UNKNOWN_TIME || duration < SHORTEST_IDLE_NS ||
	    time >= duration / IDLE_BELOW_SHARE || count_detached(account))
		return true;
	hwp_text_printf(&note,
			"the target was mostly idle, or waiting for a CPU: it ran for %" PRIu64
			" ms of %" PRIu64 " ms; the option `wall` (--wall) shows where it waits",
			time / MILLISECOND, duration / MILLISECOND);
	return add_note(report, &note);
}

bool hwp_account_add_notes(const struct hwp_account *account, struct hwp_report *report)
{
	return note_unsampled(account, report) && note_children(account, report) &&
	       note_detached(account, report) && note_shortened(account, report) &&
	       note_idleness(account, report);
}
