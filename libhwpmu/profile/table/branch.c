/* Tables of taken branches, and of the ranges between them. */
#include <inttypes.h>
#include <math.h>

#include "profile/report/edges.h"
#include "profile/table/table.h"
#include "text/short_name.h"

static bool add_row(struct hwp_table *table, const struct hwp_edge_key *key,
		    const struct hwp_edge_sums *sums, uint64_t total)
{
	bool is_range = table->kind == &hwp_table_ranges;
	bool by_cost = table->order == HWPMU_BY_DEFAULT ? is_range : table->order != HWPMU_BY_COUNT;
	double cost = sums->measured ? (double)sums->cost : NAN;
	double mean = sums->measured ? cost / (double)sums->measured : NAN;
	struct hwp_table_row row = {
		.ranks = { by_cost ? sums->cost : sums->count, by_cost ? sums->count : sums->cost },
		.branch = {
			.from = hwp_report_place(table->view->report, key->from, 0),
			.to = hwp_report_place(table->view->report, key->to, 0),
			.count = sums->count,
			.share = hwp_share(sums->count, total),
			.mispredictions = is_range ? NAN : cost,
			.misprediction_rate = is_range ? NAN : mean,
			.cycles = is_range ? cost : NAN,
			.mean_cycles = is_range ? mean : NAN,
		},
	};

	row.name = row.branch.from.symbol;
	return HWP_PUSH(&table->rows, row);
}

static int add_edges(struct hwp_table *table, const struct hwp_intern *edges,
		     struct hwpmu_error *err)
{
	uint64_t total = 0;
	uint64_t measured = 0;

	for (uint32_t id = 0; id < hwp_intern_count(edges); id++) {
		const struct hwp_edge_sums *sums = hwp_intern_value(edges, id);

		total += sums->count;
		measured += sums->measured;
	}
	if (!total)
		return hwp_view_fail_no_branches(table->view, err);
	if (!measured && table->order != HWPMU_BY_DEFAULT && table->order != HWPMU_BY_COUNT)
		return hwp_fail(err, -ENODATA, HWPMU_REASON_EMPTY,
				"the branch records of %s say nothing of %s",
				table->view->report->tally.summary.source,
				table->order == HWPMU_BY_CYCLES ? "cycles" : "mispredictions");
	for (uint32_t id = 0; id < hwp_intern_count(edges); id++)
		if (!add_row(table, hwp_intern_key(edges, id), hwp_intern_value(edges, id), total))
			return hwp_fail_memory(err);
	return 0;
}

static int add_rows(struct hwp_table *table, struct hwpmu_error *err)
{
	const struct hwp_tally *tally = &table->view->report->tally;
	const struct hwp_intern *all =
		table->kind == &hwp_table_ranges ? &tally->ranges : &tally->branches;
	struct hwp_intern edges;
	int rc;

	if (hwp_edges_merge(&edges, all, table->view, HWP_ANY_MODULE))
		rc = add_edges(table, &edges, err);
	else
		rc = hwp_fail_memory(err);
	hwp_intern_clear(&edges);
	return rc;
}

static void add_instruction(struct hwp_grid *grid, const struct hwpmu_code_place *place)
{
	if (place->line) {
		hwp_table_add_line_cell(grid, place);
		return;
	}
	hwp_shorten_name(&grid->cells, place->symbol);
	hwp_grid_text(grid, " %s@0x%" PRIx64, place->module, place->address);
}

static void fill_grid(struct hwp_grid *grid, const struct hwp_table *table)
{
	bool is_ranges = table->kind == &hwp_table_ranges;

	hwp_grid_column(grid, HWP_COLUMN_NUMBER, "share");
	hwp_grid_column(grid, HWP_COLUMN_NUMBER, is_ranges ? "passes" : "taken");
	hwp_grid_column(grid, HWP_COLUMN_NUMBER, is_ranges ? "cycles" : "mispredicted");
	hwp_grid_column(grid, HWP_COLUMN_NUMBER, is_ranges ? "a pass" : "of taken");
	hwp_grid_column(grid, HWP_COLUMN_NAME, "from");
	hwp_grid_column(grid, HWP_COLUMN_NAME, "to");
	for (size_t i = 0; i < table->rows.count; i++) {
		const struct hwpmu_branch_row *row = &table->rows.items[i].branch;

		hwp_grid_percent(grid, row->share);
		hwp_grid_count(grid, row->count);
		hwp_grid_number(grid, is_ranges ? row->cycles : row->mispredictions, 0);
		if (is_ranges)
			hwp_grid_number(grid, row->mean_cycles, 1);
		else
			hwp_grid_percent(grid, row->misprediction_rate);
		add_instruction(grid, &row->from);
		add_instruction(grid, &row->to);
	}
}

const struct hwp_table_kind hwp_table_branches = {
	.info = { .kind = HWPMU_TABLE_BRANCHES,
		  .row_type = HWPMU_ROWS_BRANCH,
		  .orders = HWP_COMMON_ORDERS | 1U << HWPMU_BY_MISPREDICTIONS,
		  .name = "branches",
		  .description = "The branches that were taken most." },
	.row_name = "branch",
	.detail = HWP_DETAIL_LINES,
	.add_rows = add_rows,
	.fill_grid = fill_grid,
};

const struct hwp_table_kind hwp_table_ranges = {
	.info = { .kind = HWPMU_TABLE_RANGES,
		  .row_type = HWPMU_ROWS_BRANCH,
		  .orders = HWP_COMMON_ORDERS | 1U << HWPMU_BY_CYCLES,
		  .name = "ranges",
		  .description = "The costliest runs of code without a taken branch." },
	.row_name = "range",
	.detail = HWP_DETAIL_LINES,
	.add_rows = add_rows,
	.fill_grid = fill_grid,
};
