/* What a row of a table amounts to over the whole run, whatever the rate of its profile. */
#include <math.h>

#include "profile/diff/diff.h"

/* Branch hardware keeps at least 4 records, and its depths differ by a factor of two. */
#define LEAST_DEPTH 4
#define OTHER_DEPTH_RATIO 1.5
#define NOTABLE_SCALE 0.05

static const struct hwpmu_profile_summary *summary_of(const struct hwp_side *side)
{
	return &side->report.tally.summary;
}

static bool has_cost(const struct hwp_table *table)
{
	bool is_data = table->kind->info.row_type == HWPMU_ROWS_DATA;

	for (size_t i = 0; i < table->rows.count; i++) {
		const struct hwp_table_row *row = &table->rows.items[i];

		if (!isnan(is_data ? row->data.latency_total : row->branch.cycles))
			return true;
	}
	return false;
}

/* The records in one sample. */
static double depth_of(const struct hwp_side *side)
{
	const struct hwpmu_profile_summary *summary = summary_of(side);
	uint64_t records = summary->branches + summary->empty_branches +
			   summary->unmapped_branches + summary->wrong_path_branches +
			   summary->repeated_branches;

	return fmax(hwp_share(records, summary->samples), 1);
}

static bool scale_records(struct hwpmu_diff *diff)
{
	const struct hwp_side *before = &diff->pair.sides[HWP_BEFORE];
	const struct hwp_side *after = &diff->pair.sides[HWP_AFTER];
	double depths = depth_of(before) / depth_of(after);
	double scale = after->period / before->period;
	struct hwp_text note = { 0 };

	if (fmin(depth_of(before), depth_of(after)) >= LEAST_DEPTH &&
	    fmax(depths, 1 / depths) >= OTHER_DEPTH_RATIO)
		scale *= depths;
	diff->scales[HWP_BEFORE] = 1;
	diff->scales[HWP_AFTER] = scale;
	if (fabs(scale - 1) < NOTABLE_SCALE)
		return true;
	hwp_text_puts(&note, "the later records were taken at another rate, so each counts for ");
	hwp_text_double(&note, scale, scale < 0.1 ? 4 : 2);
	return hwp_pair_note(&diff->pair, &note);
}

/* These rows don't tell how their latencies or their branch records scatter. */
static int choose_for_instructions(struct hwpmu_diff *diff, struct hwpmu_error *err)
{
	const struct hwp_table *table = diff->tables;
	bool has_records = summary_of(&diff->pair.sides[HWP_BEFORE])->branches ||
			   summary_of(&diff->pair.sides[HWP_AFTER])->branches;

	if (table->order == HWPMU_BY_DEFAULT || table->order == HWPMU_BY_COUNT)
		diff->measure = HWP_MEASURE_OWN;
	if (diff->measure != HWP_MEASURE_LATENCY &&
	    (diff->measure != HWP_MEASURE_MISPREDICTIONS || !has_records))
		return 0;
	hwp_error_set(err, -EOPNOTSUPP, HWPMU_REASON_UNSUPPORTED,
		      "tables of %s can't be compared in this order, whose noise they don't tell",
		      table->kind->info.name);
	hwp_remedy(err, "Compare them by misses, or compare the table of %s.",
		   diff->measure == HWP_MEASURE_LATENCY ? "accesses" : "branches");
	return -EOPNOTSUPP;
}

int hwp_diff_choose_measure(struct hwpmu_diff *diff, struct hwpmu_error *err)
{
	const struct hwp_table *tables = diff->tables;
	uint32_t type = tables->kind->info.row_type;
	enum hwp_measure count = type == HWPMU_ROWS_CODE   ? HWP_MEASURE_OWN
				 : type == HWPMU_ROWS_DATA ? HWP_MEASURE_ACCESSES
							   : HWP_MEASURE_RECORDS;
	static const enum hwp_measure measures[] = {
		[HWPMU_BY_TOTAL] = HWP_MEASURE_TOTAL,
		[HWPMU_BY_LATENCY] = HWP_MEASURE_LATENCY,
		[HWPMU_BY_TLB_MISSES] = HWP_MEASURE_TLB_MISSES,
		[HWPMU_BY_MISPREDICTIONS] = HWP_MEASURE_MISPREDICTIONS,
		[HWPMU_BY_CYCLES] = HWP_MEASURE_CYCLES,
		[HWPMU_BY_MISSES] = HWP_MEASURE_MISSES,
	};

	if ((size_t)tables->order >= HWP_LENGTH(measures))
		return hwp_fail(err, -EOPNOTSUPP, HWPMU_REASON_UNSUPPORTED,
				"tables of %s can't be compared in this order",
				tables->kind->info.name);
	if (tables->order != HWPMU_BY_DEFAULT)
		diff->measure = tables->order == HWPMU_BY_COUNT ? count : measures[tables->order];
	else if (type == HWPMU_ROWS_CODE || type == HWPMU_ROWS_INSTRUCTION)
		diff->measure = HWP_MEASURE_RANKED;
	else if (has_cost(&tables[HWP_BEFORE]) && has_cost(&tables[HWP_AFTER]))
		diff->measure = type == HWPMU_ROWS_DATA ? HWP_MEASURE_LATENCY : HWP_MEASURE_CYCLES;
	else
		diff->measure = count;
	if (type == HWPMU_ROWS_INSTRUCTION)
		return choose_for_instructions(diff, err);
	if (type == HWPMU_ROWS_BRANCH && !scale_records(diff))
		return hwp_fail_memory(err);
	return diff->measure == HWP_MEASURE_TOTAL && tables->kind->counts_callers
		       ? hwp_pair_check_callers(&diff->pair, err)
		       : 0;
}

