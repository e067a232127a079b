#include "profile/diff/diff.h"

#include <math.h>
#include <stdlib.h>

#include "core/opts.h"

/* The tables whose rows have names that last from one build to the next. */
static const struct {
	const struct hwp_table_kind *kind;
	unsigned identity;
} comparable[] = {
	{ &hwp_table_functions },
	{ &hwp_table_lines, HWP_BY_LINE },
	{ &hwp_table_regions },
	{ &hwp_table_processes, HWP_BY_TASK },
	{ &hwp_table_threads, HWP_BY_TASK },
	{ &hwp_table_modules },
	{ &hwp_table_instructions, HWP_BY_LINE | HWP_BY_ADDRESS },
	{ &hwp_table_fetches },
	{ &hwp_table_objects },
	{ &hwp_table_fields },
	{ &hwp_table_accesses, HWP_BY_LINE },
	{ &hwp_table_branches, HWP_BY_LINE | HWP_BY_ADDRESS },
	{ &hwp_table_ranges, HWP_BY_LINE | HWP_BY_ADDRESS },
};

static int choose_kind(struct hwpmu_diff *diff, const struct hwpmu_profile_table_opts *opts,
		       struct hwpmu_error *err)
{
	struct hwp_text names = { 0 };
	int rc = hwp_table_choose_kind(&diff->tables[HWP_BEFORE], opts, err);

	if (rc < 0)
		return rc;
	diff->tables[HWP_AFTER] = diff->tables[HWP_BEFORE];
	for (size_t i = 0; i < HWP_LENGTH(comparable); i++) {
		diff->identity = comparable[i].identity;
		if (comparable[i].kind == diff->tables->kind)
			return 0;
	}
	for (size_t i = 0; i < HWP_LENGTH(comparable); i++)
		hwp_text_printf(&names, "%s%s", i ? ", " : "", comparable[i].kind->info.name);
	hwp_error_set(err, -EOPNOTSUPP, HWPMU_REASON_UNSUPPORTED,
		      "tables of %s can't be compared, since their rows have no names that last "
		      "from one run or build to the next",
		      diff->tables->kind->info.name);
	if (!names.failed)
		hwp_remedy(err, "Compare one of: %s.", names.data);
	hwp_text_free(&names);
	return -EOPNOTSUPP;
}

void hwp_judge_change(struct hwpmu_diff_row *row, const struct hwp_noise *noise,
		      const struct hwp_amount amounts[HWP_SIDES])
{
	row->before = amounts[HWP_BEFORE].value;
	row->after = amounts[HWP_AFTER].value;
	row->before_samples = amounts[HWP_BEFORE].samples;
	row->after_samples = amounts[HWP_AFTER].samples;
	row->change = row->after - row->before;
	row->margin = hwp_noise_margin(noise, amounts);
	row->flags |= fabs(row->change) <= row->margin ? HWPMU_CHANGE_WITHIN_NOISE : 0;
}

static void judge(const struct hwpmu_diff *diff, const struct hwp_noise *noise,
		  struct hwp_change *change)
{
	const struct hwp_amount *whole = diff->total.amounts;
	struct hwpmu_diff_row *row = &change->row;

	hwp_judge_change(row, noise, change->amounts);
	row->unit = hwp_diff_unit(diff);
	row->before_share = row->before > 0 ? row->before / whole[HWP_BEFORE].value : 0;
	row->after_share = row->after > 0 ? row->after / whole[HWP_AFTER].value : 0;
}

static int by_change(const void *a, const void *b)
{
	const struct hwp_change *left = a;
	const struct hwp_change *right = b;
	double more = fabs(left->row.change) - fabs(right->row.change);

	if (more == 0)
		more = left->row.change - right->row.change;
	if (more != 0)
		return more > 0 ? -1 : 1;
	return (left->arrival > right->arrival) - (left->arrival < right->arrival);
}

static bool has_kept_its_share(const struct hwpmu_diff *diff, const struct hwp_noise *noise,
			       const struct hwp_change *change)
{
	double factor = diff->total.row.after / diff->total.row.before;
	struct hwp_amount scaled[] = { change->amounts[HWP_BEFORE], change->amounts[HWP_AFTER] };

	scaled[HWP_BEFORE].value *= factor;
	scaled[HWP_BEFORE].variance *= factor * factor;
	return fabs(scaled[HWP_AFTER].value - scaled[HWP_BEFORE].value) <=
	       hwp_noise_margin(noise, scaled);
}

/* Then the code is hardly to blame, however many rows are beyond their margins. */
static bool note_even_change(struct hwpmu_diff *diff, const struct hwp_noise *noise)
{
	const struct hwpmu_diff_row *total = &diff->total.row;
	struct hwp_text note = { 0 };

	if (diff->beyond_noise < 2 || (total->flags & HWPMU_CHANGE_WITHIN_NOISE) ||
	    total->before <= 0 || total->after <= 0 || diff->measure == HWP_MEASURE_TOTAL)
		return true;
	for (size_t i = 0; i < diff->changes.count; i++)
		if (!has_kept_its_share(diff, noise, &diff->changes.items[i]))
			return true;
	hwp_text_puts(&note, "all rows changed by about the same factor, as they do when the "
			     "amount of work or the machine's speed differs");
	return hwp_pair_note(&diff->pair, &note);
}

