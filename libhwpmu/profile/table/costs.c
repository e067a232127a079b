#include "profile/table/costs.h"

#include <math.h>

static void add_outcomes(struct hwp_outcome_sums *total, const struct hwp_outcome_sums *more)
{
	total->accesses += more->accesses;
	total->branches += more->branches;
	for (int i = 0; i < HWP_OUTCOMES; i++) {
		total->known[i] += more->known[i];
		total->sums[i] += more->sums[i];
	}
}

void hwp_costs_add(struct hwp_costs *total, const struct hwp_costs *more)
{
	total->samples += more->samples;
	total->events += more->events;
	add_outcomes(&total->outcomes, &more->outcomes);
}

static bool charge(struct hwp_intern *costs, const struct hwp_view *view, uint32_t region,
		   uint32_t site, const struct hwp_costs *more)
{
	struct hwp_costs *total;

	if (!view->includes[region])
		return true;
	total = hwp_intern_at(costs, &view->report->sites.items[site].first_alike, sizeof(site));
	if (total)
		hwp_costs_add(total, more);
	return total;
}

bool hwp_costs_by_instruction(struct hwp_intern *costs, const struct hwp_view *view)
{
	const struct hwp_tally *tally = &view->report->tally;
	bool ok = true;

	*costs = HWP_INTERN_OF(struct hwp_costs);
	for (uint32_t id = 0; ok && id < hwp_intern_count(&tally->stacks); id++) {
		struct hwp_tally_stack stack = hwp_tally_stack(tally, id);

		ok = charge(costs, view, stack.region, stack.sampled,
			    &(struct hwp_costs){ stack.sums->samples, stack.sums->events });
	}
	for (uint32_t id = 0; ok && id < hwp_intern_count(&tally->outcomes); id++) {
		const struct hwp_outcome_key *key = hwp_intern_key(&tally->outcomes, id);
		const struct hwp_outcome_sums *sums = hwp_intern_value(&tally->outcomes, id);

		ok = charge(costs, view, key->region, key->site,
			    &(struct hwp_costs){ .outcomes = *sums });
	}
	for (uint32_t id = 0; ok && id < hwp_intern_count(&tally->branches); id++) {
		const struct hwp_edge_key *key = hwp_intern_key(&tally->branches, id);
		const struct hwp_edge_sums *sums = hwp_intern_value(&tally->branches, id);
		struct hwp_costs taken = { .outcomes.branches = sums->count };

		taken.outcomes.known[HWP_OUTCOME_MISPREDICTION] = sums->measured;
		taken.outcomes.sums[HWP_OUTCOME_MISPREDICTION] = sums->cost;
		ok = charge(costs, view, key->region, key->from, &taken);
	}
	return ok;
}

struct hwp_line_key hwp_costs_function(const struct hwp_report *report, uint32_t site)
{
	const struct hwp_report_site *named = &report->sites.items[site];

	return (struct hwp_line_key){
		.function_address = hwp_report_function_key(report, site),
		.module = named->module,
		.function = hwp_report_frame(report, site, named->frame_count - 1)->function,
	};
}

static double sum_of(const struct hwp_outcome_sums *sums, enum hwp_outcome outcome)
{
	return sums->known[outcome] ? (double)sums->sums[outcome] : NAN;
}

static double mean_of(const struct hwp_outcome_sums *sums, enum hwp_outcome outcome)
{
	return sums->known[outcome] ? hwp_share(sums->sums[outcome], sums->known[outcome]) : NAN;
}

/* What never missed a cache never missed the next. */
static double misses_after(double earlier, const struct hwp_outcome_sums *sums,
			   enum hwp_outcome outcome)
{
	return !sums->known[outcome] && earlier == 0 ? 0 : sum_of(sums, outcome);
}

