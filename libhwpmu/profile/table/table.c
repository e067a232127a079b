#include "profile/table/table.h"

#include <stdlib.h>

#include "core/opts.h"
#include "core/parse.h"
#include "profile/profile.h"

struct hwpmu_profile_table {
	struct hwp_report *report;
	char *region;
	struct hwp_view view;
	struct hwp_table table;
};

#define ADDRESS_OF(name) &(name),

static const struct hwp_table_kind *const kinds[] = { HWP_TABLE_KINDS(ADDRESS_OF) };

static const char *const order_names[] = {
	[HWPMU_BY_DEFAULT] = "default",	      [HWPMU_BY_COUNT] = "count",
	[HWPMU_BY_TOTAL] = "total",	      [HWPMU_BY_LATENCY] = "latency",
	[HWPMU_BY_TLB_MISSES] = "TLB misses", [HWPMU_BY_MISPREDICTIONS] = "mispredictions",
	[HWPMU_BY_CYCLES] = "cycles",	      [HWPMU_BY_MISSES] = "misses",
};

const struct hwpmu_table_info *hwpmu_profile_table_kind_at(size_t index)
{
	return index < HWP_LENGTH(kinds) ? &kinds[index]->info : NULL;
}

static bool is_from_toolchain(const char *file)
{
	return strstr(file, "/usr/include/") || strstr(file, "/include/c++/") ||
	       strstr(file, "/lib/gcc/") || strstr(file, "/lib/clang/") ||
	       hwp_starts_with(file, "/rustc/");
}

uint32_t hwp_own_frame(const struct hwp_report *report, uint32_t site)
{
	for (uint32_t i = 0; i < report->sites.items[site].frame_count; i++)
		if (!is_from_toolchain(
			    hwp_report_string(report, hwp_report_frame(report, site, i)->file)))
			return i;
	return 0;
}

struct hwp_line_key hwp_line_key(const struct hwp_report *report, uint32_t site, uint32_t frame)
{
	const struct hwp_report_frame *named = hwp_report_frame(report, site, frame);

	return (struct hwp_line_key){
		.function_address = named->line ? 0 : hwp_report_function_key(report, site),
		.module = report->sites.items[site].module,
		.function = named->function,
		.file = named->file,
		.line = named->line,
	};
}

static int by_rank(const void *a, const void *b)
{
	const struct hwp_table_row *left = a;
	const struct hwp_table_row *right = b;
	int order;

	for (size_t i = 0; i < HWP_LENGTH(left->ranks); i++)
		if (left->ranks[i] != right->ranks[i])
			return left->ranks[i] > right->ranks[i] ? -1 : 1;
	order = strcmp(left->name, right->name);
	return order ? order : (left->arrival > right->arrival) - (left->arrival < right->arrival);
}

int hwp_table_build(struct hwp_table *table, struct hwpmu_error *err)
{
	int rc = table->kind->add_rows(table, err);

	if (rc < 0)
		return rc;
	for (size_t i = 0; i < table->rows.count; i++)
		table->rows.items[i].arrival = i;
	if (table->rows.count)
		qsort(table->rows.items, table->rows.count, sizeof(*table->rows.items), by_rank);
	return hwp_table_add_caveat(table, err);
}

void hwp_table_free(struct hwp_table *table)
{
	HWP_ARRAY_FREE(&table->rows);
	hwp_pool_free(&table->pool);
	hwp_free(table->caveat);
}

int hwp_table_choose_kind(struct hwp_table *table, const struct hwpmu_profile_table_opts *opts,
			  struct hwpmu_error *err)
{
	for (size_t i = 0; i < HWP_LENGTH(kinds); i++)
		if (kinds[i]->info.kind == opts->kind)
			table->kind = kinds[i];
	if (!table->kind)
		return hwp_fail_input(err, "%u is no kind of table", opts->kind);
	if (opts->order >= HWP_LENGTH(order_names))
		return hwp_fail_input(err, "%u is no order of a table", opts->order);
	if (!(table->kind->info.orders & 1U << opts->order))
		return hwp_fail_input(err, "a table of %s can't be ranked by %s",
				      table->kind->info.name, order_names[opts->order]);
	table->order = opts->order;
	return 0;
}

