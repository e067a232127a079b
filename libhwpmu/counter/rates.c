/* Readings as one line for each part, with a column for each event or metric. */
#include <string.h>

#include "core/array.h"
#include "core/parse.h"
#include "counter/render.h"
#include "text/grid.h"
#include "text/print.h"
#include "text/words.h"

#define MIB (1024.0 * 1024.0)

struct names {
	const char **items;
	size_t count;
	size_t capacity;
};

struct sheet {
	struct names labels, columns;
	struct hwp_rows lines; /* the first row of each, for its labels */
	const struct hwpmu_row **cells; /* line by line */
	size_t last_line;
};

static bool is_part(const struct hwpmu_row *row)
{
	return row->flags & HWPMU_ROW_PART;
}

static size_t index_of(const struct names *names, const char *name)
{
	size_t i = 0;

	while (i < names->count && strcmp(names->items[i], name) != 0)
		i++;
	return i;
}

static bool add_name(struct names *names, const char *name)
{
	return index_of(names, name) < names->count || HWP_PUSH(names, name);
}

/* Whether the labels of `row` begin with all those of `whole`. */
static bool belongs_to(const struct hwpmu_row *row, const struct hwpmu_row *whole)
{
	for (uint32_t i = 0; i < whole->label_count; i++)
		if (i == row->label_count ||
		    strcmp(row->labels[i].name, whole->labels[i].name) != 0 ||
		    strcmp(row->labels[i].value, whole->labels[i].value) != 0)
			return false;
	return true;
}

/* Each event has its parts in the same order, so the search starts where the last one ended. */
static size_t line_of(struct sheet *sheet, const struct hwpmu_row *row)
{
	for (size_t step = 0; step < sheet->lines.count; step++) {
		size_t at = (sheet->last_line + step) % sheet->lines.count;
		const struct hwpmu_row *line = sheet->lines.items[at];

		if (line->label_count == row->label_count && belongs_to(row, line))
			return sheet->last_line = at;
	}
	return sheet->lines.count;
}

static bool add_row(struct sheet *sheet, const struct hwpmu_row *row)
{
	bool fits = add_name(&sheet->columns, row->name);

	for (uint32_t i = 0; fits && i < row->label_count; i++)
		fits = add_name(&sheet->labels, row->labels[i].name);
	return fits && (line_of(sheet, row) < sheet->lines.count || HWP_PUSH(&sheet->lines, row));
}

static bool lay_out(struct sheet *sheet, const struct hwp_rows *rows)
{
	for (size_t i = 0; i < rows->count; i++)
		if (!(rows->items[i]->flags & HWPMU_ROW_INPUT) && !add_row(sheet, rows->items[i]))
			return false;
	sheet->cells = (const struct hwpmu_row **)hwp_calloc(
		sheet->lines.count * sheet->columns.count + 1, sizeof(*sheet->cells));
	for (size_t i = 0; sheet->cells && i < rows->count; i++) {
		const struct hwpmu_row *row = rows->items[i];

		if (!(row->flags & HWPMU_ROW_INPUT))
			sheet->cells[line_of(sheet, row) * sheet->columns.count +
				     index_of(&sheet->columns, row->name)] = row;
	}
	return sheet->cells;
}

/* A metric's rate is its value for the interval, in the same unit. A level has no rate. */
static const struct hwpmu_value *recent(const struct hwpmu_row *row)
{
	bool is_level =
		(row->flags & HWPMU_ROW_GAUGE) && strcmp(row->rate.unit, row->value.unit) != 0;

	return is_level ? &row->value : &row->rate;
}

