#include "profile/diff/pair.h"

#include "profile/profile.h"

/* What the waits of a profile without any running sample are taken to be known to. */
#define DEFAULT_CLOCK_PERIOD_NS 1e6

static void *copy_of(const void *items, size_t size)
{
	void *copy = hwp_calloc(HWP_MAX(size, 1), 1);

	return copy && size ? memcpy(copy, items, size) : copy;
}

#define DETACH(array) \
	((array)->items = copy_of((array)->items, (array)->count * sizeof(*(array)->items)))

static bool copy_report(struct hwp_side *side)
{
	const struct hwp_intern *strings = &side->original->strings;
	struct hwp_report *report = &side->report;
	struct hwp_tally *tally = &report->tally;
	size_t rest = offsetof(struct hwp_report, tally);
	bool ok = true;
	uint32_t copy;

	/* Another thread may be changing the count of references. */
	memcpy((char *)report + rest, (const char *)side->original + rest, sizeof(*report) - rest);
	report->strings = (struct hwp_intern){ 0 };
	ok &= !!DETACH(&report->modules);
	ok &= !!DETACH(&report->sites);
	ok &= !!DETACH(&report->frames);
	ok &= !!DETACH(&tally->stacks.values);
	ok &= !!DETACH(&tally->task_stacks.values);
	ok &= !!DETACH(&tally->accesses.values);
	ok &= !!DETACH(&tally->outcomes.values);
	for (uint32_t id = 0; ok && id < hwp_intern_count(strings); id++)
		ok = hwp_report_intern(report, hwp_intern_key(strings, id), &copy);
	side->is_same_build = hwp_calloc(report->modules.count + 1, sizeof(bool));
	return ok && side->is_same_build;
}

static void close_side(struct hwp_side *side)
{
	struct hwp_report *report = &side->report;

	hwp_view_close(&side->view);
	hwp_intern_clear(&report->strings);
	hwp_free(report->modules.items);
	hwp_free(report->sites.items);
	hwp_free(report->frames.items);
	hwp_free(report->tally.stacks.values.items);
	hwp_free(report->tally.task_stacks.values.items);
	hwp_free(report->tally.accesses.values.items);
	hwp_free(report->tally.outcomes.values.items);
	hwp_free(side->is_same_build);
	hwp_report_release(side->original);
}

void hwp_pair_close(struct hwp_pair *pair)
{
	for (int i = 0; i < HWP_SIDES; i++)
		close_side(&pair->sides[i]);
	hwp_intern_clear(&pair->notes);
	hwp_free(pair->region);
}

bool hwp_pair_note(struct hwp_pair *pair, struct hwp_text *note)
{
	struct hwp_text shown = { 0 };
	bool ok;

	if (!note->failed)
		hwp_print_name(&shown, note->data, HWP_SYNTAX_PLAIN);
	ok = !note->failed && !shown.failed &&
	     hwp_intern_string(&pair->notes, shown.data) != HWP_NO_ID;
	hwp_text_free(&shown);
	hwp_text_free(note);
	return ok;
}

int hwp_side_blame(const struct hwp_side *side, int rc, struct hwpmu_error *err)
{
	if (rc < 0 && rc != -ENOMEM)
		hwp_error_prefix(err, "%s", side->name);
	return rc;
}

static bool strip_name(struct hwp_report *report, uint32_t *id)
{
	const char *name = hwp_report_string(report, *id);
	size_t length = hwp_stable_name_length(name);
	char *stable;
	bool ok;

	if (!name[length])
		return true;
	stable = hwp_strndup(name, length);
	ok = stable && hwp_report_intern(report, stable, id);
	hwp_free(stable);
	return ok;
}

/* With one name and no address, the clones and parts of a function are one row. */
static bool strip_names(struct hwp_report *report)
{
	for (uint32_t id = 0; id < report->sites.count; id++) {
		struct hwp_report_site *site = &report->sites.items[id];
		struct hwp_report_frame *frames = &report->frames.items[site->first_frame];

		site->function_address = 0;
		if (hwp_report_module_of(report, id)->kind == HWP_CODE_INTERPRETED)
			continue;
		for (uint32_t i = 0; i < site->frame_count; i++)
			if (!strip_name(report, &frames[i].function))
				return false;
	}
	return true;
}

static bool is_in_kernel(const struct hwp_report *report, uint32_t site)
{
	return hwp_report_module_of(report, site)->kind == HWP_CODE_KERNEL;
}

static void forget_sums(struct hwp_intern *sums, uint32_t id)
{
	memset(hwp_intern_value(sums, id), 0, sums->value_size);
}

