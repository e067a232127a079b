/* UTF-8, the grid, and the words for a status. */
#include "support/faults.h"
#include "support/test.h"
#include "text/grid.h"
#include "text/utf8.h"
#include "text/words.h"

/* The first and last of each length, from RFC 3629. */
static const struct {
	uint32_t code;
	const char *bytes;
} characters[] = {
	{ 0x7e, "~" },
	{ 0x80, "\xc2\x80" },
	{ 0x7ff, "\xdf\xbf" },
	{ 0x800, "\xe0\xa0\x80" },
	{ 0xffff, "\xef\xbf\xbf" },
	{ 0x10000, "\xf0\x90\x80\x80" },
	{ 0x10ffff, "\xf4\x8f\xbf\xbf" },
};

TEST_EACH(a_character_is_encoded_and_decoded, LENGTH(characters))
{
	struct hwp_text text = { 0 };
	uint32_t code;

	ck_assert(hwp_utf8_add(&text, characters[_i].code));
	ck_assert_str_eq(text.data, characters[_i].bytes);
	ck_assert_uint_eq(hwp_utf8_decode(characters[_i].bytes, &code), text.length);
	ck_assert_uint_eq(code, characters[_i].code);
	hwp_text_free(&text);
}

static const char *const malformed[] = {
	"\x80",		"\xc1\xbf",	    "\xe0\x9f\xbf", "\xf0\x8f\xbf\xbf",
	"\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe2\x82",	    "\xf8\x88\x80\x80\x80",
};

TEST_EACH(malformed_bytes_are_no_character, LENGTH(malformed))
{
	uint32_t code;

	ck_assert_uint_eq(hwp_utf8_decode(malformed[_i], &code), 0);
}

static int render_grid(size_t widest_column, char **out, struct hwpmu_error *err)
{
	static const char *const cells[] = {
		"größe", "", "1000", "ns", "a long name", "", "2", ""
	};
	struct hwp_grid grid = { .widest_column = widest_column };
	struct hwp_text text = { 0 };

	hwp_grid_column(&grid, HWP_COLUMN_NAME, "name");
	hwp_grid_column(&grid, HWP_COLUMN_NAME, "");
	hwp_grid_column(&grid, HWP_COLUMN_NUMBER, "n");
	hwp_grid_column(&grid, HWP_COLUMN_UNIT, "");
	for (size_t i = 0; i < LENGTH(cells); i++)
		hwp_grid_text(&grid, "%s", cells[i]);
	hwp_grid_finish(&grid, &text);
	return hwp_text_finish(&text, out, err);
}

TEST(a_grid_lines_up_all_but_what_is_too_wide)
{
	struct hwpmu_error err;
	char *text;

	ASSERT_OK(render_grid(0, &text, &err));
	ck_assert_str_eq(text, "name            n\n"
			       "größe        1000 ns\n"
			       "a long name     2\n");
	hwpmu_free(text);
	ASSERT_OK(render_grid(5, &text, &err));
	ck_assert_str_eq(text, "name      n\n"
			       "größe  1000 ns\n"
			       "a long name     2\n");
	hwpmu_free(text);
}

TEST(a_status_has_its_scope_and_needs_its_arguments)
{
	struct hwpmu_value value = { .coverage = 0.9996,
				     .status = HWPMU_STATUS_ESTIMATED,
				     .scope = HWPMU_SCOPE_CHIP,
				     .flags = HWPMU_VALUE_SIMULATED };
	struct hwpmu_error err;
	char *text;

	ASSERT_OK(hwpmu_status_text(&value, &text, &err));
	ck_assert_str_eq(text, "estimated from >99.9% of the time, chip, simulated");
	hwpmu_free(text);
	ASSERT_FAILS(hwpmu_status_text(NULL, &text, &err), HWPMU_REASON_BAD_INPUT, "value");
	ck_assert_ptr_null(text);
	ASSERT_FAILS(hwpmu_status_text(&value, NULL, &err), HWPMU_REASON_BAD_INPUT, "place");
}

static int word_and_align(void *user, struct hwpmu_error *err)
{
	struct hwpmu_value value = { .status = HWPMU_STATUS_STALE, .age_ns = 1 };
	char *status = NULL, *grid = NULL;
	int rc = hwpmu_status_text(&value, &status, err);

	(void)user;
	if (rc == 0)
		rc = render_grid(0, &grid, err);
	hwpmu_free(status);
	hwpmu_free(grid);
	return rc;
}

TEST(any_allocation_may_fail)
{
	inject_faults(word_and_align, NULL);
}
