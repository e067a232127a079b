/* Tables of functions, and of their source lines. */
#include "profile/table/code.h"

static bool count_function(struct hwp_code_rows *rows, uint32_t site, bool is_self)
{
	const struct hwp_report_site *named = &rows->report->sites.items[site];
	uint32_t outermost = named->frame_count - 1;
	struct hwp_line_key key = {
		.function_address = hwp_report_function_key(rows->report, site),
		.module = named->module,
		.function = hwp_report_frame(rows->report, site, outermost)->function,
	};
	struct hwpmu_code_row *row = hwp_code_count(rows, &key, sizeof(key), is_self);

	if (row && !row->code.symbol) {
		row->code = hwp_report_place(rows->report, site, outermost);
		row->code.address = named->function_address;
		row->code.file = "";
		row->code.line = 0;
	}
	return row;
}

static bool count_lines(struct hwp_code_rows *rows, uint32_t site, bool is_self)
{
	for (uint32_t i = 0; i < rows->report->sites.items[site].frame_count; i++) {
		struct hwp_line_key key = hwp_line_key(rows->report, site, i);
		struct hwpmu_code_place place = hwp_report_place(rows->report, site, i);
		struct hwpmu_code_row *row =
			hwp_code_count(rows, &key, sizeof(key), is_self && i == 0);

		if (!row)
			return false;
		if (!row->code.symbol || place.address < row->code.address)
			row->code = place;
	}
	return true;
}

static int add_functions(struct hwp_table *table, struct hwpmu_error *err)
{
	return hwp_code_add_by_site(table, count_function, err);
}

static int add_lines(struct hwp_table *table, struct hwpmu_error *err)
{
	return hwp_code_add_by_site(table, count_lines, err);
}

static void fill_grid(struct hwp_grid *grid, const struct hwp_table *table)
{
	hwp_code_add_columns(grid, table, "module");
	for (size_t i = 0; i < table->rows.count; i++) {
		const struct hwpmu_code_row *row = &table->rows.items[i].code;

		hwp_code_add_figures(grid, table, row);
		hwp_table_add_line_cell(grid, &row->code);
		hwp_grid_text(grid, "%s", row->code.module);
	}
}

const struct hwp_table_kind hwp_table_functions = {
	.info = { .kind = HWPMU_TABLE_FUNCTIONS,
		  .row_type = HWPMU_ROWS_CODE,
		  .orders = HWP_CODE_ORDERS,
		  .name = "functions",
		  .description = "The hottest functions; by total, with their callees." },
	.row_name = "function",
	.detail = HWP_DETAIL_FUNCTIONS,
	.counts_callers = true,
	.add_rows = add_functions,
	.fill_grid = fill_grid,
};

const struct hwp_table_kind hwp_table_lines = {
	.info = { .kind = HWPMU_TABLE_LINES,
		  .row_type = HWPMU_ROWS_CODE,
		  .orders = HWP_CODE_ORDERS,
		  .name = "lines",
		  .description = "The hottest source lines." },
	.row_name = "line",
	.detail = HWP_DETAIL_LINES,
	.counts_callers = true,
	.add_rows = add_lines,
	.fill_grid = fill_grid,
};
