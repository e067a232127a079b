#ifndef HWP_PROFILE_TABLE_CACHE_LINES_H
#define HWP_PROFILE_TABLE_CACHE_LINES_H

#include "profile/table/table.h"

void hwp_cache_lines_fill_grid(struct hwp_grid *grid, const struct hwp_table *table);

#endif
