/* Readings as aligned columns. */
#include <inttypes.h>

#include "counter/render.h"

enum column {
	NAME,
	VALUE,
	UNIT,
	RATE,
	RATE_UNIT,
	SCOPE,
	STATUS,
	COLUMNS
};

#define COLUMN_GAP 2

/* Control characters and broken UTF-8 would disturb a terminal. */
static void add_printable(struct hwp_text *text, const char *string)
{
	while (*string) {
		unsigned char byte = (unsigned char)*string;
		size_t length = byte < ' ' || byte == 0x7f ? 0 : hwp_utf8_length(string);

		if (length)
			hwp_text_add(text, string, length);
		else
			hwp_text_printf(text, "\\x%02x", byte);
		string += HWP_MAX(length, 1);
	}
}

static void add_name(struct hwp_text *text, const struct hwpmu_row *row)
{
	hwp_text_puts(text, row->flags & HWPMU_ROW_PART ? "  " : "");
	add_printable(text, row->name);
	for (uint32_t i = 0; i < row->label_count; i++) {
		hwp_text_printf(text, " %s=", row->labels[i].name);
		add_printable(text, row->labels[i].value);
	}
}

static void add_number(struct hwp_text *text, const struct hwpmu_value *value)
{
	double size = value->value < 0 ? -value->value : value->value;

	if (value->status == HWPMU_STATUS_NOT_MEASURED)
		hwp_text_puts(text, "-");
	else if (value->value == (double)value->count)
		hwp_text_printf(text, "%" PRIu64, value->count);
	else if (size < 0.001)
		hwp_text_double(text, value->value, -1);
	else
		hwp_text_double(text, value->value, size < 1000 ? 4 : 0);
}

static void add_status(struct hwp_text *text, const struct hwpmu_value *value)
{
	hwp_text_puts(text, hwpmu_status_name(value->status));
	if (value->status != HWPMU_STATUS_NOT_MEASURED && value->coverage < 1) {
		hwp_text_puts(text, ", ");
		hwp_text_double(text, value->coverage * 100, 1);
		hwp_text_puts(text, "% of the time");
	}
	if (value->status == HWPMU_STATUS_STALE)
		hwp_text_printf(text, ", %" PRIu64 " ms old", value->age_ns / 1000000);
	hwp_text_puts(text, value->flags & HWPMU_VALUE_GAP ? ", with a gap" : "");
	hwp_text_puts(text, value->flags & HWPMU_VALUE_USER_ONLY ? ", user space only" : "");
	hwp_text_puts(text, value->flags & HWPMU_VALUE_SIMULATED ? ", simulated" : "");
	if (hwpmu_value_cause(value->flags))
		hwp_text_printf(text, ": %s", hwpmu_value_cause(value->flags));
}

/* A NULL row is the heading. */
static void add_cell(struct hwp_text *text, const struct hwpmu_row *row, enum column column)
{
	static const char headings[COLUMNS][8] = { "name", "value", "",	     "recent",
						   "",	   "scope", "status" };

	if (!row)
		hwp_text_puts(text, headings[column]);
	else if (column == NAME)
		add_name(text, row);
	else if (column == VALUE || column == RATE)
		add_number(text, column == VALUE ? &row->value : &row->rate);
	else if (column == UNIT)
		add_printable(text, row->value.unit);
	else if (column == RATE_UNIT)
		add_printable(text, row->rate.status ? row->rate.unit : "");
	else if (column == SCOPE)
		hwp_text_puts(text, hwpmu_scope_name(row->value.scope));
	else
		add_status(text, &row->value);
}

/* In characters; the cell is left in `scratch`. */
static size_t cell_width(struct hwp_text *scratch, const struct hwpmu_row *row, enum column column)
{
	size_t width = 0;

	scratch->length = 0;
	add_cell(scratch, row, column);
	for (size_t i = 0; i < scratch->length; i++)
		width += (scratch->data[i] & 0xc0) != 0x80;
	return width;
}

static void add_line(struct hwp_text *text, struct hwp_text *scratch, const struct hwpmu_row *row,
		     const size_t *widths)
{
	size_t spaces = 0;

	for (enum column column = NAME; column < COLUMNS; column++) {
		size_t padding = widths[column] - cell_width(scratch, row, column);
		bool is_number = column == VALUE || column == RATE;

		if (!widths[column] || scratch->failed)
			continue;
		if (column != NAME)
			spaces += column == UNIT || column == RATE_UNIT ? 1 : COLUMN_GAP;
		hwp_text_printf(text, "%*s", (int)(spaces + (is_number ? padding : 0)), "");
		hwp_text_add(text, scratch->data, scratch->length);
		spaces = is_number ? 0 : padding;
	}
	hwp_text_puts(text, "\n");
}

void hwp_render_table(const struct hwp_rows *rows, struct hwp_text *text)
{
	struct hwp_text scratch = { 0 };
	size_t widths[COLUMNS] = { 0 };

	for (size_t line = 0; line <= rows->count; line++) {
		for (enum column column = NAME; column < COLUMNS; column++) {
			size_t width =
				cell_width(&scratch, line ? rows->items[line - 1] : NULL, column);

			widths[column] = HWP_MAX(widths[column], width);
		}
	}
	for (size_t line = 0; line <= rows->count; line++)
		add_line(text, &scratch, line ? rows->items[line - 1] : NULL, widths);
	text->failed |= scratch.failed;
	hwp_text_free(&scratch);
}
