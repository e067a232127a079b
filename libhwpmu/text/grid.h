/* Text in aligned columns. A failed allocation is passed on to the text that it is printed to. */
#ifndef HWP_TEXT_GRID_H
#define HWP_TEXT_GRID_H

#include "core/text.h"

enum hwp_column {
	HWP_COLUMN_NAME, /* aligned to the left */
	HWP_COLUMN_NUMBER, /* to the right */
	HWP_COLUMN_UNIT, /* to the left, one space after its number */
};

/* A zeroed one is empty. Cells are added row by row, after all the columns. */
struct hwp_grid {
	struct hwp_text columns; /* a byte for each: its hwp_column */
	struct hwp_text cells; /* each ends in a NUL */
	/* If set, a wider cell pushes its own row out of line, and not every row. */
	size_t widest_column;
};

/* A column that has neither a heading nor any content is left out. */
void hwp_grid_column(struct hwp_grid *grid, enum hwp_column column, const char *heading);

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
