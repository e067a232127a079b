/* An annotation for people: each source line above its instructions, and cold stretches folded. */
#include <inttypes.h>
#include <math.h>

#include "profile/annotate/annotate.h"
#include "text/short_name.h"

#define LONGEST_UNFOLDED 60
#define SHORTEST_FOLD 4
/* More go before a hot instruction, since that is where an imprecise sample's cause lies. */
#define KEPT_BEFORE 5
#define KEPT_AFTER 2
#define HOT_ONE_IN 200
#define WIDEST_SOURCE 100

enum {
	HEAT_EVENTS,
	HEAT_LATENCY,
	HEAT_MISPREDICTIONS,
	HEATS,
};

static double heat_of(const struct hwp_table_row *row, int heat)
{
	const struct hwpmu_instruction_row *costs = &row->instruction;
	const double heats[HEATS] = { (double)costs->events, costs->latency_total,
				      costs->mispredictions };

	return isnan(heats[heat]) ? 0 : heats[heat];
}

static void unfold(struct hwp_table_row *rows, size_t start, size_t end)
{
	while (start < end)
		rows[start++].instruction.is_folded = false;
}

static void unfold_hot(struct hwp_table_row *rows, size_t count, int heat)
{
	double total = 0, most = 0;

	for (size_t i = 0; i < count; i++) {
		total += heat_of(&rows[i], heat);
		most = fmax(most, heat_of(&rows[i], heat));
	}
	for (size_t i = 0; total > 0 && i < count; i++) {
		/* Where samples are few, a single one says little. */
		bool is_lone = heat == HEAT_EVENTS && rows[i].instruction.samples < 2;

		if (heat_of(&rows[i], heat) >=
		    (is_lone ? most / 2 : fmin(total / HOT_ONE_IN, most)))
			unfold(rows, i - HWP_MIN(i, KEPT_BEFORE),
			       HWP_MIN(i + 1 + KEPT_AFTER, count));
	}
}

void hwp_annotation_fold(struct hwp_table_row *rows, size_t count)
{
	size_t start = 0;

	if (count <= LONGEST_UNFOLDED)
		return;
	for (size_t i = 0; i < count; i++)
		rows[i].instruction.is_folded = true;
	for (int heat = 0; heat < HEATS; heat++)
		unfold_hot(rows, count, heat);
	for (size_t i = 0; i <= count; i++) {
		if (i < count && rows[i].instruction.is_folded)
			continue;
		if (i - start < SHORTEST_FOLD)
			unfold(rows, start, i);
		start = i + 1;
	}
}

struct printer {
	struct hwp_grid grid;
	uint32_t columns;
	const struct hwpmu_code_place *line; /* the last that was shown, or NULL */
};

static void add_amount(struct hwp_grid *grid, double share, uint64_t samples)
{
	if (share > 0 || samples) {
		hwp_grid_percent(grid, share);
		hwp_grid_count(grid, samples);
	} else {
		hwp_grid_end_cell(grid);
		hwp_grid_end_cell(grid);
	}
}

/* The cells of a line that is no instruction, up to its text. */
static void begin_aside(struct printer *printer, double share, uint64_t samples)
{
	add_amount(&printer->grid, share, samples);
	hwp_costs_add_cells(&printer->grid, NULL, printer->columns);
	hwp_grid_end_cell(&printer->grid);
}

static void add_source(struct printer *printer, const struct hwpmu_instruction_row *row)
{
	const struct hwpmu_code_place *code = &row->code, *last = printer->line;
	struct hwp_text *cells = &printer->grid.cells;

	if (last ? last->line == code->line && strcmp(last->file, code->file) == 0 : !code->line)
		return;
	printer->line = code;
	begin_aside(printer, 0, 0);
	if (code->line)
		hwp_text_printf(cells, "%s:%" PRIu32, hwp_file_name(code->file), code->line);
	else
		hwp_text_puts(cells, "(no line)");
	if (*row->source) {
		hwp_text_puts(cells, "  ");
		hwp_print_name_within(cells, row->source, WIDEST_SOURCE, HWP_SYNTAX_PLAIN);
	} else if (strcmp(code->symbol, row->function) != 0) {
		hwp_text_puts(cells, "  in ");
		hwp_shorten_name(cells, code->symbol);
	}
	hwp_grid_end_cell(&printer->grid);
}

