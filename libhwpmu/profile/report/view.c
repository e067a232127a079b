/* Narrowing a report to a region, and saying what it holds and lacks. */
#include <inttypes.h>

#include "core/suggest.h"
#include "profile/report/report.h"
#include "text/words.h"

static int select_region(struct hwp_view *view, struct hwpmu_error *err)
{
	const struct hwp_report *report = view->report;
	struct hwp_suggest suggest = { .wanted = view->region };
	bool found = false;

	for (size_t id = 0; id < report->regions.count; id++) {
		const struct hwp_report_region *region = &report->regions.items[id];
		const char *name = hwp_report_string(report, region->name);
		const char *path = hwp_report_string(report, region->path);

		view->includes[id] =
			strcmp(name, view->region) == 0 || strcmp(path, view->region) == 0 ||
			(region->parent != HWP_REGION_NONE && view->includes[region->parent]);
		found |= view->includes[id];
		hwp_suggest_offer(&suggest, path);
	}
	if (found)
		return 0;
	hwp_error_set(err, -ENOENT, HWPMU_REASON_NOT_FOUND, "the profile has no region \"%s\"",
		      view->region);
	hwp_suggest_remedy(&suggest, err);
	return -ENOENT;
}

/* As much of `amount` again as the unsampled events are of the sampled; at least one. */
static uint64_t in_proportion(const struct hwp_view *view, uint64_t amount)
{
	double scaled = (double)amount * hwp_share(view->unsampled.events, view->sums.events);

	return scaled < 1 ? 1 : (uint64_t)HWP_MIN(scaled + 0.5, 0x1p62);
}

static void weigh_unsampled(struct hwp_view *view)
{
	view->unsampled.events = view->region ? 0 : view->report->tally.summary.unsampled_events;
	if (!view->unsampled.events)
		return;
	view->unsampled.samples = in_proportion(view, view->sums.samples);
	view->unsampled.latency = view->sums.latency ? in_proportion(view, view->sums.latency) : 0;
}

int hwp_view_open(struct hwp_view *view, const struct hwp_report *report, const char *region,
		  struct hwpmu_error *err)
{
	*view = (struct hwp_view){ .report = report, .region = region };
	view->includes = hwp_calloc(report->regions.count, sizeof(*view->includes));
	if (!view->includes)
		return hwp_fail_memory(err);
	for (size_t id = 0; !region && id < report->regions.count; id++)
		view->includes[id] = true;
	if (region && select_region(view, err) < 0) {
		hwp_view_close(view);
		return -ENOENT;
	}
	for (uint32_t id = 0; id < hwp_intern_count(&report->tally.stacks); id++) {
		struct hwp_tally_stack stack = hwp_tally_stack(&report->tally, id);

		if (!view->includes[stack.region])
			continue;
		hwp_stack_sums_add(&view->sums, stack.sums);
		view->cut_events += stack.is_cut ? stack.sums->events : 0;
	}
	weigh_unsampled(view);
	return 0;
}

void hwp_view_close(struct hwp_view *view)
{
	hwp_free(view->includes);
	view->includes = NULL;
}

#define FAIL_EMPTY(err, ...) hwp_error_set(err, -ENODATA, HWPMU_REASON_EMPTY, __VA_ARGS__)

int hwp_view_fail_no_samples(const struct hwp_view *view, struct hwpmu_error *err)
{
	const struct hwpmu_profile_summary *summary = &view->report->tally.summary;

	if (summary->samples) {
		FAIL_EMPTY(err, "none of the %" PRIu64 " samples fell in the region \"%s\"",
			   summary->samples, view->region);
		hwp_remedy(err, "Run the region for longer, or sample more often.");
	} else if (summary->other_samples) {
		FAIL_EMPTY(err, "%s has no samples; the stream's other events have %" PRIu64,
			   summary->source, summary->other_samples);
		hwp_remedy(err, "Name one of those with " HWP_TERM_EVENT ".");
	} else if (summary->lost) {
		FAIL_EMPTY(err, "all %" PRIu64 " samples of %s were lost", summary->lost,
			   summary->source);
		hwp_remedy(err, "Raise ring_bytes, or sample less often.");
	} else {
		FAIL_EMPTY(err, "the profile has no samples of %s", summary->source);
		hwp_remedy(err, "Profile more work, or sample more often.");
	}
	return -ENODATA;
}

int hwp_view_fail_no_branches(const struct hwp_view *view, struct hwpmu_error *err)
{
	const struct hwpmu_profile_summary *summary = &view->report->tally.summary;

	if (!view->sums.samples)
		return hwp_view_fail_no_samples(view, err);
	if (summary->branches || summary->empty_branches || summary->unmapped_branches) {
		FAIL_EMPTY(err,
			   "no branch record is of use here: of the branches, %" PRIu64
			   " are empty, %" PRIu64 " unmapped and %" PRIu64
			   " sound; of the ranges, %" PRIu64 " are reversed, %" PRIu64
			   " cross modules and %" PRIu64 " are sound",
			   summary->empty_branches, summary->unmapped_branches, summary->branches,
			   summary->reversed_ranges, summary->cross_module_ranges, summary->ranges);
		hwp_remedy(err, "Record every kind of branch, while the code of interest runs.");
	} else {
		FAIL_EMPTY(err, "the samples of %s have no records of taken branches",
			   summary->source);
		hwp_remedy(err, "They come from " HWP_TERM_OPEN_LBR ", or from a recording of "
				"perf record -b. Without such hardware, "
				"BOLT takes plain samples: save a .fdata file.");
	}
	return -ENODATA;
}

int hwp_view_fail_no_latency(const struct hwp_view *view, struct hwpmu_error *err)
{
	FAIL_EMPTY(err, "the samples of %s have no memory latencies",
		   view->report->tally.summary.source);
	hwp_remedy(err, "Profile a stream of memory samples, such as IBS's.");
	return -ENODATA;
}

void hwp_view_print(const struct hwp_view *view, struct hwp_text *text, enum hwp_syntax syntax)
{
	const struct hwpmu_profile_summary *summary = &view->report->tally.summary;
	struct hwp_text line = { 0 };

	hwp_text_printf(&line, "source: %s", summary->source);
	if (summary->flags & HWPMU_SUMMARY_SIMULATED)
		hwp_text_puts(&line, " (" HWP_WORDS_SIMULATED ")");
	if (summary->flags & HWPMU_SUMMARY_USER_ONLY)
		hwp_text_puts(&line, " (" HWP_WORDS_USER_ONLY ")");
	hwp_text_puts(&line, ", ");
	hwp_print_count(&line, summary->samples);
	hwp_text_puts(&line, summary->samples == 1 ? " sample, " : " samples, ");
	hwp_print_losses(&line, summary, ", ");
	if (view->region) {
		hwp_text_puts(&line, "; ");
		hwp_print_count(&line, view->sums.samples);
		hwp_text_printf(&line, " in the region %s", view->region);
	}
	if (line.failed)
		text->failed = true;
	else
		hwp_print_name(text, line.data, syntax);
	hwp_text_free(&line);
}
