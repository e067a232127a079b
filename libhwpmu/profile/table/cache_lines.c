/* The table of cache lines that cores contend for. */
#include "profile/table/cache_lines.h"

#include <math.h>
#include <stdlib.h>

#include "core/search.h"
#include "profile/table/verdict.h"

/* A touch inside the view, with what tells its part of the line from the others. */
struct piece {
	struct {
		uint32_t offset, object, path, reserved;
		struct hwp_line_key code;
	} part;
	const struct hwp_touch *touch;
};

struct totals {
	struct hwp_touch_sums sums;
	uint64_t falsely, truly;
};

struct builder {
	struct hwp_table *table;
	const struct hwp_report *report;
	HWP_ARRAY(struct hwp_touch) touches; /* by line, and then by thread */
	HWP_ARRAY(struct piece) pieces; /* of the present line */
	uint64_t modified;
};

static void add_touch(struct totals *totals, const struct hwp_touch *touch)
{
	const struct hwp_touch_sums *more = touch->sums;

	totals->sums.samples += more->samples;
	totals->sums.loads += more->loads;
	totals->sums.stores += more->stores;
	totals->sums.modified += more->modified;
	totals->sums.remote += more->remote;
	totals->sums.latency_samples += more->latency_samples;
	totals->sums.latency += more->latency;
	totals->falsely += touch->sharing == HWPMU_SHARING_FALSE ? more->modified : 0;
	totals->truly += touch->sharing == HWPMU_SHARING_TRUE ? more->modified : 0;
}

static double total_latency(const struct hwp_touch_sums *sums)
{
	return sums->latency_samples ? (double)sums->latency : NAN;
}

static double mean_latency(const struct hwp_touch_sums *sums)
{
	return sums->latency_samples ? hwp_share(sums->latency, sums->latency_samples) : NAN;
}

static int by_line_and_thread(const void *a, const void *b)
{
	const struct hwp_touch *left = a, *right = b;
	int order = hwp_order(left->line, right->line);

	return order ? order : hwp_order(left->tid, right->tid);
}

static bool list_touches(struct builder *builder)
{
	const struct hwp_intern *touches = &builder->report->tally.touches;

	for (uint32_t id = 0; id < hwp_intern_count(touches); id++) {
		const struct hwp_touch_key *key = hwp_intern_key(touches, id);
		struct hwp_touch touch = {
			.access = hwp_intern_key(&builder->report->tally.accesses, key->access),
			.sums = hwp_intern_value(touches, id),
			.line = key->line,
			.tid = key->tid,
			.offset = key->bytes % (1U << HWP_TOUCH_WIDTH_SHIFT),
			.width = key->bytes >> HWP_TOUCH_WIDTH_SHIFT,
		};

		if (!HWP_PUSH(&builder->touches, touch))
			return false;
		if (builder->table->view->includes[touch.access->region])
			builder->modified += touch.sums->modified;
	}
	if (builder->touches.count)
		qsort(builder->touches.items, builder->touches.count, sizeof(struct hwp_touch),
		      by_line_and_thread);
	return true;
}

static bool same_part(const struct piece *a, const struct piece *b)
{
	return memcmp(&a->part, &b->part, sizeof(a->part)) == 0;
}

static int by_part_and_thread(const void *a, const void *b)
{
	const struct piece *left = a, *right = b;
	int order = hwp_order(left->part.offset, right->part.offset);

	if (!order)
		order = memcmp(&left->part, &right->part, sizeof(left->part));
	return order ? order : hwp_order((uintptr_t)left->touch, (uintptr_t)right->touch);
}

/* Of pieces that are in the order of their threads. NULL when out of memory. */
static const uint32_t *list_threads(struct builder *builder, const struct piece *pieces,
				    size_t count, uint32_t *thread_count)
{
	uint32_t *tids = hwp_pool_take(&builder->table->pool, count * sizeof(*tids));

	*thread_count = 0;
	for (size_t i = 0; tids && i < count; i++)
		if (!i || pieces[i].touch->tid != pieces[i - 1].touch->tid)
			tids[(*thread_count)++] = pieces[i].touch->tid;
	return tids;
}

