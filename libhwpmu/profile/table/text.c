/* What the texts of all tables share: the lines above the grid, and the notes below. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "profile/table/table.h"
#include "text/short_name.h"
#include "text/words.h"

/* Less than this part of a profile changes no conclusion. */
#define ROWS_IN_SIGHT 20
#define NOTABLE_SHARE 0.01
/* A longer name pushes its own row out of line, and not every row. */
#define WIDEST_COLUMN 48

/* LuaJIT's traces have no other name than the line where they start. */
static bool is_named_by_line(const struct hwpmu_code_place *place)
{
	const char *file = hwp_file_name(place->file), *name = hwp_file_name(place->symbol);
	char line[16];

	snprintf(line, sizeof(line), ":%" PRIu32, place->line);
	return strncmp(name, file, strlen(file)) == 0 && strcmp(name + strlen(file), line) == 0;
}

void hwp_table_add_line_cell(struct hwp_grid *grid, const struct hwpmu_code_place *place)
{
	hwp_shorten_name(&grid->cells, place->symbol);
	if (place->line && !is_named_by_line(place))
		hwp_grid_text(grid, " %s:%" PRIu32, hwp_file_name(place->file), place->line);
	else
		hwp_grid_end_cell(grid);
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
		{ summary->repeated_branches, " repeated, " },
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

/* The kernel writes no record for mremap(). A block that it moves was anonymous at first. */
static bool may_have_moved_blocks(const struct hwp_table *table)
{
	bool knows_mappings = false, lacks_much = false;

	if (table->kind->info.row_type != HWPMU_ROWS_DATA)
		return false;
	for (size_t i = 0; i < table->rows.count; i++) {
		const struct hwpmu_data_row *row = &table->rows.items[i].data;

		knows_mappings |= strcmp(row->object, "[anonymous]") == 0;
		lacks_much |=
			strcmp(row->object, "[unattributed]") == 0 && row->share >= NOTABLE_SHARE;
	}
	return knows_mappings && lacks_much;
}

static bool has_doubtful_name(const struct hwp_table *table)
{
	if (table->kind->info.row_type != HWPMU_ROWS_DATA)
		return false;
	for (size_t i = 0; i < HWP_MIN(table->rows.count, ROWS_IN_SIGHT); i++) {
		const char *mark = strrchr(table->rows.items[i].data.object, '?');

		if (mark && !mark[1])
			return true;
	}
	return false;
}

static void add_line(struct hwp_text *text, const char *line)
{
	hwp_text_printf(text, "%s%s", text->length ? "\n" : "", line);
}

int hwp_table_add_caveat(struct hwp_table *table, struct hwpmu_error *err)
{
	const struct hwp_view *view = table->view;
	const struct hwpmu_profile_summary *summary = &view->report->tally.summary;
	double cut = table->kind->counts_callers
			     ? hwp_share(view->cut_events, hwp_view_events(view))
			     : 0;
	double unsampled = hwp_unsampled_share(summary);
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
	if (may_have_moved_blocks(table))
		add_line(&text, "[unattributed] is in no mapping that Linux reported, as are large "
				"blocks that realloc() grew");
	if (has_doubtful_name(table))
		add_line(&text, "a name with ? was there earlier; a block that realloc() grew may "
				"have taken its place");
	if (table->remark)
		add_line(&text, table->remark);
	return text.length || text.failed ? hwp_text_finish(&text, &table->caveat, err) : 0;
}

static void print_heading(const struct hwp_table *table, struct hwp_text *out)
{
	const struct hwpmu_profile_summary *summary = &table->view->report->tally.summary;

	hwp_view_print(table->view, out, HWP_SYNTAX_PLAIN);
	hwp_text_puts(out, "\n");
	if (table->kind->info.row_type == HWPMU_ROWS_BRANCH)
		print_rejects(summary, out);
	if (table->kind->info.row_type == HWPMU_ROWS_DATA &&
	    summary->data_samples < summary->samples) {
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
	struct hwp_grid grid = { .widest_column = WIDEST_COLUMN };

	print_heading(table, out);
	if (table->kind->print_rows)
		table->kind->print_rows(table, out);
	else
		table->kind->fill_grid(&grid, table);
	hwp_grid_finish(&grid, out);
	if (report->notes.count)
		hwp_text_puts(out, "\n");
	hwp_report_print_notes(report, "note: ", out);
}
