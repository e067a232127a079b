/* A table, and what the kinds of table share. */
#ifndef HWP_PROFILE_TABLE_TABLE_H
#define HWP_PROFILE_TABLE_TABLE_H

#include "core/pool.h"
#include "profile/table/kinds.h"

struct hwp_table_row {
	/* Rows are sorted by falling ranks, then by name, then in the order that they were made. */
	uint64_t ranks[2];
	const char *name;
	size_t arrival;
	union {
		struct hwpmu_code_row code;
		struct hwpmu_data_row data;
		struct hwpmu_branch_row branch;
		struct hwpmu_instruction_row instruction;
		struct hwpmu_cache_line_row cache_line;
	};
};

struct hwp_table {
	const struct hwp_view *view;
	const struct hwp_table_kind *kind;
	enum hwpmu_table_order order;
	const void *request; /* options of the kind's own, while its rows are made */
	HWP_ARRAY(struct hwp_table_row) rows;
	struct hwp_pool pool; /* what rows point to, beside the report */
	bool has_unsampled_row;
	const char *remark; /* the kind's own lines of the caveat, or NULL */
	char *caveat; /* or NULL */
};

/* Sets the kind and the order, if they go together. */
int hwp_table_choose_kind(struct hwp_table *table, const struct hwpmu_profile_table_opts *opts,
			  struct hwpmu_error *err);

/* Ranks a table that has its view, kind and order. Free it after a failure too. */
int hwp_table_build(struct hwp_table *table, struct hwpmu_error *err);
void hwp_table_free(struct hwp_table *table);

/* The public handle of a table like `model`, which has its kind and order. */
int hwp_table_open(struct hwpmu_profile *profile, const struct hwp_table *model, const char *region,
		   struct hwpmu_profile_table **out, struct hwpmu_error *err);

/* Words the caveat of a table that has its rows, if it needs one. */
int hwp_table_add_caveat(struct hwp_table *table, struct hwpmu_error *err);
void hwp_table_print(const struct hwp_table *table, struct hwp_text *out);

/* The short name of the function, with its file and line if it has one. */
void hwp_table_add_line_cell(struct hwp_grid *grid, const struct hwpmu_code_place *place);

#define HWP_NO_PLACE ((struct hwpmu_code_place){ .symbol = "", .module = "", .file = "" })

/* Tells source lines apart; or functions, with the file and the line at zero. */
struct hwp_line_key {
	uint64_t function_address;
	uint32_t module;
	uint32_t function;
	uint32_t file;
	uint32_t line;
};

/* The innermost frame that is not from a header of the system's, such as that of std::atomic. */
uint32_t hwp_own_frame(const struct hwp_report *report, uint32_t site);

struct hwp_line_key hwp_line_key(const struct hwp_report *report, uint32_t site, uint32_t frame);

#endif