/* NULL when out of memory. */
static const char *name_of(struct builder *builder, const char *object, uint32_t path_id)
{
	const char *path = hwp_report_data_name(builder->report, path_id);
	char *name = hwp_pool_take(&builder->table->pool, strlen(object) + strlen(path) + 1);

	if (name)
		memcpy(mempcpy(name, object, strlen(object)), path, strlen(path) + 1);
	return name;
}

/* NULL when out of memory. */
static const struct hwpmu_line_offset *make_offset(struct builder *builder,
						   const struct piece *pieces, size_t count)
{
	const struct hwp_report *report = builder->report;
	const struct hwp_access_key *access = pieces->touch->access;
	struct hwpmu_line_offset *made = hwp_pool_take(&builder->table->pool, sizeof(*made));
	struct totals totals = { 0 };

	if (!made)
		return NULL;
	for (size_t i = 0; i < count; i++)
		add_touch(&totals, pieces[i].touch);
	*made = (struct hwpmu_line_offset){
		.code = hwp_report_place(report, access->site, hwp_own_frame(report, access->site)),
		.object = hwp_report_object(report, access->object),
		.field = hwp_report_data_name(report, access->field),
		.offset = pieces->part.offset,
		.sharing = hwp_verdict(totals.sums.modified, totals.falsely, totals.truly),
		.samples = totals.sums.samples,
		.loads = totals.sums.loads,
		.stores = totals.sums.stores,
		.modified_loads = totals.sums.modified,
		.latency_total = total_latency(&totals.sums),
		.latency_mean = mean_latency(&totals.sums),
	};
	made->name = name_of(builder, made->object, pieces->part.path);
	made->threads = list_threads(builder, pieces, count, &made->thread_count);
	return made->name && made->threads ? made : NULL;
}

static bool add_offsets(struct builder *builder, struct hwpmu_cache_line_row *row)
{
	struct piece *pieces = builder->pieces.items;
	size_t count = builder->pieces.count;
	const struct hwpmu_line_offset **offsets =
		hwp_pool_take(&builder->table->pool, count * sizeof(void *));
	uint64_t most_modified = 0;

	if (!offsets)
		return false;
	qsort(pieces, count, sizeof(*pieces), by_part_and_thread);
	for (size_t first = 0, end; first < count; first = end) {
		const struct hwpmu_line_offset *offset;

		for (end = first; end < count && same_part(&pieces[first], &pieces[end]);)
			end++;
		offset = make_offset(builder, pieces + first, end - first);
		if (!offset)
			return false;
		if (offset->modified_loads > most_modified) {
			most_modified = offset->modified_loads;
			row->object = offset->object;
		}
		offsets[row->offset_count++] = offset;
	}
	row->offsets = offsets;
	return true;
}

static bool add_row(struct builder *builder, uint32_t id, const struct totals *totals)
{
	const struct hwp_cache_line *line =
		hwp_intern_value(&builder->report->tally.cache_lines, id);
	const struct hwp_touch_sums *sums = &totals->sums;
	bool by_latency = builder->table->order == HWPMU_BY_LATENCY;
	struct hwp_table_row row = {
		.ranks = { by_latency ? sums->latency : sums->modified,
			   by_latency ? sums->modified : sums->latency },
		.cache_line = { .address = line->address,
				.pid = line->pid,
				.sharing =
					hwp_verdict(sums->modified, totals->falsely, totals->truly),
				.samples = sums->samples,
				.loads = sums->loads,
				.stores = sums->stores,
				.modified_loads = sums->modified,
				.remote_loads = sums->remote,
				.false_loads = totals->falsely,
				.true_loads = totals->truly,
				.share = hwp_share(sums->modified, builder->modified),
				.latency_total = total_latency(sums),
				.latency_mean = mean_latency(sums) },
	};

	row.cache_line.threads = list_threads(builder, builder->pieces.items, builder->pieces.count,
					      &row.cache_line.thread_count);
	if (!row.cache_line.threads || !add_offsets(builder, &row.cache_line))
		return false;
	row.name = row.cache_line.object;
	return HWP_PUSH(&builder->table->rows, row);
}