const char *hwp_diff_unit(const struct hwpmu_diff *diff)
{
	const char *unit = summary_of(&diff->pair.sides[HWP_AFTER])->unit;

	switch (diff->measure) {
	case HWP_MEASURE_LATENCY:
		return "cycles of latency";
	case HWP_MEASURE_TLB_MISSES:
		return "TLB misses";
	case HWP_MEASURE_RECORDS:
		return "records";
	case HWP_MEASURE_MISPREDICTIONS:
		return diff->scales[HWP_BEFORE] ? "mispredicted records" : "mispredictions";
	case HWP_MEASURE_MISSES:
		return "misses";
	case HWP_MEASURE_CYCLES:
		return "recorded cycles";
	default:
		return strcmp(unit, "count") == 0 ? "events" : unit;
	}
}

static struct hwp_amount amount_of(double value, double grain, uint64_t samples)
{
	return isnan(value) ? (struct hwp_amount){ 0 }
			    : (struct hwp_amount){ value, value * grain, samples };
}

/* A row may have been sampled more coarsely than its profile; but a long wait was timed. */
static double grain_of(const struct hwp_side *side, uint64_t events, uint64_t samples)
{
	return summary_of(side)->flags & HWPMU_SUMMARY_WALL
		       ? side->grain
		       : fmax(side->grain, hwp_share(events, samples));
}

static struct hwp_amount events_of(const struct hwp_side *side, uint64_t events, uint64_t samples)
{
	return amount_of((double)events, grain_of(side, events, samples), samples);
}

/* The sum of the squares is bounded from the percentiles, with what is left as one outlier. */
static double latency_grain(const struct hwpmu_data_row *row)
{
	const double bounds[] = { row->latency_p50, row->latency_p90, row->latency_p99 };
	static const double parts[] = { 0.5, 0.4, 0.1 };
	double rest = row->latency_total, squares = 0;

	for (size_t i = 0; i < HWP_LENGTH(parts); i++) {
		double cycles = parts[i] * (double)row->latency_samples * bounds[i];

		rest -= cycles;
		squares += cycles * bounds[i];
	}
	return (squares + (rest > 0 ? rest * rest : 0)) / row->latency_total;
}

static struct hwp_amount data_amount(const struct hwpmu_diff *diff, const struct hwp_side *side,
				     const struct hwpmu_data_row *row)
{
	double period = hwp_share(row->events, row->samples);
	double grain = grain_of(side, row->events, row->samples);

	if (diff->measure == HWP_MEASURE_LATENCY)
		return amount_of(row->latency_total * period, grain * latency_grain(row),
				 row->latency_samples);
	if (diff->measure == HWP_MEASURE_TLB_MISSES)
		return amount_of((double)row->tlb_misses * period, grain, row->tlb_misses);
	return events_of(side, row->events, row->samples);
}

/* A loop can fill all the records of a sample, so they come and go together. */
static struct hwp_amount branch_amount(const struct hwpmu_diff *diff, int index,
				       const struct hwpmu_branch_row *row)
{
	const struct hwp_side *side = &diff->pair.sides[index];
	double scale = diff->scales[index], depth = depth_of(side);

	if (diff->measure == HWP_MEASURE_MISPREDICTIONS)
		return amount_of(row->mispredictions * scale,
				 scale * (1 + (depth - 1) * row->misprediction_rate), row->count);
	if (diff->measure == HWP_MEASURE_CYCLES)
		return amount_of(row->cycles * scale, scale * depth * row->mean_cycles, row->count);
	return amount_of((double)row->count * scale, scale * depth, row->count);
}

/* In every order but the default, the first rank is a number of samples. */
static struct hwp_amount instruction_amount(const struct hwpmu_diff *diff,
					    const struct hwp_side *side,
					    const struct hwp_table_row *ranked)
{
	const struct hwpmu_instruction_row *row = &ranked->instruction;

	if (diff->measure == HWP_MEASURE_OWN)
		return events_of(side, row->events, row->samples);
	return amount_of((double)ranked->ranks[0] * hwp_share(row->events, row->samples),
			 grain_of(side, row->events, row->samples), ranked->ranks[0]);
}

struct hwp_amount hwp_diff_amount(const struct hwpmu_diff *diff, int index,
				  const struct hwp_table_row *row)
{
	const struct hwp_side *side = &diff->pair.sides[index];
	const struct hwpmu_code_row *code = &row->code;

	if (diff->tables->kind->info.row_type == HWPMU_ROWS_INSTRUCTION)
		return instruction_amount(diff, side, row);
	switch (diff->measure) {
	case HWP_MEASURE_RANKED:
		return amount_of((double)row->ranks[0], grain_of(side, code->events, code->samples),
				 code->samples);
	case HWP_MEASURE_OWN:
		return events_of(side, code->events, code->samples);
	case HWP_MEASURE_TOTAL:
		return events_of(side, code->total_events, code->total_samples);
	case HWP_MEASURE_ACCESSES:
	case HWP_MEASURE_LATENCY:
	case HWP_MEASURE_TLB_MISSES:
		return data_amount(diff, side, &row->data);
	default:
		return branch_amount(diff, index, &row->branch);
	}
}
