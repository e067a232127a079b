/* The kinds of table. Each is described in the file that builds it, and has a row here. */
#ifndef HWP_PROFILE_TABLE_KINDS_H
#define HWP_PROFILE_TABLE_KINDS_H

#include "profile/report/report.h"
#include "text/grid.h"

#define HWP_COMMON_ORDERS (1U << HWPMU_BY_DEFAULT | 1U << HWPMU_BY_COUNT)

struct hwp_table;

struct hwp_table_kind {
	struct hwpmu_table_info info;
	const char *row_name; /* what one row is, such as "function" */
	enum hwp_detail detail;
	bool counts_callers; /* so cut stacks make its totals lower bounds */
	/* Appends the rows, in any order. */
	int (*add_rows)(struct hwp_table *table, struct hwpmu_error *err);
	/* Adds the columns of its text, and the cells of each row. */
	void (*fill_grid)(struct hwp_grid *grid, const struct hwp_table *table);
	/* In its place, for rows that are not one grid. */
	void (*print_rows)(const struct hwp_table *table, struct hwp_text *out);
};

/* clang-format off */
#define HWP_TABLE_KINDS(ROW) \
	ROW(hwp_table_functions) \
	ROW(hwp_table_lines) \
	ROW(hwp_table_regions) \
	ROW(hwp_table_processes) \
	ROW(hwp_table_threads) \
	ROW(hwp_table_modules) \
	ROW(hwp_table_instructions) \
	ROW(hwp_table_fetches) \
	ROW(hwp_table_accesses) \
	ROW(hwp_table_fields) \
	ROW(hwp_table_objects) \
	ROW(hwp_table_cache_lines) \
	ROW(hwp_table_branches) \
	ROW(hwp_table_ranges)
/* clang-format on */

#define HWP_DECLARE_TABLE_KIND(name) extern const struct hwp_table_kind name;
HWP_TABLE_KINDS(HWP_DECLARE_TABLE_KIND)

#endif
