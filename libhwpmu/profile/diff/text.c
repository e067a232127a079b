/* A comparison as text for people. */
#include <inttypes.h>
#include <math.h>

#include "profile/diff/diff.h"
#include "text/short_name.h"

#define WIDEST_COLUMN 48
#define NOISE_MARK "~"

static bool is_time(const struct hwpmu_diff_row *row)
{
	return strcmp(row->unit, "nanoseconds") == 0;
}

/* Time is in milliseconds, with a decimal. */
static void print_amount(struct hwp_text *out, const struct hwpmu_diff_row *row, double amount)
{
	double steps = fmin(round(fabs(amount) / (is_time(row) ? 1e5 : 1)), 0x1p63);

	hwp_print_count(out, (uint64_t)steps / (is_time(row) ? 10 : 1));
	if (is_time(row))
		hwp_text_printf(out, ".%u", (unsigned)((uint64_t)steps % 10));
}

static const char *sign_of(const struct hwpmu_diff_row *row)
{
	return row->change > 0 ? "+" : row->change < 0 ? "-" : "";
}

static void print_ratio(struct hwp_text *out, const struct hwpmu_diff_row *row)
{
	if (row->before <= 0 || row->after <= 0) {
		hwp_text_puts(out, row->after > 0 ? "new" : row->before > 0 ? "gone" : "none");
		return;
	}
	hwp_text_puts(out, sign_of(row));
	hwp_print_percent(out, fabs(row->change) / row->before);
}

void hwp_print_change(struct hwp_text *out, const struct hwpmu_diff_row *row)
{
	const char *unit = is_time(row) ? "ms" : row->unit;

	hwp_text_puts(out, "from ");
	print_amount(out, row, row->before);
	hwp_text_puts(out, " to ");
	print_amount(out, row, row->after);
	hwp_text_printf(out, " %s (", unit);
	print_ratio(out, row);
	hwp_text_puts(out,
		      row->flags & HWPMU_CHANGE_WITHIN_NOISE ? "), within sampling noise" : ")");
}

static void add_amount(struct hwp_grid *grid, const struct hwpmu_diff_row *row, double amount)
{
	print_amount(&grid->cells, row, amount);
	hwp_grid_end_cell(grid);
}

static void add_place(struct hwp_grid *grid, const struct hwpmu_code_place *place)
{
	if (!place->address) {
		hwp_table_add_line_cell(grid, place);
		return;
	}
	hwp_shorten_name(&grid->cells, place->symbol);
	hwp_grid_text(grid, " @0x%" PRIx64, place->address);
}

static void add_row(struct hwp_grid *grid, const struct hwpmu_diff *diff,
		    const struct hwpmu_diff_row *row)
{
	const struct hwp_table_kind *kind = diff->tables->kind;
	bool is_data = kind->info.row_type == HWPMU_ROWS_DATA;

	hwp_grid_text(grid, "%s", row->flags & HWPMU_CHANGE_WITHIN_NOISE ? NOISE_MARK : "");
	hwp_text_puts(&grid->cells, sign_of(row));
	add_amount(grid, row, row->change);
	print_ratio(&grid->cells, row);
	hwp_grid_end_cell(grid);
	add_amount(grid, row, row->before);
	add_amount(grid, row, row->after);
	add_amount(grid, row, row->margin);
	if (is_data)
		add_place(grid, &(struct hwpmu_code_place){ .symbol = row->symbol });
	else if (!*row->code.module)
		hwp_grid_text(grid, "%s", row->symbol);
	else
		add_place(grid, &row->code);
	if (row->flags & HWPMU_CHANGE_WITH_LIBRARIES)
		hwp_grid_text(grid, "with its library calls");
	else
		add_place(grid, is_data ? &row->code : &row->to);
	if (kind == &hwp_table_threads)
		hwp_grid_text(grid, "%s", row->process);
	else
		hwp_grid_text(grid, "%s", kind == &hwp_table_modules ? "" : row->code.module);
}

static void print_rows(const struct hwpmu_diff *diff, struct hwp_text *out)
{
	static const char *const figures[][2] = { { "", "" },
						  { "change", "change ms" },
						  { "", "" },
						  { "before", "before ms" },
						  { "after", "after ms" },
						  { "noise", "noise ms" } };
	const struct hwp_table_kind *kind = diff->tables->kind;
	bool is_branches = kind->info.row_type == HWPMU_ROWS_BRANCH;
	bool has_module = kind == &hwp_table_functions || kind == &hwp_table_fetches ||
			  (diff->identity & HWP_BY_LINE);
	struct hwp_grid grid = { .widest_column = WIDEST_COLUMN };

	for (size_t i = 0; i < HWP_LENGTH(figures); i++)
		hwp_grid_column(&grid, HWP_COLUMN_NUMBER, figures[i][is_time(&diff->total.row)]);
	hwp_grid_column(&grid, HWP_COLUMN_NAME, is_branches ? "from" : kind->row_name);
	hwp_grid_column(&grid, HWP_COLUMN_NAME,
			is_branches		      ? "to"
			: kind == &hwp_table_accesses ? "from"
						      : "");
	hwp_grid_column(&grid, HWP_COLUMN_NAME,
			has_module		     ? "module"
			: kind == &hwp_table_threads ? "process"
						     : "");
	for (size_t i = 0; i < diff->changes.count; i++)
		add_row(&grid, diff, &diff->changes.items[i].row);
	hwp_grid_finish(&grid, out);
}

static void print_verdict(const struct hwpmu_diff *diff, struct hwp_text *out)
{
	if (!diff->beyond_noise) {
		hwp_text_puts(out,
			      "No row changed by more than sampling noise (" NOISE_MARK ").\n");
		return;
	}
	hwp_print_count(out, diff->beyond_noise);
	hwp_text_puts(out, " of ");
	hwp_print_count(out, diff->row_count);
	hwp_text_printf(out, " row%s changed by more than sampling noise%s.\n",
			diff->row_count == 1 ? "" : "s",
			diff->beyond_noise < diff->row_count ? "; " NOISE_MARK " marks the others"
							     : "");
}

void hwp_diff_print(const struct hwpmu_diff *diff, struct hwp_text *out)
{
	const char *note;

	for (int i = 0; i < HWP_SIDES; i++) {
		hwp_text_printf(out, "%-6s  ", diff->pair.sides[i].name);
		hwp_view_print(&diff->pair.sides[i].view, out, HWP_SYNTAX_PLAIN);
		hwp_text_puts(out, "\n");
	}
	hwp_text_puts(out, "total   ");
	hwp_print_change(out, &diff->total.row);
	hwp_text_puts(out, "\n\n");
	print_rows(diff, out);
	hwp_text_puts(out, "\n");
	print_verdict(diff, out);
	for (size_t i = 0; (note = hwpmu_diff_note(diff, i)); i++)
		hwp_text_printf(out, "note: %s\n", note);
}
