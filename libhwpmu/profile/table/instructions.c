/* The table of single instructions. */
#include <inttypes.h>

#include "profile/table/costs.h"
#include "text/short_name.h"

static int add_rows(struct hwp_table *table, struct hwpmu_error *err)
{
	struct hwp_intern costs;
	bool ok = hwp_costs_by_instruction(&costs, table->view);

	for (uint32_t id = 0; ok && id < hwp_intern_count(&costs); id++) {
		struct hwpmu_instruction_row row = hwp_costs_row(
			table->view, hwp_costs_site(&costs, id), hwp_intern_value(&costs, id));

		ok = hwp_costs_rank(table, table->order, &row);
	}
	hwp_intern_clear(&costs);
	if (!ok)
		return hwp_fail_memory(err);
	table->remark = hwp_costs_imprecision(table->view->report);
	if (!table->rows.count && !(1U << table->order & HWP_COMMON_ORDERS))
		return hwp_costs_fail_order(table, err);
	return 0;
}

static void add_place(struct hwp_grid *grid, const struct hwpmu_instruction_row *row)
{
	const struct hwpmu_code_place *code = &row->code;

	if (code->address)
		hwp_text_printf(&grid->cells, "%" PRIx64, code->address);
	hwp_grid_end_cell(grid);
	hwp_shorten_name(&grid->cells, row->function);
	if (row->function_address)
		hwp_text_printf(&grid->cells, "+0x%" PRIx64, code->address - row->function_address);
	hwp_grid_end_cell(grid);
	if (code->line)
		hwp_text_printf(&grid->cells, "%s:%" PRIu32, hwp_file_name(code->file), code->line);
	hwp_grid_end_cell(grid);
	hwp_grid_text(grid, "%s", code->module);
}

static void fill_grid(struct hwp_grid *grid, const struct hwp_table *table)
{
	uint32_t columns = hwp_costs_columns(table);

	hwp_grid_column(grid, HWP_COLUMN_NUMBER, "share");
	hwp_grid_column(grid, HWP_COLUMN_NUMBER, "samples");
	hwp_costs_add_columns(grid, table, columns);
	hwp_grid_column(grid, HWP_COLUMN_NUMBER, "address");
	hwp_grid_column(grid, HWP_COLUMN_NAME, table->kind->row_name);
	hwp_grid_column(grid, HWP_COLUMN_NAME, "line");
	hwp_grid_column(grid, HWP_COLUMN_NAME, "module");
	for (size_t i = 0; i < table->rows.count; i++) {
		const struct hwpmu_instruction_row *row = &table->rows.items[i].instruction;

		hwp_grid_percent(grid, row->share);
		hwp_grid_count(grid, row->samples);
		hwp_costs_add_cells(grid, row, columns);
		add_place(grid, row);
	}
}

const struct hwp_table_kind hwp_table_instructions = {
	.info = { .kind = HWPMU_TABLE_INSTRUCTIONS,
		  .row_type = HWPMU_ROWS_INSTRUCTION,
		  .orders = HWP_MISS_ORDERS | 1U << HWPMU_BY_MISPREDICTIONS,
		  .name = "instructions",
		  .description = "The hottest instructions, with their misses, latencies and "
				 "mispredictions." },
	.row_name = "instruction",
	.detail = HWP_DETAIL_LINES,
	.add_rows = add_rows,
	.fill_grid = fill_grid,
};
