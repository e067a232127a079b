/* Tables of objects, fields, and the lines that touch them. */
#include <math.h>
#include <stdlib.h>

#include "profile/table/table.h"
#include "text/short_name.h"

#define DATA_ORDERS (HWP_COMMON_ORDERS | 1U << HWPMU_BY_LATENCY | 1U << HWPMU_BY_TLB_MISSES)

struct group_key {
	uint32_t object;
	uint32_t field;
	struct hwp_line_key line;
};

struct group {
	struct hwp_access_sums sums;
	struct hwpmu_code_place hottest_line;
	uint64_t hottest_samples;
	uint64_t latencies_seen;
	double percentiles[3];
};

struct toucher_key {
	uint64_t group;
	struct hwp_line_key line;
};

struct bar {
	uint32_t group;
	uint64_t cycles;
	uint64_t count;
};

struct builder {
	struct hwp_table *table;
	const struct hwp_report *report;
	struct hwp_intern groups;
	struct hwp_intern touchers; /* samples by group and line */
	HWP_ARRAY(uint32_t) group_of_access; /* HWP_NO_ID outside the view */
	HWP_ARRAY(struct bar) bars;
	struct hwp_access_sums total;
	uint64_t events; /* what shares are shares of */
};

static void add_sums(struct hwp_access_sums *total, const struct hwp_access_sums *more)
{
	total->samples += more->samples;
	total->events += more->events;
	total->loads += more->loads;
	total->stores += more->stores;
	for (int level = 0; level < HWP_LEVELS; level++)
		total->levels[level] += more->levels[level];
	total->tlb_samples += more->tlb_samples;
	total->tlb_misses += more->tlb_misses;
	total->latency_samples += more->latency_samples;
	total->latency += more->latency;
	total->longest_latency = HWP_MAX(total->longest_latency, more->longest_latency);
}

/* Returns the group; HWP_NO_ID when out of memory. */
static uint32_t count_access(struct builder *builder, const struct hwp_access_key *access,
			     const struct hwp_access_sums *sums)
{
	uint32_t frame = hwp_own_frame(builder->report, access->site);
	struct toucher_key toucher = { .line = hwp_line_key(builder->report, access->site, frame) };
	struct group_key key = { .object = access->object, .field = HWP_NO_ID };
	struct group *group;
	uint64_t *touches;
	uint32_t id;

	if (builder->table->kind != &hwp_table_objects)
		key.field = access->field;
	if (builder->table->kind == &hwp_table_accesses)
		key.line = toucher.line;
	id = hwp_intern_add(&builder->groups, &key, sizeof(key));
	toucher.group = id;
	touches = hwp_intern_at(&builder->touchers, &toucher, sizeof(toucher));
	if (id == HWP_NO_ID || !touches)
		return HWP_NO_ID;
	group = hwp_intern_value(&builder->groups, id);
	add_sums(&group->sums, sums);
	add_sums(&builder->total, sums);
	*touches += sums->samples;
	if (*touches > group->hottest_samples) {
		group->hottest_samples = *touches;
		group->hottest_line = hwp_report_place(builder->report, access->site, frame);
	}
	return id;
}

static bool count_accesses(struct builder *builder)
{
	const struct hwp_intern *accesses = &builder->report->tally.accesses;
	struct group_key unattributed = { .object = HWP_NO_ID, .field = HWP_NO_ID };

	for (uint32_t id = 0; id < hwp_intern_count(accesses); id++) {
		const struct hwp_access_key *access = hwp_intern_key(accesses, id);
		uint32_t group = HWP_NO_ID;

		if (builder->table->view->includes[access->region]) {
			group = count_access(builder, access, hwp_intern_value(accesses, id));
			if (group == HWP_NO_ID)
				return false;
		}
		if (!HWP_PUSH(&builder->group_of_access, group))
			return false;
	}
	return builder->table->kind == &hwp_table_accesses ||
	       hwp_intern_at(&builder->groups, &unattributed, sizeof(unattributed));
}

static int by_cycles(const void *a, const void *b)
{
	const struct bar *left = a;
	const struct bar *right = b;

	return (left->cycles > right->cycles) - (left->cycles < right->cycles);
}

/* By nearest rank: the lowest latency that at least that part of the samples does not exceed. */
static void pass_bar(struct group *group, const struct bar *bar)
{
	static const uint64_t percents[] = { 50, 90, 99 };

	for (size_t i = 0; i < HWP_LENGTH(percents); i++)
		if (group->latencies_seen * 100 < percents[i] * group->sums.latency_samples)
			group->percentiles[i] =
				(double)HWP_MIN(bar->cycles, group->sums.longest_latency);
	group->latencies_seen += bar->count;
}

