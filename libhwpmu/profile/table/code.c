/* Tables of functions, lines, modules, regions, processes and threads. */
#include "profile/table/table.h"

struct group {
	struct hwpmu_code_row row;
	uint32_t last_stack; /* plus one; so that recursion counts once in a total */
};

struct builder {
	const struct hwp_report *report;
	struct hwp_intern groups;
	struct hwp_tally_stack stack;
	uint32_t stack_id;
};

static struct group *count(struct builder *builder, const void *key, size_t size, bool is_self)
{
	struct group *group = hwp_intern_at(&builder->groups, key, size);
	const struct hwp_stack_sums *sums = builder->stack.sums;

	if (group && is_self) {
		group->row.samples += sums->samples;
		group->row.events += sums->events;
	}
	if (group && group->last_stack != builder->stack_id + 1) {
		group->last_stack = builder->stack_id + 1;
		group->row.total_samples += sums->samples;
		group->row.total_events += sums->events;
	}
	return group;
}

static bool count_function(struct builder *builder, uint32_t site, bool is_self)
{
	const struct hwp_report_site *named = &builder->report->sites.items[site];
	uint32_t outermost = named->frame_count - 1;
	struct hwp_line_key key = {
		.function_address = hwp_report_function_key(builder->report, site),
		.module = named->module,
		.function = hwp_report_frame(builder->report, site, outermost)->function,
	};
	struct group *group = count(builder, &key, sizeof(key), is_self);

	if (group && !group->row.code.symbol) {
		group->row.code = hwp_report_place(builder->report, site, outermost);
		group->row.code.address = named->function_address;
		group->row.code.file = "";
		group->row.code.line = 0;
	}
	return group;
}

static bool count_lines(struct builder *builder, uint32_t site, bool is_self)
{
	for (uint32_t i = 0; i < builder->report->sites.items[site].frame_count; i++) {
		struct hwp_line_key key = hwp_line_key(builder->report, site, i);
		struct hwpmu_code_place place = hwp_report_place(builder->report, site, i);
		struct group *group = count(builder, &key, sizeof(key), is_self && i == 0);

		if (!group)
			return false;
		if (!group->row.code.symbol || place.address < group->row.code.address)
			group->row.code = place;
	}
	return true;
}

static bool count_module(struct builder *builder, uint32_t site, bool is_self)
{
	const struct hwp_report_module *module = hwp_report_module_of(builder->report, site);
	const uint32_t *id = &builder->report->sites.items[site].module;
	struct group *group = count(builder, id, sizeof(*id), is_self);

	if (group && !group->row.code.symbol) {
		group->row.code.symbol = hwp_report_string(builder->report, module->name);
		group->row.code.module = group->row.code.symbol;
		group->row.code.file = hwp_report_string(builder->report, module->path);
	}
	return group;
}

static const char *name_of(const struct builder *builder, const struct hwp_task_name *name)
{
	return *name->text ? name->text : hwp_report_string(builder->report, HWP_STRING_UNKNOWN);
}

static bool count_task(struct builder *builder, const struct hwp_task *task, bool by_thread)
{
	struct hwp_task key = *task;
	struct group *group;

	if (!by_thread) {
		key.tid = 0;
		key.thread = (struct hwp_task_name){ 0 };
	}
	group = count(builder, &key, sizeof(key), true);
	if (!group)
		return false;
	group->row.code = HWP_NO_PLACE;
	group->row.code.symbol = name_of(builder, by_thread ? &task->thread : &task->process);
	group->row.process = name_of(builder, &task->process);
	group->row.pid = key.pid;
	group->row.tid = key.tid;
	return true;
}

static bool count_regions(struct builder *builder)
{
	uint32_t id = builder->stack.region;

	do {
		const struct hwp_report_region *region = &builder->report->regions.items[id];
		struct group *group = count(builder, &id, sizeof(id), id == builder->stack.region);

		if (!group)
			return false;
		group->row.code = HWP_NO_PLACE;
		group->row.code.symbol = hwp_report_string(builder->report, region->path);
		id = region->parent;
	} while (id != HWP_REGION_NONE);
	return true;
}

static bool count_stack(struct builder *builder, enum hwpmu_table_kind kind)
{
	bool ok = true;

	if (kind == HWPMU_TABLE_REGIONS)
		return count_regions(builder);
	for (size_t i = 0; ok && i < builder->stack.depth; i++) {
		if (kind == HWPMU_TABLE_LINES)
			ok = count_lines(builder, builder->stack.sites[i], i == 0);
		else if (kind == HWPMU_TABLE_MODULES)
			ok = count_module(builder, builder->stack.sites[i], i == 0);
		else
			ok = count_function(builder, builder->stack.sites[i], i == 0);
	}
	return ok;
}

static bool count_stacks(struct builder *builder, const struct hwp_table *table)
{
	const struct hwp_tally *tally = &builder->report->tally;
	bool ok = true;

	for (; ok && builder->stack_id < hwp_intern_count(&tally->stacks); builder->stack_id++) {
		builder->stack = hwp_tally_stack(tally, builder->stack_id);
		if (table->view->includes[builder->stack.region])
			ok = count_stack(builder, table->kind);
	}
	return ok;
}

static bool count_tasks(struct builder *builder, const struct hwp_table *table)
{
	const struct hwp_tally *tally = &builder->report->tally;
	const struct hwp_intern *parts = &tally->task_stacks;
	bool ok = true;

	for (; ok && builder->stack_id < hwp_intern_count(parts); builder->stack_id++) {
		const struct hwp_task_stack_key *key = hwp_intern_key(parts, builder->stack_id);

		builder->stack = hwp_tally_stack(tally, key->stack);
		builder->stack.sums = hwp_intern_value(parts, builder->stack_id);
		if (table->view->includes[builder->stack.region])
			ok = count_task(builder, hwp_intern_key(&tally->tasks, key->task),
					table->kind == HWPMU_TABLE_THREADS);
	}
	return ok;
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

int hwp_table_add_code(struct hwp_table *table, struct hwpmu_error *err)
{
	struct builder builder = { .report = table->view->report,
				   .groups = HWP_INTERN_OF(struct group) };
	bool ok = hwp_table_has_tasks(table) ? count_tasks(&builder, table)
					     : count_stacks(&builder, table);

	for (uint32_t id = 0; ok && id < hwp_intern_count(&builder.groups); id++) {
		const struct group *group = hwp_intern_value(&builder.groups, id);

		ok = add_row(table, &group->row, group->row.samples);
	}
	if (ok && table->view->unsampled.events)
		ok = add_unsampled_row(table);
	hwp_intern_clear(&builder.groups);
	return ok ? 0 : hwp_fail_memory(err);
}