static void add_amount(struct hwp_grid *grid, const struct hwpmu_value *value)
{
	const char *unit = "";

	if (!value || !value->status) {
		hwp_grid_text(grid, "%s", value ? "-" : "");
	} else if (strcmp(value->unit, "ratio") == 0) {
		hwp_print_part(&grid->cells, value->value);
		hwp_grid_end_cell(grid);
	} else if (hwp_starts_with(value->unit, "bytes/s")) {
		hwp_grid_number(grid, value->value / MIB, 1);
		unit = "MiB/s";
	} else {
		bool is_whole = value->value >= 100 || value->value == 0;

		hwp_grid_number(grid, value->value + (is_whole ? 0.5 : 0), is_whole ? 0 : 3);
		unit = value->unit;
	}
	hwp_print_name(&grid->cells, unit, HWP_SYNTAX_ESCAPED);
	hwp_grid_end_cell(grid);
}

static void add_labels(struct hwp_grid *grid, const struct sheet *sheet,
		       const struct hwpmu_row *row)
{
	const char *filler = is_part(row) ? "-" : "total";

	for (size_t column = 0; column < sheet->labels.count; column++) {
		const char *text = NULL;

		for (uint32_t i = 0; i < row->label_count; i++)
			if (strcmp(row->labels[i].name, sheet->labels.items[column]) == 0)
				text = row->labels[i].value;
		hwp_print_name(&grid->cells, text ? text : filler, HWP_SYNTAX_ESCAPED);
		hwp_grid_end_cell(grid);
		if (!text && !is_part(row))
			filler = "";
	}
}

/* The line's status is the worst of its numbers'. */
static void add_line(struct hwp_grid *grid, const struct sheet *sheet, size_t line)
{
	struct hwpmu_value worst = { .coverage = 1 };

	add_labels(grid, sheet, sheet->lines.items[line]);
	for (size_t column = 0; column < sheet->columns.count; column++) {
		const struct hwpmu_row *row = sheet->cells[line * sheet->columns.count + column];
		const struct hwpmu_value *value = row ? recent(row) : NULL;

		add_amount(grid, value);
		if (!value || !value->status)
			continue;
		worst.status = HWP_MAX(worst.status, value->status);
		worst.coverage = HWP_MIN(worst.coverage, value->coverage);
		worst.flags |= value->flags;
	}
	hwp_print_status(&grid->cells, &worst);
	hwp_grid_end_cell(grid);
}

/* A total follows its parts, unless it only repeats the one that there is. */
static void add_lines(struct hwp_grid *grid, const struct sheet *sheet)
{
	for (size_t total = 0; total < sheet->lines.count; total++) {
		const struct hwpmu_row *whole = sheet->lines.items[total];
		size_t parts = 0;

		if (is_part(whole))
			continue;
		for (size_t i = total + 1; i < sheet->lines.count; i++) {
			if (is_part(sheet->lines.items[i]) &&
			    belongs_to(sheet->lines.items[i], whole)) {
				add_line(grid, sheet, i);
				parts++;
			}
		}
		if (parts != 1 || whole->value.status == HWPMU_STATUS_PARTIAL)
			add_line(grid, sheet, total);
	}
}

void hwp_render_rates(const struct hwp_rows *rows, struct hwp_text *text)
{
	struct sheet sheet = { 0 };
	struct hwp_grid grid = { 0 };

	if (lay_out(&sheet, rows)) {
		for (size_t i = 0; i < sheet.labels.count; i++)
			hwp_grid_column(&grid, HWP_COLUMN_NAME, sheet.labels.items[i]);
		for (size_t i = 0; i < sheet.columns.count; i++) {
			hwp_print_name(&grid.cells, sheet.columns.items[i], HWP_SYNTAX_ESCAPED);
			hwp_grid_column(&grid, HWP_COLUMN_NUMBER, "");
			hwp_grid_column(&grid, HWP_COLUMN_UNIT, "");
		}
		hwp_grid_column(&grid, HWP_COLUMN_NAME, "status");
		add_lines(&grid, &sheet);
		hwp_grid_finish(&grid, text);
	} else {
		text->failed = true;
	}
	HWP_ARRAY_FREE(&sheet.labels);
	HWP_ARRAY_FREE(&sheet.columns);
	HWP_ARRAY_FREE(&sheet.lines);
	hwp_free((void *)sheet.cells);
}
