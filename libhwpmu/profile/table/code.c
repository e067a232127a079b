#include "profile/table/code.h"

struct group {
	struct hwpmu_code_row row;
	uint64_t library_events; /* in the libraries that the user's script calls here */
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
	if (rows->is_at_users_call && !is_self)
		group->library_events += sums->events;
	if (group->last_stack != rows->stack_id + 1) {
		group->last_stack = rows->stack_id + 1;
		group->row.total_samples += sums->samples;
		group->row.total_events += sums->events;
		if (rows->stack.state == HWP_STATE_BLOCKED)
			group->row.blocked_events += sums->events;
		if (rows->stack.state == HWP_STATE_QUEUED)
			group->row.queued_events += sums->events;
	}
	return &group->row;
}

static bool add_row(struct hwp_table *table, const struct hwpmu_code_row *code, uint64_t count,
		    uint64_t library_events)
{
	struct hwp_table_row row = { .name = code->code.symbol, .code = *code };

	row.code.process = code->process ? code->process : "";
	row.code.share = hwp_share(code->events, hwp_view_events(table->view));
	row.code.total_share = hwp_share(code->total_events, hwp_view_events(table->view));
	/* Or a script that does its work in libraries would not be in its own table. */
	row.ranks[0] = code->events + library_events;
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
	return add_row(table, &row, view->unsampled.samples, 0);
}

static struct hwp_code_rows begin(struct hwp_table *table)
{
	return (struct hwp_code_rows){ table, table->view->report, HWP_INTERN_OF(struct group) };
}

static int finish(struct hwp_code_rows *rows, bool ok, struct hwpmu_error *err)
{
	for (uint32_t id = 0; ok && id < hwp_intern_count(&rows->groups); id++) {
		const struct group *group = hwp_intern_value(&rows->groups, id);

		ok = add_row(rows->table, &group->row, group->row.samples, group->library_events);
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

	for (; ok && find_stack(&rows); rows.stack_id++) {
		size_t own = hwp_report_own_site(rows.report, &rows.stack,
						 table->kind == &hwp_table_lines);
		size_t users = hwp_report_user_site(rows.report, &rows.stack);

		for (size_t i = 0; ok && i < rows.stack.depth; i++) {
			rows.is_at_users_call = i == users;
			ok = count(&rows, rows.stack.sites[i], i == own);
		}
	}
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

static bool is_of_elapsed_time(const struct hwp_table *table)
{
	return table->view->report->tally.summary.flags & HWPMU_SUMMARY_WALL;
}

void hwp_code_add_amount_columns(struct hwp_grid *grid, const struct hwp_table *table)
{
	if (!is_of_elapsed_time(table)) {
		hwp_grid_column(grid, HWP_COLUMN_NUMBER, "samples");
		return;
	}
	hwp_grid_column(grid, HWP_COLUMN_NUMBER, "running ms");
	hwp_grid_column(grid, HWP_COLUMN_NUMBER, "blocked ms");
	hwp_grid_column(grid, HWP_COLUMN_NUMBER, "queued ms");
}

void hwp_code_add_amounts(struct hwp_grid *grid, const struct hwp_table *table,
			  const struct hwpmu_code_row *row)
{
	const uint64_t times[] = { row->total_events - row->blocked_events - row->queued_events,
				   row->blocked_events, row->queued_events };

	if (!is_of_elapsed_time(table)) {
		hwp_grid_count(grid, row->samples);
		return;
	}
	for (size_t i = 0; i < HWP_LENGTH(times); i++)
		hwp_grid_count(grid, (times[i] + 500000) / 1000000);
}

void hwp_code_add_columns(struct hwp_grid *grid, const struct hwp_table *table,
			  const char *last_heading)
{
	hwp_grid_column(grid, HWP_COLUMN_NUMBER, "self");
	hwp_grid_column(grid, HWP_COLUMN_NUMBER, "total");
	hwp_code_add_amount_columns(grid, table);
	hwp_grid_column(grid, HWP_COLUMN_NAME, table->kind->row_name);
	hwp_grid_column(grid, HWP_COLUMN_NAME, last_heading);
}

void hwp_code_add_figures(struct hwp_grid *grid, const struct hwp_table *table,
			  const struct hwpmu_code_row *row)
{
	hwp_grid_percent(grid, row->share);
	hwp_grid_percent(grid, row->total_share);
	hwp_code_add_amounts(grid, table, row);
}
