/* Text in aligned columns. A failed allocation is passed on to the text that it is printed to. */
#ifndef HWP_TEXT_GRID_H
#define HWP_TEXT_GRID_H

#include "core/text.h"

#define HWP_GRID_MAX_COLUMNS 16

/* A zeroed one is empty. Cells are added row by row, after all the columns. */
struct hwp_grid {
	struct hwp_text cells; /* each ends in a NUL */
	size_t column_count;
	bool is_left_aligned[HWP_GRID_MAX_COLUMNS];
};

/* Columns of numbers are aligned to the right, and columns of names to the left. */
void hwp_grid_number_column(struct hwp_grid *grid, const char *heading);
void hwp_grid_name_column(struct hwp_grid *grid, const char *heading);

/* Each of these ends a cell, which may have been begun by adding to `cells`. */
void hwp_grid_end_cell(struct hwp_grid *grid);
void hwp_grid_text(struct hwp_grid *grid, const char *format, ...) HWP_PRINTF(2, 3);
void hwp_grid_count(struct hwp_grid *grid, uint64_t count);

/* These show NaN as a dash. */
void hwp_grid_percent(struct hwp_grid *grid, double share);
void hwp_grid_number(struct hwp_grid *grid, double number, int decimals);

/* Prints the grid, and frees it. */
void hwp_grid_finish(struct hwp_grid *grid, struct hwp_text *out);

#endif
