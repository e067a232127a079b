/* The table of regions. */
#include "profile/table/code.h"

static bool count_regions(struct hwp_code_rows *rows)
{
	uint32_t id = rows->stack.region;

	do {
		const struct hwp_report_region *region = &rows->report->regions.items[id];
		struct hwpmu_code_row *row =
			hwp_code_count(rows, &id, sizeof(id), id == rows->stack.region);

		if (!row)
			return false;
		row->code = HWP_NO_PLACE;
		row->code.symbol = hwp_report_string(rows->report, region->path);
		id = region->parent;
	} while (id != HWP_REGION_NONE);
	return true;
}

static int add_regions(struct hwp_table *table, struct hwpmu_error *err)
{
	return hwp_code_add_by_stack(table, count_regions, err);
}

static void fill_grid(struct hwp_grid *grid, const struct hwp_table *table)
{
	hwp_code_add_columns(grid, table, "");
	for (size_t i = 0; i < table->rows.count; i++) {
		const struct hwpmu_code_row *row = &table->rows.items[i].code;

		hwp_code_add_figures(grid, table, row);
		hwp_grid_text(grid, "%s", row->code.symbol);
		hwp_grid_end_cell(grid);
	}
}

const struct hwp_table_kind hwp_table_regions = {
	.info = { .kind = HWPMU_TABLE_REGIONS,
		  .row_type = HWPMU_ROWS_CODE,
		  .orders = HWP_CODE_ORDERS,
		  .needs_labels = true,
		  .name = "regions",
		  .description = "The regions, each with its path as `symbol`." },
	.row_name = "region",
	.detail = HWP_DETAIL_FUNCTIONS,
	.add_rows = add_regions,
	.fill_grid = fill_grid,
};
