/* Tables, and the builders of their three kinds of row. */
#ifndef HWP_PROFILE_TABLE_TABLE_H
#define HWP_PROFILE_TABLE_TABLE_H

#include "profile/report/report.h"

enum hwp_row_type {
	HWP_ROW_CODE,
	HWP_ROW_DATA,
	HWP_ROW_BRANCH,
};

struct hwp_table_row {
	/* Rows are sorted by falling ranks, then by name, then in the order that they were made. */
	uint64_t ranks[2];
	const char *name;
	size_t arrival;
	union {
		struct hwpmu_code_row code;
		struct hwpmu_data_row data;
		struct hwpmu_branch_row branch;
	};
};

struct hwp_table {
	const struct hwp_view *view;
	enum hwpmu_table_kind kind;
	enum hwpmu_table_order order;
	HWP_ARRAY(struct hwp_table_row) rows;
	bool has_unsampled_row;
	char *caveat; /* or NULL */
};

/* Each appends rows in any order. */
int hwp_table_add_code(struct hwp_table *table, struct hwpmu_error *err);
int hwp_table_add_data(struct hwp_table *table, struct hwpmu_error *err);
int hwp_table_add_branches(struct hwp_table *table, struct hwpmu_error *err);

enum hwp_row_type hwp_table_row_type(const struct hwp_table *table);

static inline bool hwp_table_has_tasks(const struct hwp_table *table)
{
	return table->kind == HWPMU_TABLE_PROCESSES || table->kind == HWPMU_TABLE_THREADS;
}

/* What one row is, such as "function". */
const char *hwp_table_row_name(const struct hwp_table *table);

/* Words the caveat of a table that has its rows, if it needs one. */
int hwp_table_add_caveat(struct hwp_table *table, struct hwpmu_error *err);
void hwp_table_print(const struct hwp_table *table, struct hwp_text *out);

#define HWP_NO_PLACE ((struct hwpmu_code_place){ .symbol = "", .module = "", .file = "" })

/* Tells source lines apart; or functions, with the file and the line at zero. */
struct hwp_line_key {
	uint64_t function_address;
	uint32_t module;
	uint32_t function;
	uint32_t file;
	uint32_t line;
};

struct hwp_line_key hwp_line_key(const struct hwp_report *report, uint32_t site, uint32_t frame);

#endif
