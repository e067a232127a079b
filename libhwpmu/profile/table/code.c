#include "profile/table/code.h"

struct group {
	struct hwpmu_code_row row;
	uint32_t last_stack; /* plus one; so that recursion counts once in a total */
};

struct hwpmu_code_row *hwp_code_count(struct hwp_code_rows *rows, const void *key, size_t size,
				      bool is_self)
{
	struct group *group = hwp_intern_at(&rows->groups, key, size);
	const struct hwp_stack_sums *sums = rows->stack.sums;

	if (!group)
		return NULL;
	if (is_self) {
		group->row.samples += sums->samples;
		group->row.events += sums->events;
	}
	if (group->last_stack != rows->stack_id + 1) {
		group->last_stack = rows->stack_id + 1;
		group->row.total_samples += sums->samples;
		group->row.total_events += sums->events;
	}
	return &group->row;
}

static bool add_row(struct hwp_table *table, const struct hwpmu_code_row *code, uint64_t count)
{
	struct hwp_table_row row = { .name = code->code.symbol, .code = *code };

	row.code.process = code->process ? code->process : "";
	row.code.share = hwp_share(code->events, hwp_view_events(table->view));
	row.code.total_share = hwp_share(code->total_events, hwp_view_events(table->view));
	row.ranks[0] = code->events;
	row.ranks[1] = code->total_events;
	if (table->order == HWPMU_BY_COUNT) {
		row.ranks[0] = count;
	} else if (table->order == HWPMU_BY_TOTAL) {
		row.ranks[0] = code->total_events;
		row.ranks[1] = code->events;
	}
	return HWP_PUSH(&table->rows, row);
}

/* It has no samples, but ranks as if it had. */
static bool add_unsampled_row(struct hwp_table *table)
{
	const struct hwp_view *view = table->view;
	struct hwpmu_code_row row = { .code = HWP_NO_PLACE,
				      .events = view->unsampled.events,
				      .total_events = view->unsampled.events };

	row.code.symbol = hwp_report_string(view->report, HWP_STRING_NOT_SAMPLED);
	table->has_unsampled_row = true;
	return add_row(table, &row, view->unsampled.samples);
}

static struct hwp_code_rows begin(struct hwp_table *table)
{
	return (struct hwp_code_rows){ table, table->view->report, HWP_INTERN_OF(struct group) };
}

static int finish(struct hwp_code_rows *rows, bool ok, struct hwpmu_error *err)
{
	for (uint32_t id = 0; ok && id < hwp_intern_count(&rows->groups); id++) {
		const struct group *group = hwp_intern_value(&rows->groups, id);

		ok = add_row(rows->table, &group->row, group->row.samples);
	}
	if (ok && rows->table->view->unsampled.events)
		ok = add_unsampled_row(rows->table);
	hwp_intern_clear(&rows->groups);
	return ok ? 0 : hwp_fail_memory(err);
}

/* Goes to the first stack from `stack_id` on that is in the view; false if there is none. */
static bool find_stack(struct hwp_code_rows *rows)
{
	const struct hwp_tally *tally = &rows->report->tally;

	for (; rows->stack_id < hwp_intern_count(&tally->stacks); rows->stack_id++) {
		rows->stack = hwp_tally_stack(tally, rows->stack_id);
		if (rows->table->view->includes[rows->stack.region])
			return true;
	}
	return false;
}

int hwp_code_add_by_stack(struct hwp_table *table, bool (*count)(struct hwp_code_rows *rows),
			  struct hwpmu_error *err)
{
	struct hwp_code_rows rows = begin(table);
	bool ok = true;

	for (; ok && find_stack(&rows); rows.stack_id++)
		ok = count(&rows);
	return finish(&rows, ok, err);
}

int hwp_code_add_by_site(struct hwp_table *table,
			 bool (*count)(struct hwp_code_rows *rows, uint32_t site, bool is_self),
			 struct hwpmu_error *err)
{
	struct hwp_code_rows rows = begin(table);
	bool ok = true;

	for (; ok && find_stack(&rows); rows.stack_id++)
		for (size_t i = 0; ok && i < rows.stack.depth; i++)
			ok = count(&rows, rows.stack.sites[i], i == 0);
	return finish(&rows, ok, err);
}

int hwp_code_add_by_task(struct hwp_table *table,
			 bool (*count)(struct hwp_code_rows *rows, const struct hwp_task *task),
			 struct hwpmu_error *err)
{
	struct hwp_code_rows rows = begin(table);
	const struct hwp_tally *tally = &rows.report->tally;
	const struct hwp_intern *parts = &tally->task_stacks;
	bool ok = true;

	for (; ok && rows.stack_id < hwp_intern_count(parts); rows.stack_id++) {
		const struct hwp_task_stack_key *key = hwp_intern_key(parts, rows.stack_id);

		rows.stack = hwp_tally_stack(tally, key->stack);
		rows.stack.sums = hwp_intern_value(parts, rows.stack_id);
		if (table->view->includes[rows.stack.region])
			ok = count(&rows, hwp_intern_key(&tally->tasks, key->task));
	}
	return finish(&rows, ok, err);
}

void hwp_code_add_columns(struct hwp_grid *grid, const struct hwp_table *table,
			  const char *last_heading)
{
	hwp_grid_column(grid, HWP_COLUMN_NUMBER, "self");
	hwp_grid_column(grid, HWP_COLUMN_NUMBER, "total");
	hwp_grid_column(grid, HWP_COLUMN_NUMBER, "samples");
	hwp_grid_column(grid, HWP_COLUMN_NAME, table->kind->row_name);
	hwp_grid_column(grid, HWP_COLUMN_NAME, last_heading);
}

void hwp_code_add_figures(struct hwp_grid *grid, const struct hwpmu_code_row *row)
{
	hwp_grid_percent(grid, row->share);
	hwp_grid_percent(grid, row->total_share);
	hwp_grid_count(grid, row->samples);
}
