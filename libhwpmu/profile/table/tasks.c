/* Tables of processes and threads. */
#include <inttypes.h>

#include "profile/table/code.h"

static const char *name_of(const struct hwp_code_rows *rows, const struct hwp_task_name *name)
{
	return *name->text ? name->text : hwp_report_string(rows->report, HWP_STRING_UNKNOWN);
}

static bool count_task(struct hwp_code_rows *rows, const struct hwp_task *task)
{
	bool by_thread = rows->table->kind == &hwp_table_threads;
	struct hwp_task key = *task;
	struct hwpmu_code_row *row;

	if (!by_thread) {
		key.tid = 0;
		key.thread = (struct hwp_task_name){ 0 };
	}
	row = hwp_code_count(rows, &key, sizeof(key), true);
	if (!row)
		return false;
	row->code = HWP_NO_PLACE;
	row->code.symbol = name_of(rows, by_thread ? &task->thread : &task->process);
	row->process = name_of(rows, &task->process);
	row->pid = key.pid;
	row->tid = key.tid;
	return true;
}

static int add_tasks(struct hwp_table *table, struct hwpmu_error *err)
{
	return hwp_code_add_by_task(table, count_task, err);
}

static void add_id(struct hwp_grid *grid, uint32_t id)
{
	if (id)
		hwp_grid_text(grid, "%" PRIu32, id);
	else
		hwp_grid_text(grid, "-");
}

static void fill_grid(struct hwp_grid *grid, const struct hwp_table *table)
{
	bool is_threads = table->kind == &hwp_table_threads;

	hwp_grid_column(grid, HWP_COLUMN_NUMBER, "share");
	hwp_code_add_amount_columns(grid, table);
	hwp_grid_column(grid, HWP_COLUMN_NUMBER, "pid");
	if (is_threads)
		hwp_grid_column(grid, HWP_COLUMN_NUMBER, "tid");
	hwp_grid_column(grid, HWP_COLUMN_NAME, table->kind->row_name);
	hwp_grid_column(grid, HWP_COLUMN_NAME, is_threads ? "process" : "");
	for (size_t i = 0; i < table->rows.count; i++) {
		const struct hwpmu_code_row *row = &table->rows.items[i].code;

		hwp_grid_percent(grid, row->share);
		hwp_code_add_amounts(grid, table, row);
		add_id(grid, row->pid);
		if (is_threads)
			add_id(grid, row->tid);
		hwp_grid_text(grid, "%s", row->code.symbol);
		hwp_grid_text(grid, "%s", is_threads ? row->process : "");
	}
}

const struct hwp_table_kind hwp_table_processes = {
	.info = { .kind = HWPMU_TABLE_PROCESSES,
		  .row_type = HWPMU_ROWS_CODE,
		  .orders = HWP_CODE_ORDERS,
		  .name = "processes",
		  .description = "The busiest processes, by name (`symbol`) and `pid`." },
	.row_name = "process",
	.detail = HWP_DETAIL_FUNCTIONS,
	.add_rows = add_tasks,
	.fill_grid = fill_grid,
};

const struct hwp_table_kind hwp_table_threads = {
	.info = { .kind = HWPMU_TABLE_THREADS,
		  .row_type = HWPMU_ROWS_CODE,
		  .orders = HWP_CODE_ORDERS,
		  .name = "threads",
		  .description = "The busiest threads, by name (`symbol`), `tid` and `process`." },
	.row_name = "thread",
	.detail = HWP_DETAIL_FUNCTIONS,
	.add_rows = add_tasks,
	.fill_grid = fill_grid,
};