static void add_instruction(struct printer *printer, const struct hwpmu_instruction_row *row)
{
	add_source(printer, row);
	add_amount(&printer->grid, row->function_share, row->samples);
	hwp_costs_add_cells(&printer->grid, row, printer->columns);
	hwp_grid_text(&printer->grid, "%" PRIx64, row->code.address);
	hwp_grid_text(&printer->grid, "%s%s", *row->assembly ? "    " : "", row->assembly);
}

/* Returns how many rows it stands for. */
static size_t add_fold(struct printer *printer, const struct hwp_table_row *rows, size_t most)
{
	uint64_t samples = 0;
	double share = 0;
	size_t count = 0;

	for (; count < most && rows[count].instruction.is_folded; count++) {
		samples += rows[count].instruction.samples;
		share += rows[count].instruction.function_share;
	}
	begin_aside(printer, share, samples);
	hwp_text_puts(&printer->grid.cells, "... ");
	hwp_print_count(&printer->grid.cells, count);
	hwp_grid_text(&printer->grid, " instructions");
	printer->line = NULL;
	return count;
}

static void print_title(const struct hwp_table_row *rows, size_t count, struct hwp_text *out)
{
	struct hwp_text name = { 0 };
	uint64_t samples = 0;
	double share = 0;

	for (size_t i = 0; i < count; i++) {
		samples += rows[i].instruction.samples;
		share += rows[i].instruction.share;
	}
	hwp_shorten_name(&name, rows->instruction.function);
	hwp_text_printf(&name, " in %s: ", rows->instruction.code.module);
	out->failed |= name.failed;
	hwp_print_name(out, name.failed ? "" : name.data, HWP_SYNTAX_PLAIN);
	hwp_text_free(&name);
	hwp_print_count(out, samples);
	hwp_text_puts(out, samples == 1 ? " sample, " : " samples, ");
	hwp_print_percent(out, fmin(share, 1));
	hwp_text_puts(out, " of all\n");
}

static void print_function(const struct hwp_table *table, const struct hwp_table_row *rows,
			   size_t count, struct hwp_text *out)
{
	struct printer printer = { .columns = hwp_costs_columns(table) };

	print_title(rows, count, out);
	hwp_grid_column(&printer.grid, HWP_COLUMN_NUMBER, "share");
	hwp_grid_column(&printer.grid, HWP_COLUMN_NUMBER, "samples");
	hwp_costs_add_columns(&printer.grid, table, printer.columns);
	hwp_grid_column(&printer.grid, HWP_COLUMN_NUMBER, "address");
	hwp_grid_column(&printer.grid, HWP_COLUMN_NAME, "code");
	for (size_t i = 0; i < count;) {
		if (rows[i].instruction.is_folded)
			i += add_fold(&printer, rows + i, count - i);
		else
			add_instruction(&printer, &rows[i++].instruction);
	}
	hwp_grid_finish(&printer.grid, out);
}

/* Two builds of one binary have the same names, but the addresses then start anew. */
static bool follows(const struct hwpmu_instruction_row *a, const struct hwpmu_instruction_row *b)
{
	return a->function == b->function && a->function_address == b->function_address &&
	       a->code.module == b->code.module && a->code.address <= b->code.address;
}

void hwp_annotation_print(const struct hwp_table *table, struct hwp_text *out)
{
	const struct hwp_table_row *rows = table->rows.items;
	size_t start = 0;

	for (size_t i = 1; i <= table->rows.count; i++) {
		if (i < table->rows.count &&
		    follows(&rows[i - 1].instruction, &rows[i].instruction))
			continue;
		hwp_text_puts(out, start ? "\n" : "");
		print_function(table, rows + start, i - start, out);
		start = i;
	}
}
