/* Calls on a thread with 64 KiB of stack. tests/unit/abi has the same for each kind of open. */
#include "support/test.h"
#include "support/work.h"
#include "symbol/demangle/demangle.h"

static struct hwpmu_error err;

static void *profile_and_export(void *unused)
{
	static const uint32_t formats[] = { HWPMU_FORMAT_TEXT, HWPMU_FORMAT_PPROF,
					    HWPMU_FORMAT_FOLDED, HWPMU_FORMAT_SVG };
	HWPMU_OPTS(hwpmu_profile_table_opts, lines, .kind = HWPMU_TABLE_LINES);
	struct hwpmu_profile_table *table;
	struct hwpmu_profile *profile;

	ASSERT_OK(hwpmu_profile_open(NULL, NULL, &profile, &err));
	work_spin(50);
	/* While it runs, so that this thread does the unwinding too. */
	ASSERT_OK(hwpmu_profile_table_open(profile, &lines, &table, &err));
	ck_assert_ptr_nonnull(hwpmu_profile_table_code(table, 0));
	hwpmu_profile_table_close(table);
	for (size_t i = 0; i < LENGTH(formats); i++) {
		HWPMU_OPTS(hwpmu_export_opts, opts, .format = formats[i]);

		ASSERT_OK(hwpmu_profile_save(profile, test_format("%s/saved", test_folder()), &opts,
					     &err));
	}
	hwpmu_profile_close(profile);
	return unused;
}

TEST(a_profile_is_taken_named_and_saved_on_a_small_stack)
{
	test_need_perf();
	test_on_small_stack(profile_and_export, NULL);
}

static const char *repeated(const char *text, int times)
{
	const char *all = "";

	while (times--)
		all = test_format("%s%s", all, text);
	return all;
}

static void *demangle_deep_names(void *unused)
{
	const char *const names[][2] = {
		{ test_format("_Z1f%si", repeated("P", 900)),
		  test_format("f(int%s)", repeated("*", 900)) },
		{ test_format("_RINvC1a1f%shE", repeated("S", 150)),
		  test_format("a::f::<%su8%s>", repeated("[", 150), repeated("]", 150)) },
	};
	struct hwp_demangler demangler = { 0 };

	for (size_t i = 0; i < LENGTH(names); i++) {
		struct hwp_text text = { 0 };

		ck_assert(hwp_demangle(&demangler, names[i][0], &text));
		ck_assert(strcmp(text.data, names[i][1]) == 0);
		hwp_text_free(&text);
	}
	hwp_demangler_free(&demangler);
	return unused;
}

TEST(deep_names_are_demangled_on_a_small_stack)
{
	test_on_small_stack(demangle_deep_names, NULL);
}