static bool find_percentiles(struct builder *builder)
{
	const struct hwp_intern *latencies = &builder->report->tally.latencies;

	for (uint32_t id = 0; id < hwp_intern_count(latencies); id++) {
		const struct hwp_latency_key *key = hwp_intern_key(latencies, id);
		const uint64_t *count = hwp_intern_value(latencies, id);
		struct bar bar = { builder->group_of_access.items[key->access], key->cycles,
				   *count };

		if (bar.group != HWP_NO_ID && !HWP_PUSH(&builder->bars, bar))
			return false;
	}
	if (builder->bars.count)
		qsort(builder->bars.items, builder->bars.count, sizeof(struct bar), by_cycles);
	for (size_t i = 0; i < builder->bars.count; i++)
		pass_bar(hwp_intern_value(&builder->groups, builder->bars.items[i].group),
			 &builder->bars.items[i]);
	return true;
}

static struct hwpmu_data_row make_row(const struct builder *builder, uint32_t id)
{
	const struct group_key *key = hwp_intern_key(&builder->groups, id);
	const struct group *group = hwp_intern_value(&builder->groups, id);
	const struct hwp_access_sums *sums = &group->sums;

	return (struct hwpmu_data_row){
		.code = sums->samples ? group->hottest_line : HWP_NO_PLACE,
		.object = hwp_report_object(builder->report, key->object),
		.object_module = hwp_report_object_module(builder->report, key->object),
		.field = hwp_report_data_name(builder->report, key->field),
		.samples = sums->samples,
		.events = sums->events,
		.share = hwp_share(sums->events, builder->events),
		.loads = sums->loads,
		.stores = sums->stores,
		.l1 = sums->levels[HWP_LEVEL_L1],
		.l2 = sums->levels[HWP_LEVEL_L2],
		.l3 = sums->levels[HWP_LEVEL_L3],
		.ram = sums->levels[HWP_LEVEL_RAM],
		.other_level = sums->levels[HWP_LEVEL_OTHER],
		.unknown_level = sums->levels[HWP_LEVEL_UNKNOWN],
		.tlb_samples = sums->tlb_samples,
		.tlb_misses = sums->tlb_misses,
		.latency_samples = sums->latency_samples,
		.latency_total = sums->latency_samples ? (double)sums->latency : NAN,
		.latency_p50 = sums->latency_samples ? group->percentiles[0] : NAN,
		.latency_p90 = sums->latency_samples ? group->percentiles[1] : NAN,
		.latency_p99 = sums->latency_samples ? group->percentiles[2] : NAN,
	};
}

static bool add_row(struct builder *builder, uint32_t id)
{
	const struct group *group = hwp_intern_value(&builder->groups, id);
	struct hwp_table_row row = { .ranks = { group->sums.latency, group->sums.events },
				     .data = make_row(builder, id) };

	row.name = row.data.object;
	if (builder->table->order == HWPMU_BY_COUNT)
		row.ranks[0] = group->sums.samples;
	else if (builder->table->order == HWPMU_BY_TLB_MISSES)
		row.ranks[0] = group->sums.tlb_misses;
	return HWP_PUSH(&builder->table->rows, row);
}

/*
 * Where every event has an address, as page faults do, the unsampled ones touched data too.
 * Otherwise no one knows how many of them did.
 */
static bool add_unsampled_row(struct builder *builder)
{
	const struct hwp_view *view = builder->table->view;
	const char *name = hwp_report_string(view->report, HWP_STRING_NOT_SAMPLED);
	struct hwp_table_row row = {
		.ranks = { view->unsampled.latency, view->unsampled.events },
		.name = name,
		.data = { .code = HWP_NO_PLACE,
			  .object = name,
			  .object_module = "",
			  .field = "",
			  .events = view->unsampled.events,
			  .share = hwp_share(view->unsampled.events, hwp_view_events(view)),
			  .latency_total = NAN,
			  .latency_p50 = NAN,
			  .latency_p90 = NAN,
			  .latency_p99 = NAN },
	};

	builder->events = builder->total.events;
	if (!view->unsampled.events || builder->total.samples < view->sums.samples)
		return true;
	builder->events = hwp_view_events(view);
	builder->table->has_unsampled_row = true;
	if (builder->table->order == HWPMU_BY_COUNT)
		row.ranks[0] = view->unsampled.samples;
	else if (builder->table->order == HWPMU_BY_TLB_MISSES)
		row.ranks[0] = 0;
	return HWP_PUSH(&builder->table->rows, row);
}

