/* Tables as text for people. */
#include <inttypes.h>
#include <math.h>

#include "text/grid.h"
#include "text/print.h"
#include "text/short_name.h"
#include "profile/table/table.h"

/* Less than this part of a profile changes no conclusion. */
#define NOTABLE_SHARE 0.01

static void add_line(struct hwp_grid *grid, const struct hwpmu_code_place *place)
{
	hwp_shorten_name(&grid->cells, place->symbol);
	if (place->line)
		hwp_grid_text(grid, " %s:%" PRIu32, hwp_file_name(place->file), place->line);
	else
		hwp_grid_end_cell(grid);
}

static void add_instruction(struct hwp_grid *grid, const struct hwpmu_code_place *place)
{
	if (place->line) {
		add_line(grid, place);
		return;
	}
	hwp_shorten_name(&grid->cells, place->symbol);
	hwp_grid_text(grid, " %s@0x%" PRIx64, place->module, place->address);
}

static void add_code(struct hwp_grid *grid, const struct hwp_table *table)
{
	bool is_regions = table->kind == HWPMU_TABLE_REGIONS;
	bool is_modules = table->kind == HWPMU_TABLE_MODULES;

	hwp_grid_number_column(grid, "self");
	hwp_grid_number_column(grid, "total");
	hwp_grid_number_column(grid, "samples");
	hwp_grid_name_column(grid, hwp_table_row_name(table));
	hwp_grid_name_column(grid, is_regions ? "" : is_modules ? "path" : "module");
	for (size_t i = 0; i < table->rows.count; i++) {
		const struct hwpmu_code_row *row = &table->rows.items[i].code;

		hwp_grid_percent(grid, row->share);
		hwp_grid_percent(grid, row->total_share);
		hwp_grid_count(grid, row->samples);
		if (is_regions || is_modules)
			hwp_grid_text(grid, "%s", row->code.symbol);
		else
			add_line(grid, &row->code);
		hwp_grid_text(grid, "%s", is_modules ? row->code.file : row->code.module);
	}
}

static void add_id(struct hwp_grid *grid, uint32_t id)
{
	if (id)
		hwp_grid_text(grid, "%" PRIu32, id);
	else
		hwp_grid_text(grid, "-");
}

static void add_tasks(struct hwp_grid *grid, const struct hwp_table *table)
{
	bool is_threads = table->kind == HWPMU_TABLE_THREADS;

	hwp_grid_number_column(grid, "share");
	hwp_grid_number_column(grid, "samples");
	hwp_grid_number_column(grid, "pid");
	if (is_threads)
		hwp_grid_number_column(grid, "tid");
	hwp_grid_name_column(grid, hwp_table_row_name(table));
	hwp_grid_name_column(grid, is_threads ? "process" : "");
	for (size_t i = 0; i < table->rows.count; i++) {
		const struct hwpmu_code_row *row = &table->rows.items[i].code;

		hwp_grid_percent(grid, row->share);
		hwp_grid_count(grid, row->samples);
		add_id(grid, row->pid);
		if (is_threads)
			add_id(grid, row->tid);
		hwp_grid_text(grid, "%s", row->code.symbol);
		hwp_grid_text(grid, "%s", is_threads ? row->process : "");
	}
}

static double part_of(uint64_t part, uint64_t whole)
{
	return whole ? hwp_share(part, whole) : NAN;
}

static void add_memory_cells(struct hwp_grid *grid, const struct hwpmu_data_row *row)
{
	const uint64_t levels[] = { row->l1, row->l2, row->l3, row->ram, row->other_level };

	for (size_t i = 0; i < HWP_LENGTH(levels); i++)
		hwp_grid_percent(grid, part_of(levels[i], row->samples - row->unknown_level));
	hwp_grid_percent(grid, part_of(row->tlb_misses, row->tlb_samples));
	hwp_grid_number(grid, row->latency_total, 0);
	hwp_grid_number(grid, row->latency_p50, 0);
	hwp_grid_number(grid, row->latency_p90, 0);
	hwp_grid_number(grid, row->latency_p99, 0);
}

static void add_data(struct hwp_grid *grid, const struct hwp_table *table)
{
	static const char *const memory_headings[] = { "L1",	   "L2",      "L3",  "RAM", "other",
						       "TLB miss", "latency", "p50", "p90", "p99" };
	bool is_faults = table->view->report->tally.summary.flags & HWPMU_SUMMARY_PAGE_FAULTS;

	hwp_grid_number_column(grid, "share");
	hwp_grid_number_column(grid, is_faults ? "page faults" : "samples");
	for (size_t i = 0; !is_faults && i < HWP_LENGTH(memory_headings); i++)
		hwp_grid_number_column(grid, memory_headings[i]);
	hwp_grid_name_column(grid, hwp_table_row_name(table));
	hwp_grid_name_column(grid, table->kind == HWPMU_TABLE_ACCESSES ? "from" : "mostly from");
	hwp_grid_name_column(grid, "module");
	for (size_t i = 0; i < table->rows.count; i++) {
		const struct hwpmu_data_row *row = &table->rows.items[i].data;

		hwp_grid_percent(grid, row->share);
		hwp_grid_count(grid, is_faults ? row->events : row->samples);
		if (!is_faults)
			add_memory_cells(grid, row);
		hwp_grid_text(grid, "%s%s%s", row->object, *row->field ? "." : "", row->field);
		add_line(grid, &row->code);
		hwp_grid_text(grid, "%s", row->code.module);
	}
}

