/* Readings as aligned columns. */
#include <inttypes.h>

#include "counter/render.h"
#include "text/grid.h"
#include "text/print.h"
#include "text/words.h"

static void add_name(struct hwp_grid *grid, const struct hwpmu_row *row)
{
	hwp_text_puts(&grid->cells, row->flags & HWPMU_ROW_PART ? "  " : "");
	hwp_print_name(&grid->cells, row->name, HWP_SYNTAX_ESCAPED);
	for (uint32_t i = 0; i < row->label_count; i++) {
		hwp_text_printf(&grid->cells, " %s=", row->labels[i].name);
		hwp_print_name(&grid->cells, row->labels[i].value, HWP_SYNTAX_ESCAPED);
	}
	hwp_grid_end_cell(grid);
}

static void add_amount(struct hwp_grid *grid, const struct hwpmu_value *value, const char *unit)
{
	double size = value->value < 0 ? -value->value : value->value;

	if (value->status == HWPMU_STATUS_NOT_MEASURED)
		hwp_text_puts(&grid->cells, "-");
	else if (value->value == (double)value->count)
		hwp_text_printf(&grid->cells, "%" PRIu64, value->count);
	else if (size < 0.001)
		hwp_text_double(&grid->cells, value->value, -1);
	else
		hwp_text_double(&grid->cells, value->value, size < 1000 ? 4 : 0);
	hwp_grid_end_cell(grid);
	hwp_print_name(&grid->cells, unit, HWP_SYNTAX_ESCAPED);
	hwp_grid_end_cell(grid);
}

static void add_scope_and_status(struct hwp_grid *grid, struct hwpmu_value value)
{
	const char *cause = hwpmu_value_cause(value.flags);

	hwp_grid_text(grid, "%s", hwpmu_scope_name(value.scope));
	value.scope = HWPMU_SCOPE_DEFAULT;
	hwp_print_status(&grid->cells, &value);
	if (cause)
		hwp_text_printf(&grid->cells, ": %s", cause);
	hwp_grid_end_cell(grid);
}

void hwp_render_table(const struct hwp_rows *rows, struct hwp_text *text)
{
	struct hwp_grid grid = { 0 };

	hwp_grid_column(&grid, HWP_COLUMN_NAME, "name");
	hwp_grid_column(&grid, HWP_COLUMN_NUMBER, "value");
	hwp_grid_column(&grid, HWP_COLUMN_UNIT, "");
	hwp_grid_column(&grid, HWP_COLUMN_NUMBER, "recent");
	hwp_grid_column(&grid, HWP_COLUMN_UNIT, "");
	hwp_grid_column(&grid, HWP_COLUMN_NAME, "scope");
	hwp_grid_column(&grid, HWP_COLUMN_NAME, "status");
	for (size_t i = 0; i < rows->count; i++) {
		const struct hwpmu_row *row = rows->items[i];
		bool has_rate = row->rate.status != HWPMU_STATUS_NOT_MEASURED;

		add_name(&grid, row);
		add_amount(&grid, &row->value, row->value.unit);
		add_amount(&grid, &row->rate, has_rate ? row->rate.unit : "");
		add_scope_and_status(&grid, row->value);
	}
	hwp_grid_finish(&grid, text);
}
