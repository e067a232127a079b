/* The comparison of one kind of table. */
#ifndef HWP_PROFILE_DIFF_DIFF_H
#define HWP_PROFILE_DIFF_DIFF_H

#include <hwpmu/diff.h>

#include "profile/diff/noise.h"
#include "profile/table/table.h"

/* What of a row is compared. */
enum hwp_measure {
	HWP_MEASURE_RANKED, /* what the table of code ranks by default */
	HWP_MEASURE_OWN,
	HWP_MEASURE_TOTAL,
	HWP_MEASURE_ACCESSES,
	HWP_MEASURE_LATENCY,
	HWP_MEASURE_TLB_MISSES,
	HWP_MEASURE_RECORDS,
	HWP_MEASURE_MISPREDICTIONS,
	HWP_MEASURE_CYCLES,
	HWP_MEASURE_MISSES,
};

/* What tells the rows of a table apart, beside their symbol and module. */
enum hwp_identity {
	HWP_BY_LINE = 1 << 0,
	HWP_BY_ADDRESS = 1 << 1, /* where there is no line */
	HWP_BY_TASK = 1 << 2,
};

struct hwp_change {
	struct hwpmu_diff_row row;
	struct hwp_amount amounts[HWP_SIDES];
	size_t arrival;
};

struct hwpmu_diff {
	struct hwp_pair pair;
	struct hwp_table tables[HWP_SIDES];
	unsigned identity; /* hwp_identity bits */
	enum hwp_measure measure;
	double scales[HWP_SIDES]; /* of branch records, to the earlier profile's rate */
	HWP_ARRAY(char *) names; /* those that no report holds */
	HWP_ARRAY(struct hwp_change) changes;
	struct hwp_change total;
	size_t row_count, beyond_noise; /* of all rows, whatever the limit */
};

/* Chooses the measure for the tables' order. Fails if they have none that can be compared. */
int hwp_diff_choose_measure(struct hwpmu_diff *diff, struct hwpmu_error *err);
const char *hwp_diff_unit(const struct hwpmu_diff *diff);
struct hwp_amount hwp_diff_amount(const struct hwpmu_diff *diff, int index,
				  const struct hwp_table_row *row);

/* Fills in `changes` and `total` with their names and amounts. False when out of memory. */
bool hwp_diff_join(struct hwpmu_diff *diff);

void hwp_diff_print(const struct hwpmu_diff *diff, struct hwp_text *out);

/* Such as "from 120.0 to 150.0 ms (+25.0%), within sampling noise". It is also XML. */
void hwp_print_change(struct hwp_text *out, const struct hwpmu_diff_row *row);

/* Fills in a row's figures, but for its shares. */
void hwp_judge_change(struct hwpmu_diff_row *row, const struct hwp_noise *noise,
		      const struct hwp_amount amounts[HWP_SIDES]);

#endif
