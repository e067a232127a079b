/* What instructions cost: the sums behind the tables of instructions and fetches, and annotations.
 */
#ifndef HWP_PROFILE_TABLE_COSTS_H
#define HWP_PROFILE_TABLE_COSTS_H

#include "profile/table/table.h"

#define HWP_MISS_ORDERS                                                       \
	(HWP_COMMON_ORDERS | 1U << HWPMU_BY_LATENCY | 1U << HWPMU_BY_MISSES | \
	 1U << HWPMU_BY_TLB_MISSES)

struct hwp_costs {
	uint64_t samples;
	uint64_t events;
	struct hwp_outcome_sums outcomes;
};

void hwp_costs_add(struct hwp_costs *total, const struct hwp_costs *more);

/* Fills an empty set, whose keys are the `first_alike` of sites. False when out of memory. */
bool hwp_costs_by_instruction(struct hwp_intern *costs, const struct hwp_view *view);

static inline uint32_t hwp_costs_site(const struct hwp_intern *costs, uint32_t id)
{
	return *(const uint32_t *)hwp_intern_key(costs, id);
}

/* Tells apart the functions that were not inlined. */
struct hwp_line_key hwp_costs_function(const struct hwp_report *report, uint32_t site);

/* The row of a site's instruction, with these costs. */
struct hwpmu_instruction_row hwp_costs_row(const struct hwp_view *view, uint32_t site,
					   const struct hwp_costs *costs);

/* Ranks a row and adds it, unless it lacks what `order` goes by. False when out of memory. */
bool hwp_costs_rank(struct hwp_table *table, enum hwpmu_table_order order,
		    const struct hwpmu_instruction_row *row);

/* For a table that got no rows from that. */
int hwp_costs_fail_order(const struct hwp_table *table, struct hwpmu_error *err);

/* A sentence if samples may be charged to a neighbour of their instruction, else NULL. */
const char *hwp_costs_imprecision(const struct hwp_report *report);

/* A bit for each of the columns after the samples that some row has a figure for. */
uint32_t hwp_costs_columns(const struct hwp_table *table);
void hwp_costs_add_columns(struct hwp_grid *grid, const struct hwp_table *table, uint32_t columns);
/* A figure that the row lacks is left blank, as all are for NULL. */
void hwp_costs_add_cells(struct hwp_grid *grid, const struct hwpmu_instruction_row *row,
			 uint32_t columns);

#endif
