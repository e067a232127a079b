/* What top-down's shares say about a program, in one line. */
#include <string.h>

#include "counter/render.h"
#include "event/metric_names.h"

#define REQUIRED 4

static const struct bound {
	char metric[16];
	char finding[88];
	char advice[104];
} bounds[] = {
	{ "backend_bound", "bound by the back end: it waits for data or for execution units in",
	  "run 'hwpmu profile --memory' to see which data misses the caches" },
	{ "frontend_bound", "bound by the front end: it waits for instructions in",
	  "run 'hwpmu stat -e l1i_mpki,itlb_mpki' to see whether its code outgrows the caches" },
	{ "bad_speculation", "bound by bad speculation: it throws work away in",
	  "run 'hwpmu profile --branches' to see which branches are mispredicted" },
	{ "retiring", "bound by its own instructions: it does useful work in",
	  "run 'hwpmu profile' to see which code runs the most" },
	{ "smt_contention", "bound by the core's other thread, which takes",
	  "run it with fewer threads, or on cores of its own (taskset)" },
};

struct share {
	double sum;
	size_t count;
	bool is_named;
};

static bool is_row_of(const struct hwpmu_row *row, const char *metric)
{
	char name[sizeof(bounds->metric) + 1];

	hwp_copy_string(name, HWP_MIN(sizeof(name), strcspn(row->name, ":") + 1), row->name);
	return !(row->flags & HWPMU_ROW_PART) &&
	       hwp_metric_name_find(name) == hwp_metric_name_find(metric);
}

static struct share add_up(const struct hwp_rows *rows, const char *metric, uint32_t *worst)
{
	struct share share = { 0 };

	for (size_t i = 0; i < rows->count; i++) {
		const struct hwpmu_value *value = &rows->items[i]->value;

		if (!is_row_of(rows->items[i], metric))
			continue;
		share.is_named = true;
		if (value->status == HWPMU_STATUS_NOT_MEASURED)
			continue;
		share.sum += value->value;
		share.count++;
		*worst = HWP_MAX(*worst, value->status);
	}
	return share;
}

int hwp_render_topdown(const struct hwp_rows *rows, struct hwp_text *text, struct hwpmu_error *err)
{
	const struct bound *largest = bounds, *unmeasured = NULL;
	uint32_t worst = HWPMU_STATUS_EXACT;
	double most = 0, rest = 1;

	for (const struct bound *bound = bounds; bound < bounds + HWP_LENGTH(bounds); bound++) {
		struct share share = add_up(rows, bound->metric, &worst);
		double mean = share.count ? share.sum / (double)share.count : 0;

		if (!share.is_named && bound < bounds + REQUIRED) {
			hwp_error_set(err, -EINVAL, HWPMU_REASON_BAD_INPUT,
				      "the readings have no %s", bound->metric);
			hwp_remedy(err, "count frontend_bound, backend_bound, bad_speculation and "
					"retiring");
			return -EINVAL;
		}
		if (share.is_named && !share.count)
			unmeasured = bound;
		/* What the four leave went to the other thread, unless they counted nothing. */
		if (!share.is_named && most > 0)
			mean = rest;
		rest -= mean;
		if (mean > most) {
			most = mean;
			largest = bound;
		}
	}
	if (most <= 0 && !unmeasured)
		unmeasured = bounds;
	if (unmeasured) {
		hwp_text_printf(text, "no verdict, since %s was not measured\n",
				unmeasured->metric);
		return 0;
	}
	hwp_text_printf(text, "%s ", largest->finding);
	hwp_text_double(text, 100 * most, 0);
	hwp_text_puts(text, "% of the slots");
	if (worst != HWPMU_STATUS_EXACT)
		hwp_text_printf(text, " (%s)", hwpmu_status_name(worst));
	hwp_text_printf(text, "; next, %s\n", largest->advice);
	return 0;
}
