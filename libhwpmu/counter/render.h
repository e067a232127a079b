/* The forms of hwpmu_reading_text(). */
#ifndef HWP_COUNTER_RENDER_H
#define HWP_COUNTER_RENDER_H

#include <hwpmu/reading.h>

#include "core/text.h"

struct hwp_rows {
	const struct hwpmu_row **items;
	size_t count;
	size_t capacity;
};

void hwp_render_table(const struct hwp_rows *rows, struct hwp_text *text);
void hwp_render_rates(const struct hwp_rows *rows, struct hwp_text *text);
int hwp_render_prometheus(const struct hwp_rows *rows, struct hwp_text *text,
			  struct hwpmu_error *err);
int hwp_render_topdown(const struct hwp_rows *rows, struct hwp_text *text, struct hwpmu_error *err);

#endif