static void add_branches(struct hwp_grid *grid, const struct hwp_table *table)
{
	bool is_ranges = table->kind == HWPMU_TABLE_RANGES;

	hwp_grid_number_column(grid, "share");
	hwp_grid_number_column(grid, is_ranges ? "passes" : "taken");
	hwp_grid_number_column(grid, is_ranges ? "cycles" : "mispredicted");
	hwp_grid_number_column(grid, is_ranges ? "a pass" : "of taken");
	hwp_grid_name_column(grid, "from");
	hwp_grid_name_column(grid, "to");
	for (size_t i = 0; i < table->rows.count; i++) {
		const struct hwpmu_branch_row *row = &table->rows.items[i].branch;

		hwp_grid_percent(grid, row->share);
		hwp_grid_count(grid, row->count);
		hwp_grid_number(grid, is_ranges ? row->cycles : row->mispredictions, 0);
		if (is_ranges)
			hwp_grid_number(grid, row->mean_cycles, 1);
		else
			hwp_grid_percent(grid, row->misprediction_rate);
		add_instruction(grid, &row->from);
		add_instruction(grid, &row->to);
	}
}

static void print_rejects(const struct hwpmu_profile_summary *summary, struct hwp_text *out)
{
	const struct {
		uint64_t count;
		const char *after;
	} parts[] = {
		{ summary->branches, " branches kept, " },
		{ summary->empty_branches, " empty, " },
		{ summary->unmapped_branches, " unmapped, " },
		{ summary->wrong_path_branches, " only speculated; " },
		{ summary->ranges, " ranges kept, " },
		{ summary->reversed_ranges, " reversed, " },
		{ summary->cross_module_ranges, " across modules\n" },
	};

	for (size_t i = 0; i < HWP_LENGTH(parts); i++) {
		hwp_print_count(out, parts[i].count);
		hwp_text_puts(out, parts[i].after);
	}
}

static void word_lower_bounds(struct hwp_text *text, double cut, double unsampled)
{
	hwp_text_puts(text, "totals are lower bounds: ");
	if (cut > 0) {
		hwp_print_percent(text, cut);
		hwp_text_puts(text,
			      unsampled > 0 ? " is in cut stacks, and " : " is in cut stacks");
	}
	if (unsampled > 0) {
		hwp_print_percent(text, unsampled);
		hwp_text_puts(text, " was not sampled");
	}
}

int hwp_table_add_caveat(struct hwp_table *table, struct hwpmu_error *err)
{
	const struct hwp_view *view = table->view;
	const struct hwpmu_profile_summary *summary = &view->report->tally.summary;
	bool counts_callers = hwp_table_row_type(table) == HWP_ROW_CODE &&
			      table->kind != HWPMU_TABLE_REGIONS && !hwp_table_has_tasks(table);
	double cut = counts_callers ? hwp_share(view->cut_events, hwp_view_events(view)) : 0;
	double unsampled = hwp_summary_unsampled_share(summary);
	double in_a_row = table->has_unsampled_row ? unsampled : 0;
	struct hwp_text text = { 0 };

	if (cut + in_a_row >= NOTABLE_SHARE)
		word_lower_bounds(&text, cut, in_a_row);
	if (!table->has_unsampled_row && unsampled >= NOTABLE_SHARE) {
		hwp_text_printf(&text,
				"%sshares are of the samples alone: ", text.length ? "; " : "");
		hwp_print_percent(&text, unsampled);
		hwp_text_puts(&text, " of the profile was not sampled");
	}
	return text.length || text.failed ? hwp_text_finish(&text, &table->caveat, err) : 0;
}

static void print_heading(const struct hwp_table *table, struct hwp_text *out)
{
	const struct hwpmu_profile_summary *summary = &table->view->report->tally.summary;

	hwp_view_print(table->view, out, HWP_SYNTAX_PLAIN);
	hwp_text_puts(out, "\n");
	if (hwp_table_row_type(table) == HWP_ROW_BRANCH)
		print_rejects(summary, out);
	if (hwp_table_row_type(table) == HWP_ROW_DATA && summary->data_samples < summary->samples) {
		hwp_print_count(out, summary->data_samples);
		hwp_text_puts(out, " of the samples have a data address\n");
	}
	if (table->caveat)
		hwp_text_printf(out, "%s\n", table->caveat);
	hwp_text_puts(out, "\n");
}

void hwp_table_print(const struct hwp_table *table, struct hwp_text *out)
{
	const struct hwp_report *report = table->view->report;
	struct hwp_grid grid = { 0 };

	print_heading(table, out);
	if (hwp_table_has_tasks(table))
		add_tasks(&grid, table);
	else if (hwp_table_row_type(table) == HWP_ROW_CODE)
		add_code(&grid, table);
	else if (hwp_table_row_type(table) == HWP_ROW_DATA)
		add_data(&grid, table);
	else
		add_branches(&grid, table);
	hwp_grid_finish(&grid, out);
	if (report->notes.count)
		hwp_text_puts(out, "\n");
	hwp_report_print_notes(report, "note: ", out);
}