struct hwpmu_instruction_row hwp_costs_row(const struct hwp_view *view, uint32_t site,
					   const struct hwp_costs *costs)
{
	const struct hwp_report *report = view->report;
	const struct hwp_outcome_sums *sums = &costs->outcomes;
	struct hwpmu_instruction_row row = {
		.code = hwp_report_place(report, site, 0),
		.function = hwp_report_string(report, hwp_costs_function(report, site).function),
		.function_address = report->sites.items[site].function_address,
		.samples = costs->samples,
		.events = costs->events,
		.share = hwp_share(costs->events, view->sums.events),
		.accesses = sums->accesses,
		.l1_misses = sum_of(sums, HWP_OUTCOME_L1_MISS),
		.l1_miss_rate = mean_of(sums, HWP_OUTCOME_L1_MISS),
		.op_cache_misses = sum_of(sums, HWP_OUTCOME_OP_CACHE_MISS),
		.l1_tlb_misses = sum_of(sums, HWP_OUTCOME_L1_TLB_MISS),
		.tlb_misses = sum_of(sums, HWP_OUTCOME_TLB_MISS),
		.latency_total = sum_of(sums, HWP_OUTCOME_LATENCY),
		.mean_latency = mean_of(sums, HWP_OUTCOME_LATENCY),
		.branches = sums->branches,
		.mispredictions = sum_of(sums, HWP_OUTCOME_MISPREDICTION),
		.misprediction_rate = mean_of(sums, HWP_OUTCOME_MISPREDICTION),
		.assembly = "",
		.source = "",
		.function_share = NAN,
	};

	row.l2_misses = misses_after(row.l1_misses, sums, HWP_OUTCOME_L2_MISS);
	row.l3_misses = misses_after(row.l2_misses, sums, HWP_OUTCOME_L3_MISS);
	return row;
}

static double figure_for(enum hwpmu_table_order order, const struct hwpmu_instruction_row *row)
{
	switch (order) {
	case HWPMU_BY_COUNT:
		return (double)row->samples;
	case HWPMU_BY_LATENCY:
		return row->latency_total;
	case HWPMU_BY_MISSES:
		/* Early Zen 3 does not say which fetches miss L1. */
		return isnan(row->l1_misses) ? row->l2_misses : row->l1_misses;
	case HWPMU_BY_TLB_MISSES:
		return row->tlb_misses;
	case HWPMU_BY_MISPREDICTIONS:
		return row->mispredictions;
	default:
		return (double)row->events;
	}
}

bool hwp_costs_rank(struct hwp_table *table, enum hwpmu_table_order order,
		    const struct hwpmu_instruction_row *row)
{
	double figure = figure_for(order, row);
	struct hwp_table_row ranked = { .name = row->function, .instruction = *row };

	if (isnan(figure))
		return true;
	ranked.ranks[0] = figure < 0x1p64 ? (uint64_t)figure : UINT64_MAX;
	ranked.ranks[1] = row->samples + row->branches;
	return HWP_PUSH(&table->rows, ranked);
}

int hwp_costs_fail_order(const struct hwp_table *table, struct hwpmu_error *err)
{
	const char *source = table->view->report->tally.summary.source;
	bool of_branches = table->order == HWPMU_BY_MISPREDICTIONS;

	if (!table->view->sums.samples)
		return hwp_view_fail_no_samples(table->view, err);
	if (table->order == HWPMU_BY_LATENCY)
		return hwp_view_fail_no_latency(table->view, err);
	hwp_error_set(err, -ENODATA, HWPMU_REASON_EMPTY, "the samples of %s say nothing of %s",
		      source,
		      of_branches			? "mispredictions"
		      : table->order == HWPMU_BY_MISSES ? "cache misses"
							: "the TLB");
	hwp_remedy(err, "That takes IBS, or the samples of %s.",
		   of_branches ? HWP_TERM_OPEN_LBR : HWP_TERM_OPEN_MEMORY);
	return -ENODATA;
}

