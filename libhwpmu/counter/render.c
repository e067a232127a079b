#include "counter/render.h"

#include "core/array.h"

static int collect_rows(struct hwpmu_reading *const *readings, size_t count, struct hwp_rows *out,
			struct hwpmu_error *err)
{
	const struct hwpmu_row *row;

	for (size_t i = 0; i < count; i++) {
		if (!readings || !readings[i])
			return hwp_fail_input(err, "reading %zu is NULL", i);
		for (size_t at = 0; (row = hwpmu_reading_row(readings[i], at)); at++)
			if (!HWP_PUSH(out, row))
				return hwp_fail_memory(err);
	}
	return 0;
}

int hwpmu_reading_text(struct hwpmu_reading *const *readings, size_t count, uint32_t format,
		       char **out, struct hwpmu_error *err)
{
	struct hwp_rows rows = { 0 };
	struct hwp_text text = { 0 };
	int rc;

	if (!out)
		return hwp_fail_input(err, "the place for the text is NULL");
	*out = NULL;
	if (format > HWPMU_READING_RATES)
		return hwp_fail_input(err, "%u is not a format of readings", (unsigned)format);
	rc = collect_rows(readings, count, &rows, err);
	if (rc == 0 && format == HWPMU_READING_TABLE)
		hwp_render_table(&rows, &text);
	else if (rc == 0 && format == HWPMU_READING_TOPDOWN)
		rc = hwp_render_topdown(&rows, &text, err);
	else if (rc == 0 && format == HWPMU_READING_RATES)
		hwp_render_rates(&rows, &text);
	else if (rc == 0)
		rc = hwp_render_prometheus(&rows, &text, err);
	HWP_ARRAY_FREE(&rows);
	if (rc == 0)
		return hwp_text_finish(&text, out, err);
	hwp_text_free(&text);
	return rc;
}