static int check_content(const struct builder *builder, struct hwpmu_error *err)
{
	const struct hwp_view *view = builder->table->view;
	const char *source = builder->report->tally.summary.source;

	if (!view->sums.samples)
		return hwp_view_fail_no_samples(view, err);
	if (!builder->total.samples) {
		hwp_error_set(err, -ENODATA, HWPMU_REASON_EMPTY,
			      "the samples of %s have no data addresses", source);
		hwp_remedy(err,
			   "They come from " HWP_TERM_OPEN_MEMORY ", from a recording of "
			   "perf mem record, or from page-faults with " HWP_TERM_FIELD_ADDR ".");
		return -ENODATA;
	}
	if (builder->table->order == HWPMU_BY_LATENCY && !builder->total.latency_samples)
		return hwp_view_fail_no_latency(view, err);
	if (builder->table->order == HWPMU_BY_TLB_MISSES && !builder->total.tlb_samples)
		return hwp_fail(err, -ENODATA, HWPMU_REASON_EMPTY,
				"the samples of %s say nothing of the TLB", source);
	return 0;
}

static int add_rows(struct hwp_table *table, struct hwpmu_error *err)
{
	struct builder builder = { .table = table,
				   .report = table->view->report,
				   .groups = HWP_INTERN_OF(struct group),
				   .touchers = HWP_INTERN_OF(uint64_t) };
	int rc = count_accesses(&builder) ? check_content(&builder, err) : hwp_fail_memory(err);

	if (rc == 0 && builder.group_of_access.count && !find_percentiles(&builder))
		rc = hwp_fail_memory(err);
	if (rc == 0 && !add_unsampled_row(&builder))
		rc = hwp_fail_memory(err);
	for (uint32_t id = 0; rc == 0 && id < hwp_intern_count(&builder.groups); id++)
		if (!add_row(&builder, id))
			rc = hwp_fail_memory(err);
	hwp_intern_clear(&builder.groups);
	hwp_intern_clear(&builder.touchers);
	HWP_ARRAY_FREE(&builder.group_of_access);
	HWP_ARRAY_FREE(&builder.bars);
	return rc;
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

static void fill_grid(struct hwp_grid *grid, const struct hwp_table *table)
{
	static const char *const memory_headings[] = { "L1",	   "L2",      "L3",  "RAM", "other",
						       "TLB miss", "latency", "p50", "p90", "p99" };
	bool is_faults = table->view->report->tally.summary.flags & HWPMU_SUMMARY_PAGE_FAULTS;

	hwp_grid_column(grid, HWP_COLUMN_NUMBER, "share");
	hwp_grid_column(grid, HWP_COLUMN_NUMBER, is_faults ? "page faults" : "samples");
	for (size_t i = 0; !is_faults && i < HWP_LENGTH(memory_headings); i++)
		hwp_grid_column(grid, HWP_COLUMN_NUMBER, memory_headings[i]);
	hwp_grid_column(grid, HWP_COLUMN_NAME, table->kind->row_name);
	hwp_grid_column(grid, HWP_COLUMN_NAME,
			table->kind == &hwp_table_accesses ? "from" : "mostly from");
	hwp_grid_column(grid, HWP_COLUMN_NAME, "module");
	for (size_t i = 0; i < table->rows.count; i++) {
		const struct hwpmu_data_row *row = &table->rows.items[i].data;

		hwp_grid_percent(grid, row->share);
		hwp_grid_count(grid, is_faults ? row->events : row->samples);
		if (!is_faults)
			add_memory_cells(grid, row);
		hwp_shorten_name(&grid->cells, row->object);
		hwp_grid_text(grid, "%s%s", *row->field ? "." : "", row->field);
		hwp_table_add_line_cell(grid, &row->code);
		hwp_grid_text(grid, "%s", row->code.module);
	}
}

const struct hwp_table_kind hwp_table_objects = {
	.info = { .kind = HWPMU_TABLE_OBJECTS,
		  .row_type = HWPMU_ROWS_DATA,
		  .orders = DATA_ORDERS,
		  .name = "objects",
		  .description = "The costliest data objects: by latency, or else by samples." },
	.row_name = "object",
	.detail = HWP_DETAIL_LINES,
	.add_rows = add_rows,
	.fill_grid = fill_grid,
};

const struct hwp_table_kind hwp_table_fields = {
	.info = { .kind = HWPMU_TABLE_FIELDS,
		  .row_type = HWPMU_ROWS_DATA,
		  .orders = DATA_ORDERS,
		  .name = "fields",
		  .description = "The costliest fields of data objects." },
	.row_name = "field",
	.detail = HWP_DETAIL_LINES,
	.add_rows = add_rows,
	.fill_grid = fill_grid,
};

const struct hwp_table_kind hwp_table_accesses = {
	.info = { .kind = HWPMU_TABLE_ACCESSES,
		  .row_type = HWPMU_ROWS_DATA,
		  .orders = DATA_ORDERS,
		  .name = "accesses",
		  .description = "The costliest fields, with each line that touches them." },
	.row_name = "field",
	.detail = HWP_DETAIL_LINES,
	.add_rows = add_rows,
	.fill_grid = fill_grid,
};