const char *hwp_costs_imprecision(const struct hwp_report *report)
{
	const struct hwp_tally *tally = &report->tally;

	if (tally->has_fetches)
		return "addresses are not precise: a fetch reads a block of several instructions, "
		       "and counts for the one at which it starts";
	/* A fault stops at the instruction that caused it. */
	if (tally->summary.flags & (HWPMU_SUMMARY_PRECISE | HWPMU_SUMMARY_PAGE_FAULTS) ||
	    !tally->summary.samples)
		return NULL;
	if (tally->summary.branches)
		return "the addresses of samples are not precise, and may lie a few instructions "
		       "after the cause; those of branches are";
	return "addresses are not precise: a sample may land a few instructions after its cause, "
	       "so look at the ones before a hot one too";
}

enum style {
	COUNT,
	PERCENT,
};

#define FIGURE(name) offsetof(struct hwpmu_instruction_row, name)

/* The headings are for ops, and where they differ, for fetches or branch records. */
static const struct {
	size_t offset;
	enum style style;
	const char *heading, *of_fetches, *of_records;
} figures[] = {
	{ FIGURE(op_cache_misses), COUNT, "op cache miss" },
	{ FIGURE(l1_misses), COUNT, "L1 miss", "L1i miss" },
	{ FIGURE(l2_misses), COUNT, "L2 miss" },
	{ FIGURE(l3_misses), COUNT, "L3 miss" },
	{ FIGURE(l1_tlb_misses), COUNT, "L1 ITLB miss" },
	{ FIGURE(tlb_misses), COUNT, "TLB miss", "L2 ITLB miss" },
	{ FIGURE(mean_latency), COUNT, "mean cycles" },
	{ FIGURE(mispredictions), COUNT, "mispredicted" },
	{ FIGURE(misprediction_rate), PERCENT, "of runs", NULL, "of taken" },
};

/* The bit after those of the figures. */
#define TAKEN_COLUMN HWP_BIT(HWP_LENGTH(figures))

static double figure_at(const struct hwpmu_instruction_row *row, size_t index)
{
	return *(const double *)(const void *)((const char *)row + figures[index].offset);
}

uint32_t hwp_costs_columns(const struct hwp_table *table)
{
	uint32_t columns = table->view->report->tally.summary.branches ? TAKEN_COLUMN : 0;

	for (size_t row = 0; row < table->rows.count; row++)
		for (size_t i = 0; i < HWP_LENGTH(figures); i++)
			columns |= isnan(figure_at(&table->rows.items[row].instruction, i))
					   ? 0
					   : 1U << i;
	return columns;
}

void hwp_costs_add_columns(struct hwp_grid *grid, const struct hwp_table *table, uint32_t columns)
{
	if (columns & TAKEN_COLUMN)
		hwp_grid_column(grid, HWP_COLUMN_NUMBER, "taken");
	for (size_t i = 0; i < HWP_LENGTH(figures); i++) {
		const char *heading = figures[i].heading;

		if (figures[i].of_fetches && table->view->report->tally.has_fetches)
			heading = figures[i].of_fetches;
		if (figures[i].of_records && (columns & TAKEN_COLUMN))
			heading = figures[i].of_records;
		if (columns & 1U << i)
			hwp_grid_column(grid, HWP_COLUMN_NUMBER, heading);
	}
}

void hwp_costs_add_cells(struct hwp_grid *grid, const struct hwpmu_instruction_row *row,
			 uint32_t columns)
{
	if ((columns & TAKEN_COLUMN) && row && row->branches)
		hwp_grid_count(grid, row->branches);
	else if (columns & TAKEN_COLUMN)
		hwp_grid_end_cell(grid);
	for (size_t i = 0; i < HWP_LENGTH(figures); i++) {
		double figure = row ? figure_at(row, i) : NAN;

		if (!(columns & 1U << i))
			continue;
		if (isnan(figure))
			hwp_grid_end_cell(grid);
		else if (figures[i].style == PERCENT)
			hwp_grid_percent(grid, figure);
		else
			hwp_grid_number(grid, figure + 0.5, 0);
	}
}
