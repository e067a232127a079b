/* The table of functions, as an export. */
#include "profile/export/formats.h"
#include "profile/table/table.h"

static int export_text(const struct hwp_view *view, const struct hwpmu_export_opts *opts,
		       struct hwp_text *out, struct hwpmu_error *err)
{
	struct hwp_table table = { .view = view, .kind = &hwp_table_functions };
	int rc = hwp_table_build(&table, err);

	(void)opts;
	if (rc == 0)
		hwp_table_print(&table, out);
	hwp_table_free(&table);
	return rc;
}

const struct hwp_format hwp_format_text = {
	.info = { .format = HWPMU_FORMAT_TEXT,
		  .name = "text",
		  .suffixes = ".txt",
		  .description = "the table as text" },
	.detail = HWP_DETAIL_FUNCTIONS,
	.shows_unsampled = true,
	.write = export_text,
};
