/* An annotation is a table of whole functions' instructions, in the order of their addresses. */
#ifndef HWP_PROFILE_ANNOTATE_ANNOTATE_H
#define HWP_PROFILE_ANNOTATE_ANNOTATE_H

#include "profile/table/costs.h"

/* A function that was not inlined, and has samples or branch records. */
struct hwp_chosen_function {
	struct hwp_line_key key;
	uint32_t site;
	struct hwp_costs costs;
};

struct hwp_chosen_functions {
	struct hwp_chosen_function *items; /* the hottest first */
	size_t count, capacity;
};

/* choose.c */

/*
 * Finds the functions that a user means by `wanted`, or the hottest for NULL, among the `costs` of
 * instructions. It adds a line to `remarks` where that may surprise.
 */
int hwp_annotation_choose(const struct hwp_view *view, const struct hwp_intern *costs,
			  const char *wanted, struct hwp_chosen_functions *out,
			  struct hwp_text *remarks, struct hwpmu_error *err);

/* text.c */

/* Marks the cold stretches among the rows of one function, if it is long. */
void hwp_annotation_fold(struct hwp_table_row *rows, size_t count);
void hwp_annotation_print(const struct hwp_table *table, struct hwp_text *out);

#endif
