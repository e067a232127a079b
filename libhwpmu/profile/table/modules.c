/* The table of programs and libraries. */
#include "profile/table/code.h"

static bool count_module(struct hwp_code_rows *rows, uint32_t site, bool is_self)
{
	const struct hwp_report_module *module = hwp_report_module_of(rows->report, site);
	const uint32_t *id = &rows->report->sites.items[site].module;
	struct hwpmu_code_row *row = hwp_code_count(rows, id, sizeof(*id), is_self);

	if (row && !row->code.symbol) {
		row->code.symbol = hwp_report_string(rows->report, module->name);
		row->code.module = row->code.symbol;
		row->code.file = hwp_report_string(rows->report, module->path);
	}
	return row;
}

static int add_modules(struct hwp_table *table, struct hwpmu_error *err)
{
	return hwp_code_add_by_site(table, count_module, err);
}

static void fill_grid(struct hwp_grid *grid, const struct hwp_table *table)
{
	hwp_code_add_columns(grid, table, "path");
	for (size_t i = 0; i < table->rows.count; i++) {
		const struct hwpmu_code_row *row = &table->rows.items[i].code;

		hwp_code_add_figures(grid, table, row);
		hwp_grid_text(grid, "%s", row->code.symbol);
		hwp_grid_text(grid, "%s", row->code.file);
	}
}

const struct hwp_table_kind hwp_table_modules = {
	.info = { .kind = HWPMU_TABLE_MODULES,
		  .row_type = HWPMU_ROWS_CODE,
		  .orders = HWP_CODE_ORDERS,
		  .name = "modules",
		  .description =
			  "The hottest programs and libraries, each with its path as `file`." },
	.row_name = "module",
	.detail = HWP_DETAIL_FUNCTIONS,
	.counts_callers = true,
	.add_rows = add_modules,
	.fill_grid = fill_grid,
};
