/* The table of what fetching each function's code cost. */
#include "profile/table/costs.h"

struct function {
	uint32_t site;
	struct hwp_costs costs;
};

static bool add_up(struct hwp_intern *functions, const struct hwp_view *view)
{
	struct hwp_intern costs;
	bool ok = hwp_costs_by_instruction(&costs, view);

	for (uint32_t id = 0; ok && id < hwp_intern_count(&costs); id++) {
		uint32_t site = hwp_costs_site(&costs, id);
		struct hwp_line_key key = hwp_costs_function(view->report, site);
		struct function *function = hwp_intern_at(functions, &key, sizeof(key));

		ok = function;
		if (ok) {
			function->site = site;
			hwp_costs_add(&function->costs, hwp_intern_value(&costs, id));
		}
	}
	hwp_intern_clear(&costs);
	return ok;
}

static bool add_row(struct hwp_table *table, const struct function *function)
{
	struct hwpmu_instruction_row row =
		hwp_costs_row(table->view, function->site, &function->costs);

	row.code = (struct hwpmu_code_place){ row.function, row.code.module, "",
					      row.function_address };
	if (!hwp_costs_rank(table, table->order, &row))
		return false;
	if (table->order == HWPMU_BY_DEFAULT)
		table->rows.items[table->rows.count - 1].ranks[0] =
			function->costs.outcomes.sums[HWP_OUTCOME_LATENCY];
	return true;
}

static int fail_no_fetches(const struct hwp_view *view, struct hwpmu_error *err)
{
	if (!view->sums.samples)
		return hwp_view_fail_no_samples(view, err);
	hwp_error_set(err, -ENODATA, HWPMU_REASON_EMPTY,
		      "the samples of %s say nothing of instruction fetches",
		      view->report->tally.summary.source);
	hwp_remedy(err, "That takes the registers of AMD IBS's fetch unit, as from 'hwpmu ibs "
			"--fetch', or a recording of perf record -R -e ibs_fetch//.");
	return -ENODATA;
}

static int add_rows(struct hwp_table *table, struct hwpmu_error *err)
{
	struct hwp_intern functions = HWP_INTERN_OF(struct function);
	bool ok;

	if (!table->view->report->tally.has_fetches)
		return fail_no_fetches(table->view, err);
	ok = add_up(&functions, table->view);
	for (uint32_t id = 0; ok && id < hwp_intern_count(&functions); id++)
		ok = add_row(table, hwp_intern_value(&functions, id));
	hwp_intern_clear(&functions);
	if (!ok)
		return hwp_fail_memory(err);
	return table->rows.count ? 0 : hwp_costs_fail_order(table, err);
}

static void fill_grid(struct hwp_grid *grid, const struct hwp_table *table)
{
	uint32_t columns = hwp_costs_columns(table);

	hwp_grid_column(grid, HWP_COLUMN_NUMBER, "share");
	hwp_grid_column(grid, HWP_COLUMN_NUMBER, "fetches");
	hwp_costs_add_columns(grid, table, columns);
	hwp_grid_column(grid, HWP_COLUMN_NAME, table->kind->row_name);
	hwp_grid_column(grid, HWP_COLUMN_NAME, "module");
	for (size_t i = 0; i < table->rows.count; i++) {
		const struct hwpmu_instruction_row *row = &table->rows.items[i].instruction;

		hwp_grid_percent(grid, row->share);
		hwp_grid_count(grid, row->samples);
		hwp_costs_add_cells(grid, row, columns);
		hwp_table_add_line_cell(grid, &row->code);
		hwp_grid_text(grid, "%s", row->code.module);
	}
}

const struct hwp_table_kind hwp_table_fetches = {
	.info = { .kind = HWPMU_TABLE_FETCHES,
		  .row_type = HWPMU_ROWS_INSTRUCTION,
		  .orders = HWP_MISS_ORDERS,
		  .name = "fetches",
		  .description = "The functions whose code took longest to fetch, with their "
				 "instruction-cache and ITLB misses." },
	.row_name = "function",
	.detail = HWP_DETAIL_FUNCTIONS,
	.add_rows = add_rows,
	.fill_grid = fill_grid,
};
