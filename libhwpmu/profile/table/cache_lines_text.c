/* Cache lines as text: a row for each, above rows for its offsets. */
#include <inttypes.h>

#include "profile/table/cache_lines.h"
#include "text/short_name.h"

#define LISTED_THREADS 2
/* An offset is shown if it has one in so many of its line's loads that matter, or of its stores. */
#define NOTABLE_RATIO 100

static const char *const verdicts[] = {
	[HWPMU_SHARING_UNKNOWN] = "unknown",
	[HWPMU_SHARING_FALSE] = "false",
	[HWPMU_SHARING_TRUE] = "true",
	[HWPMU_SHARING_MIXED] = "mixed",
};

static void add_line(struct hwp_grid *grid, const struct hwpmu_cache_line_row *row)
{
	hwp_grid_percent(grid, row->share);
	hwp_grid_count(grid, row->modified_loads);
	hwp_grid_number(grid, row->latency_mean + 0.5, 0);
	hwp_grid_count(grid, row->loads);
	hwp_grid_count(grid, row->stores);
	hwp_grid_text(grid, "%s", verdicts[row->sharing]);
	hwp_grid_text(grid, "0x%" PRIx64, row->address);
	hwp_shorten_name(&grid->cells, row->object);
	hwp_grid_end_cell(grid);
	hwp_grid_text(grid, "%" PRIu32 " thread%s", row->thread_count,
		      row->thread_count == 1 ? "" : "s");
	hwp_grid_end_cell(grid);
}

static void add_threads(struct hwp_grid *grid, const struct hwpmu_line_offset *offset)
{
	if (offset->thread_count > LISTED_THREADS) {
		hwp_grid_text(grid, "%" PRIu32 " threads", offset->thread_count);
		return;
	}
	for (uint32_t i = 0; i < offset->thread_count; i++)
		hwp_text_printf(&grid->cells, "%s%" PRIu32, i ? ", " : "", offset->threads[i]);
	hwp_grid_end_cell(grid);
}

static void add_offset(struct hwp_grid *grid, const struct hwpmu_line_offset *offset,
		       bool with_verdict)
{
	hwp_grid_end_cell(grid);
	hwp_grid_count(grid, offset->modified_loads);
	hwp_grid_number(grid, offset->latency_mean + 0.5, 0);
	hwp_grid_count(grid, offset->loads);
	hwp_grid_count(grid, offset->stores);
	hwp_grid_text(grid, "%s", with_verdict ? verdicts[offset->sharing] : "");
	hwp_grid_text(grid, "  +%" PRIu32, offset->offset);
	hwp_shorten_name(&grid->cells, offset->name);
	hwp_grid_end_cell(grid);
	add_threads(grid, offset);
	hwp_table_add_line_cell(grid, &offset->code);
}

static void add_rest(struct hwp_grid *grid, const struct hwpmu_line_offset *rest, uint32_t count)
{
	hwp_grid_end_cell(grid);
	hwp_grid_count(grid, rest->modified_loads);
	hwp_grid_end_cell(grid);
	hwp_grid_count(grid, rest->loads);
	hwp_grid_count(grid, rest->stores);
	hwp_grid_end_cell(grid);
	hwp_grid_text(grid, "  %" PRIu32 " more", count);
	for (int i = 0; i < 3; i++)
		hwp_grid_end_cell(grid);
}

static bool is_notable(uint64_t part, uint64_t whole)
{
	return part && part * NOTABLE_RATIO >= whole;
}

static void add_offsets(struct hwp_grid *grid, const struct hwpmu_cache_line_row *row)
{
	struct hwpmu_line_offset rest = { 0 };
	uint32_t left_out = 0;

	for (uint32_t i = 0; i < row->offset_count; i++) {
		const struct hwpmu_line_offset *offset = row->offsets[i];

		if (is_notable(offset->modified_loads, row->modified_loads) ||
		    is_notable(offset->stores, row->stores) ||
		    is_notable(offset->samples, row->samples)) {
			add_offset(grid, offset,
				   offset->modified_loads && offset->sharing != row->sharing);
			continue;
		}
		left_out++;
		rest.modified_loads += offset->modified_loads;
		rest.loads += offset->loads;
		rest.stores += offset->stores;
	}
	if (left_out)
		add_rest(grid, &rest, left_out);
}

void hwp_cache_lines_fill_grid(struct hwp_grid *grid, const struct hwp_table *table)
{
	static const char *const numbers[] = { "share", "modified", "cycles", "loads", "stores" };
	static const char *const names[] = { "sharing", "cache line", "data", "threads", "from" };

	if (!table->rows.count)
		return;
	for (size_t i = 0; i < HWP_LENGTH(numbers); i++)
		hwp_grid_column(grid, HWP_COLUMN_NUMBER, numbers[i]);
	for (size_t i = 0; i < HWP_LENGTH(names); i++)
		hwp_grid_column(grid, HWP_COLUMN_NAME, names[i]);
	for (size_t i = 0; i < table->rows.count; i++) {
		add_line(grid, &table->rows.items[i].cache_line);
		add_offsets(grid, &table->rows.items[i].cache_line);
	}
}