/* The verdict rests on all touches, since the thread that writes may be in another region. */
static bool add_line(struct builder *builder, struct hwp_touch *touches, size_t count)
{
	struct totals totals = { 0 };

	hwp_judge_touches(touches, count);
	builder->pieces.count = 0;
	for (const struct hwp_touch *touch = touches; touch < touches + count; touch++) {
		const struct hwp_access_key *access = touch->access;
		uint32_t frame = hwp_own_frame(builder->report, access->site);
		struct piece piece = { { touch->offset, access->object, touch->sums->path, 0,
					 hwp_line_key(builder->report, access->site, frame) },
				       touch };

		if (!builder->table->view->includes[access->region])
			continue;
		add_touch(&totals, touch);
		if (!HWP_PUSH(&builder->pieces, piece))
			return false;
	}
	return !totals.sums.modified || add_row(builder, touches->line, &totals);
}

static bool add_lines(struct builder *builder)
{
	struct hwp_touch *touches = builder->touches.items;
	size_t count = builder->touches.count;

	for (size_t first = 0, end; first < count; first = end) {
		for (end = first; end < count && touches[end].line == touches[first].line;)
			end++;
		if (!add_line(builder, touches + first, end - first))
			return false;
	}
	return true;
}

static bool has_loads_with_levels(const struct hwp_tally *tally)
{
	for (uint32_t id = 0; id < hwp_intern_count(&tally->accesses); id++) {
		const struct hwp_access_sums *sums = hwp_intern_value(&tally->accesses, id);

		if (sums->loads && sums->levels[HWP_LEVEL_UNKNOWN] < sums->samples)
			return true;
	}
	return false;
}

/* An empty table says that there is no contention, so the samples must have been able to tell. */
static int check_content(const struct hwp_view *view, struct hwpmu_error *err)
{
	const struct hwp_tally *tally = &view->report->tally;

	if (!view->sums.samples)
		return hwp_view_fail_no_samples(view, err);
	if (hwp_intern_count(&tally->cache_lines))
		return 0;
	if (!has_loads_with_levels(tally)) {
		hwp_error_set(err, -ENODATA, HWPMU_REASON_EMPTY,
			      "the samples of %s do not say which cache served a load",
			      tally->summary.source);
		hwp_remedy(err, "Those of " HWP_TERM_OPEN_MEMORY " do, and so does a recording of "
				"perf c2c record or perf mem record.");
		return -ENODATA;
	}
	if (!tally->hides_modified)
		return 0;
	hwp_error_set(
		err, -ENODATA, HWPMU_REASON_EMPTY,
		"this processor's samples do not say whether another core had modified a line");
	hwp_remedy(err, "Rank fields, and look for slow loads that other caches serve.");
	return -ENODATA;
}

static bool add_remark(struct hwp_table *table)
{
	uint64_t unlisted = table->view->report->tally.unlisted_modified;
	struct hwp_text text = { 0 };

	if (!table->rows.count)
		table->remark = "no sampled load found its line modified by another core";
	if (!unlisted)
		return true;
	hwp_text_puts(&text, "the table is full, and lacks ");
	hwp_print_count(&text, unlisted);
	hwp_text_puts(&text, " loads that found their line modified");
	table->remark = text.failed ? NULL : hwp_pool_copy(&table->pool, text.data, text.length);
	hwp_text_free(&text);
	return table->remark;
}

static int add_rows(struct hwp_table *table, struct hwpmu_error *err)
{
	struct builder builder = { table, table->view->report };
	int rc = check_content(table->view, err);

	if (rc == 0 && table->order == HWPMU_BY_LATENCY && !table->view->sums.latency)
		rc = hwp_view_fail_no_latency(table->view, err);
	if (rc == 0 && (!list_touches(&builder) || !add_lines(&builder) || !add_remark(table)))
		rc = hwp_fail_memory(err);
	HWP_ARRAY_FREE(&builder.touches);
	HWP_ARRAY_FREE(&builder.pieces);
	return rc;
}

const struct hwp_table_kind hwp_table_cache_lines = {
	.info = { .kind = HWPMU_TABLE_CACHE_LINES,
		  .row_type = HWPMU_ROWS_CACHE_LINE,
		  .orders = HWP_COMMON_ORDERS | 1U << HWPMU_BY_LATENCY,
		  .name = "cache_lines",
		  .description =
			  "The cache lines that cores contend for: false and true sharing." },
	.row_name = "cache line",
	.detail = HWP_DETAIL_LINES,
	.add_rows = add_rows,
	.fill_grid = hwp_cache_lines_fill_grid,
};
