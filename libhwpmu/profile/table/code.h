/* Tables of code rows: a kind only says which rows a stack counts for. */
#ifndef HWP_PROFILE_TABLE_CODE_H
#define HWP_PROFILE_TABLE_CODE_H

#include "profile/table/table.h"

#define HWP_CODE_ORDERS (HWP_COMMON_ORDERS | 1U << HWPMU_BY_TOTAL)

/* Adds up one stack after another. */
struct hwp_code_rows {
	struct hwp_table *table;
	const struct hwp_report *report;
	struct hwp_intern groups;
	struct hwp_tally_stack stack;
	uint32_t stack_id;
	bool is_at_users_call; /* the site is the user's last, and the rest a library's */
};

/*
 * Counts the present stack in the total of the row with this key, and with `is_self` as its own.
 * The caller names a row that has no `code.symbol` yet. NULL when out of memory.
 */
struct hwpmu_code_row *hwp_code_count(struct hwp_code_rows *rows, const void *key, size_t size,
				      bool is_self);

/* Makes the table's rows, by calling `count` for each stack; false means out of memory. */
int hwp_code_add_by_stack(struct hwp_table *table, bool (*count)(struct hwp_code_rows *rows),
			  struct hwpmu_error *err);

/* The same for each site of each stack. One of them is the stack's own. */
int hwp_code_add_by_site(struct hwp_table *table,
			 bool (*count)(struct hwp_code_rows *rows, uint32_t site, bool is_self),
			 struct hwpmu_error *err);

/* The same for each task's part of each stack. */
int hwp_code_add_by_task(struct hwp_table *table,
			 bool (*count)(struct hwp_code_rows *rows, const struct hwp_task *task),
			 struct hwpmu_error *err);

/* The column of samples; or for elapsed time, those of each state's part of the total. */
void hwp_code_add_amount_columns(struct hwp_grid *grid, const struct hwp_table *table);
void hwp_code_add_amounts(struct hwp_grid *grid, const struct hwp_table *table,
			  const struct hwpmu_code_row *row);

/* The columns of self, total and amounts, then the row's name, and then one of this heading. */
void hwp_code_add_columns(struct hwp_grid *grid, const struct hwp_table *table,
			  const char *last_heading);

/* The cells of those before the name. */
void hwp_code_add_figures(struct hwp_grid *grid, const struct hwp_table *table,
			  const struct hwpmu_code_row *row);

#endif