static void leave_out_kernel(struct hwp_report *report)
{
	struct hwp_tally *tally = &report->tally;

	tally->summary.unsampled_events = 0;
	for (uint32_t id = 0; id < hwp_intern_count(&tally->stacks); id++)
		if (is_in_kernel(report, hwp_tally_stack(tally, id).sampled))
			forget_sums(&tally->stacks, id);
	for (uint32_t id = 0; id < hwp_intern_count(&tally->task_stacks); id++) {
		const struct hwp_task_stack_key *key = hwp_intern_key(&tally->task_stacks, id);

		if (is_in_kernel(report, hwp_tally_stack(tally, key->stack).sampled))
			forget_sums(&tally->task_stacks, id);
	}
	for (uint32_t id = 0; id < hwp_intern_count(&tally->accesses); id++) {
		const struct hwp_access_key *key = hwp_intern_key(&tally->accesses, id);

		if (is_in_kernel(report, key->site))
			forget_sums(&tally->accesses, id);
	}
	for (uint32_t id = 0; id < hwp_intern_count(&tally->outcomes); id++) {
		const struct hwp_outcome_key *key = hwp_intern_key(&tally->outcomes, id);

		if (is_in_kernel(report, key->site))
			forget_sums(&tally->outcomes, id);
	}
}

/* Or else the kernel's part would pass for a change. Elapsed time is whole either way. */
static bool agree_on_kernel(struct hwp_pair *pair)
{
	uint32_t before = pair->sides[HWP_BEFORE].report.tally.summary.flags;
	uint32_t after = pair->sides[HWP_AFTER].report.tally.summary.flags;
	struct hwp_text note = { 0 };

	if (!((before ^ after) & HWPMU_SUMMARY_USER_ONLY) || (before & HWPMU_SUMMARY_WALL))
		return true;
	for (int i = 0; i < HWP_SIDES; i++)
		leave_out_kernel(&pair->sides[i].report);
	hwp_text_printf(
		&note, "only user space is compared, since the kernel was not sampled %s",
		pair->sides[before & HWPMU_SUMMARY_USER_ONLY ? HWP_BEFORE : HWP_AFTER].name);
	return hwp_pair_note(pair, &note);
}

static bool has_scripts(const struct hwp_report *report)
{
	for (size_t id = 0; id < report->modules.count; id++)
		if (report->modules.items[id].kind == HWP_CODE_INTERPRETED &&
		    report->modules.items[id].path)
			return true;
	return false;
}

static bool note_scripts(struct hwp_pair *pair)
{
	bool had_scripts = has_scripts(&pair->sides[HWP_BEFORE].report);
	struct hwp_text note = { 0 };

	if (had_scripts == has_scripts(&pair->sides[HWP_AFTER].report))
		return true;
	hwp_text_printf(&note,
			"only the profile from %s shows a script's functions in place of its "
			"interpreter's, so the rows don't correspond; take both in the same way",
			pair->sides[had_scripts ? HWP_BEFORE : HWP_AFTER].name);
	return hwp_pair_note(pair, &note);
}

/* Waits are timed and not sampled, so they say nothing of the rate. */
static void measure_rate(struct hwp_side *side)
{
	const struct hwp_tally *tally = &side->original->tally;
	struct hwp_stack_sums running = { 0 };

	for (uint32_t id = 0; id < hwp_intern_count(&tally->stacks); id++) {
		struct hwp_tally_stack stack = hwp_tally_stack(tally, id);

		if (stack.state == HWP_STATE_RUNNING)
			hwp_stack_sums_add(&running, stack.sums);
	}
	side->lost = hwp_share(tally->summary.lost, tally->summary.samples);
	side->ends_early = tally->summary.flags & HWPMU_SUMMARY_TRUNCATED;
	side->period = hwp_share(running.events, running.samples);
	if (running.events)
		side->grain = tally->squared_periods / (double)running.events;
	else if (strcmp(tally->summary.unit, "nanoseconds") == 0)
		side->grain = side->period = DEFAULT_CLOCK_PERIOD_NS;
}

static bool is_empty(const struct hwp_side *side)
{
	return !side->view.sums.samples && !side->view.unsampled.events;
}