static bool rank(struct hwpmu_diff *diff)
{
	struct hwp_noise noise = hwp_noise_begin(&diff->pair);
	struct hwp_change *changes = diff->changes.items;

	judge(diff, &noise, &diff->total);
	for (size_t i = 0; i < diff->changes.count; i++)
		hwp_noise_count(&noise, changes[i].amounts);
	hwp_noise_settle(&noise);
	for (size_t i = 0; i < diff->changes.count; i++) {
		judge(diff, &noise, &changes[i]);
		diff->beyond_noise += !(changes[i].row.flags & HWPMU_CHANGE_WITHIN_NOISE);
	}
	if (diff->changes.count)
		qsort(changes, diff->changes.count, sizeof(*changes), by_change);
	return note_even_change(diff, &noise);
}

static int build_table(struct hwpmu_diff *diff, int index, struct hwpmu_error *err)
{
	struct hwp_side *side = &diff->pair.sides[index];
	struct hwp_table *table = &diff->tables[index];
	struct hwp_text note = { 0 };
	int rc;

	table->view = &side->view;
	rc = hwp_side_blame(side, hwp_table_build(table, err), err);
	if (rc < 0 || !table->caveat || table->remark ||
	    (table->kind->counts_callers && table->order != HWPMU_BY_TOTAL))
		return rc;
	hwp_text_printf(&note, "%s: %s", side->name, table->caveat);
	return hwp_pair_note(&diff->pair, &note) ? 0 : hwp_fail_memory(err);
}

static int fill(struct hwpmu_diff *diff, struct hwpmu_profile *before, struct hwpmu_profile *after,
		const struct hwpmu_profile_table_opts *opts, struct hwpmu_error *err)
{
	int rc = choose_kind(diff, opts, err);

	if (rc == 0)
		rc = hwp_pair_open(&diff->pair, before, after, diff->tables->kind->detail,
				   opts->region, err);
	if (rc == 0 && (diff->identity & HWP_BY_LINE) && !hwp_pair_match_lines(&diff->pair))
		rc = hwp_fail_memory(err);
	for (int i = 0; rc == 0 && i < HWP_SIDES; i++)
		rc = build_table(diff, i, err);
	if (rc == 0)
		rc = hwp_diff_choose_measure(diff, err);
	if (rc == 0 && (!hwp_diff_join(diff) || !rank(diff)))
		rc = hwp_fail_memory(err);
	diff->row_count = diff->changes.count;
	if (opts->limit)
		diff->changes.count = HWP_MIN(diff->changes.count, opts->limit);
	return rc;
}

int hwpmu_diff_open(struct hwpmu_profile *before, struct hwpmu_profile *after,
		    const struct hwpmu_profile_table_opts *given, struct hwpmu_diff **out,
		    struct hwpmu_error *err)
{
	struct hwpmu_profile_table_opts opts;
	struct hwpmu_diff *diff;
	int rc;

	if (!out)
		return hwp_fail_input(err, "comparing needs a place for the result");
	*out = NULL;
	rc = HWP_OPTS_READ(&opts, given, err);
	if (rc < 0)
		return rc;
	diff = hwp_calloc(1, sizeof(*diff));
	if (!diff)
		return hwp_fail_memory(err);
	rc = fill(diff, before, after, &opts, err);
	if (rc < 0)
		hwpmu_diff_close(diff);
	else
		*out = diff;
	return rc;
}

const struct hwpmu_diff_row *hwpmu_diff_at(const struct hwpmu_diff *diff, size_t index)
{
	return diff && index < diff->changes.count ? &diff->changes.items[index].row : NULL;
}

const struct hwpmu_diff_row *hwpmu_diff_total(const struct hwpmu_diff *diff)
{
	return diff ? &diff->total.row : NULL;
}

const char *hwpmu_diff_note(const struct hwpmu_diff *diff, size_t index)
{
	return diff && index < hwp_intern_count(&diff->pair.notes)
		       ? hwp_intern_key(&diff->pair.notes, (uint32_t)index)
		       : NULL;
}

int hwpmu_diff_text(const struct hwpmu_diff *diff, char **out, struct hwpmu_error *err)
{
	struct hwp_text text = { 0 };

	if (out)
		*out = NULL;
	if (!diff || !out)
		return hwp_fail_input(err, "rendering needs a diff, and a place for its text");
	hwp_diff_print(diff, &text);
	return hwp_text_finish(&text, out, err);
}

void hwpmu_diff_close(struct hwpmu_diff *diff)
{
	if (!diff)
		return;
	for (size_t i = 0; i < diff->names.count; i++)
		hwp_free(diff->names.items[i]);
	HWP_ARRAY_FREE(&diff->names);
	HWP_ARRAY_FREE(&diff->changes);
	for (int i = 0; i < HWP_SIDES; i++)
		hwp_table_free(&diff->tables[i]);
	hwp_pair_close(&diff->pair);
	hwp_free(diff);
}