static int fill(struct hwpmu_profile_table *handle, struct hwpmu_profile *profile,
		const char *region, struct hwpmu_error *err)
{
	struct hwp_table *table = &handle->table;
	int rc;

	table->view = &handle->view;
	handle->region = region ? hwp_strdup(region) : NULL;
	if (region && !handle->region)
		return hwp_fail_memory(err);
	rc = hwp_profile_report(profile, table->kind->detail, &handle->report, err);
	if (rc == 0)
		rc = hwp_view_open(&handle->view, handle->report, handle->region, err);
	return rc < 0 ? rc : hwp_table_build(table, err);
}

int hwp_table_open(struct hwpmu_profile *profile, const struct hwp_table *model, const char *region,
		   struct hwpmu_profile_table **out, struct hwpmu_error *err)
{
	struct hwpmu_profile_table *handle = hwp_calloc(1, sizeof(*handle));
	int rc;

	if (!handle)
		return hwp_fail_memory(err);
	handle->table = *model;
	rc = fill(handle, profile, region, err);
	handle->table.request = NULL;
	if (rc < 0)
		hwpmu_profile_table_close(handle);
	else
		*out = handle;
	return rc;
}

int hwpmu_profile_table_open(struct hwpmu_profile *profile,
			     const struct hwpmu_profile_table_opts *given,
			     struct hwpmu_profile_table **out, struct hwpmu_error *err)
{
	struct hwpmu_profile_table_opts opts;
	struct hwp_table model = { 0 };
	int rc;

	if (!out)
		return hwp_fail_input(err, "opening a table needs a place for it");
	*out = NULL;
	rc = HWP_OPTS_READ(&opts, given, err);
	if (rc == 0)
		rc = hwp_table_choose_kind(&model, &opts, err);
	if (rc == 0)
		rc = hwp_table_open(profile, &model, opts.region, out, err);
	if (rc == 0 && opts.limit)
		(*out)->table.rows.count = HWP_MIN((*out)->table.rows.count, opts.limit);
	return rc;
}

static const struct hwp_table_row *row_at(const struct hwpmu_profile_table *handle,
					  enum hwpmu_row_type type, size_t index)
{
	if (!handle || handle->table.kind->info.row_type != type ||
	    index >= handle->table.rows.count)
		return NULL;
	return &handle->table.rows.items[index];
}

const struct hwpmu_code_row *hwpmu_profile_table_code(const struct hwpmu_profile_table *table,
						      size_t index)
{
	const struct hwp_table_row *row = row_at(table, HWPMU_ROWS_CODE, index);

	return row ? &row->code : NULL;
}

const struct hwpmu_data_row *hwpmu_profile_table_data(const struct hwpmu_profile_table *table,
						      size_t index)
{
	const struct hwp_table_row *row = row_at(table, HWPMU_ROWS_DATA, index);

	return row ? &row->data : NULL;
}

const struct hwpmu_branch_row *hwpmu_profile_table_branch(const struct hwpmu_profile_table *table,
							  size_t index)
{
	const struct hwp_table_row *row = row_at(table, HWPMU_ROWS_BRANCH, index);

	return row ? &row->branch : NULL;
}

const struct hwpmu_instruction_row *
hwpmu_profile_table_instruction(const struct hwpmu_profile_table *table, size_t index)
{
	const struct hwp_table_row *row = row_at(table, HWPMU_ROWS_INSTRUCTION, index);

	return row ? &row->instruction : NULL;
}

const struct hwpmu_cache_line_row *
hwpmu_profile_table_cache_line(const struct hwpmu_profile_table *table, size_t index)
{
	const struct hwp_table_row *row = row_at(table, HWPMU_ROWS_CACHE_LINE, index);

	return row ? &row->cache_line : NULL;
}

const char *hwpmu_profile_table_caveat(const struct hwpmu_profile_table *table)
{
	return table ? table->table.caveat : NULL;
}

int hwpmu_profile_table_text(const struct hwpmu_profile_table *table, char **out,
			     struct hwpmu_error *err)
{
	struct hwp_text text = { 0 };

	if (out)
		*out = NULL;
	if (!table || !out)
		return hwp_fail_input(err, "rendering needs a table, and a place for its text");
	hwp_table_print(&table->table, &text);
	return hwp_text_finish(&text, out, err);
}

void hwpmu_profile_table_close(struct hwpmu_profile_table *table)
{
	if (!table)
		return;
	hwp_table_free(&table->table);
	hwp_view_close(&table->view);
	hwp_report_release(table->report);
	hwp_free(table->region);
	hwp_free(table);
}