/* One profile may well be empty, as when all page faults were removed, but not by a mishap. */
static int check_samples(struct hwp_pair *pair, struct hwpmu_error *err)
{
	for (int i = 0; i < HWP_SIDES; i++) {
		struct hwp_side *side = &pair->sides[i];
		const struct hwp_side *other = &pair->sides[!i];
		const struct hwpmu_profile_summary *summary = &side->report.tally.summary;
		bool has_mishap = !summary->samples && (summary->lost || summary->other_samples);

		if (is_empty(side) && (has_mishap || is_empty(other)))
			return hwp_side_blame(side, hwp_view_fail_no_samples(&side->view, err),
					      err);
		if (!side->grain) {
			side->grain = HWP_MAX(other->grain, 1);
			side->period = HWP_MAX(other->period, 1);
		}
	}
	return 0;
}

static bool has_note(const struct hwp_report *report, const char *note)
{
	for (size_t i = 0; i < report->notes.count; i++)
		if (strcmp(hwp_report_string(report, report->notes.items[i]), note) == 0)
			return true;
	return false;
}

static bool pass_on_notes(struct hwp_pair *pair, int index)
{
	const struct hwp_side *side = &pair->sides[index];

	for (size_t i = 0; i < side->report.notes.count; i++) {
		const char *words = hwp_report_string(&side->report, side->report.notes.items[i]);
		struct hwp_text note = { 0 };

		if (!has_note(&pair->sides[!index].report, words))
			hwp_text_printf(&note, "%s: ", side->name);
		hwp_text_puts(&note, words);
		if (!hwp_pair_note(pair, &note))
			return false;
	}
	return true;
}

static bool match(struct hwp_pair *pair)
{
	struct hwp_side *sides = pair->sides;

	for (int i = 0; i < HWP_SIDES; i++) {
		if (!copy_report(&sides[i]) || !strip_names(&sides[i].report))
			return false;
		measure_rate(&sides[i]);
	}
	return agree_on_kernel(pair) && note_scripts(pair) && hwp_pair_match_modules(pair) &&
	       hwp_pair_agree_on_names(pair) && pass_on_notes(pair, HWP_BEFORE) &&
	       pass_on_notes(pair, HWP_AFTER);
}

static bool note_early_end(struct hwp_pair *pair, const struct hwp_side *side)
{
	struct hwp_text note = { 0 };

	if (!side->ends_early)
		return true;
	hwp_text_printf(&note,
			"%s: the recording ends early, so what is less in it may only be missing, "
			"and counts as noise",
			side->name);
	return hwp_pair_note(pair, &note);
}

int hwp_pair_open(struct hwp_pair *pair, struct hwpmu_profile *before, struct hwpmu_profile *after,
		  enum hwp_detail detail, const char *region, struct hwpmu_error *err)
{
	struct hwpmu_profile *profiles[] = { before, after };
	struct hwp_side *sides = pair->sides;
	int rc = 0;

	sides[HWP_BEFORE].name = "before";
	sides[HWP_AFTER].name = "after";
	for (int i = 0; rc == 0 && i < HWP_SIDES; i++)
		rc = hwp_side_blame(
			&sides[i], hwp_profile_report(profiles[i], detail, &sides[i].original, err),
			err);
	if (rc == 0)
		rc = hwp_check_same_source(&sides[HWP_BEFORE].original->tally.summary,
					   &sides[HWP_AFTER].original->tally.summary, err);
	if (rc != 0)
		return rc;
	pair->region = region ? hwp_strdup(region) : NULL;
	if ((region && !pair->region) || !match(pair) ||
	    !note_early_end(pair, &sides[HWP_BEFORE]) || !note_early_end(pair, &sides[HWP_AFTER]))
		return hwp_fail_memory(err);
	for (int i = 0; rc == 0 && i < HWP_SIDES; i++)
		rc = hwp_side_blame(
			&sides[i],
			hwp_view_open(&sides[i].view, &sides[i].report, pair->region, err), err);
	return rc < 0 ? rc : check_samples(pair, err);
}

static bool has_callers(const struct hwp_side *side)
{
	const struct hwp_tally *tally = &side->report.tally;

	for (uint32_t id = 0; id < hwp_intern_count(&tally->stacks); id++)
		if (hwp_tally_stack(tally, id).depth > 1)
			return true;
	return false;
}

int hwp_pair_check_callers(const struct hwp_pair *pair, struct hwpmu_error *err)
{
	for (int i = 0; i < HWP_SIDES; i++) {
		const struct hwp_side *side = &pair->sides[i];

		if (!side->view.sums.samples || has_callers(side) || !has_callers(&pair->sides[!i]))
			continue;
		hwp_error_set(err, -ENODATA, HWPMU_REASON_EMPTY,
			      "the profile from %s has no callers, and the other has", side->name);
		hwp_remedy(err, "Record both with stacks, or compare functions by their own cost.");
		return -ENODATA;
	}
	return 0;
}
