/* The library's own ways of showing results, for the command and the notebook. None is public. */

%{
#include "profile/export/flame.h"
#include "text/grid.h"
#include "text/print.h"
#include "text/words.h"
%}

%constant const char *HWP_WORDS_SIMULATED = HWP_WORDS_SIMULATED;
%constant const char *HWP_WORDS_USER_ONLY = HWP_WORDS_USER_ONLY;
%constant int HWP_COLUMN_NAME = HWP_COLUMN_NAME;
%constant int HWP_COLUMN_NUMBER = HWP_COLUMN_NUMBER;

%apply (const void *bytes, size_t size) {
	(const void *columns, size_t column_count),
	(const void *cells, size_t cell_bytes)
};

%inline %{
/* The arguments are as in struct hwp_grid. */
static int hwp_grid_of(const void *columns, size_t column_count, const void *cells,
		       size_t cell_bytes, char **out, struct hwpmu_error *err)
{
	struct hwp_grid grid = { 0 };
	struct hwp_text text = { 0 };

	hwp_text_add(&grid.columns, columns, column_count);
	hwp_text_add(&grid.cells, cells, cell_bytes);
	hwp_grid_finish(&grid, &text);
	return hwp_text_finish(&text, out, err);
}

static int hwp_part_text(double share, char **out, struct hwpmu_error *err)
{
	struct hwp_text text = { 0 };

	hwp_print_part(&text, share);
	return hwp_text_finish(&text, out, err);
}

static int hwp_loss_lines(const struct hwpmu_profile_summary *summary, char **out,
			  struct hwpmu_error *err)
{
	struct hwp_text text = { 0 };

	hwp_print_losses(&text, summary, "\n");
	return hwp_text_finish(&text, out, err);
}
%}

%defaultctor hwp_flame_shape;
WAITS(hwp_flame_graph)
WAITS(hwp_diff_flame_graph)
%include "../../libhwpmu/profile/export/flame.h"
