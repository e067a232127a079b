/* The layouts that the installed Go does not write. */
#include "support/builders/go_table.h"
#include "support/test.h"
#include "symbol/elf/go_table.h"

TEST_EACH(each_version_of_gos_table_has_functions_and_lines, 2 * GO_TABLE_VERSIONS)
{
	struct go_table built = go_table_build(_i / 2, _i % 2);
	struct hwp_functions functions = { 0 };
	struct hwp_go_table table;
	uint32_t line;

	ck_assert(hwp_go_table_open(built.bytes, sizeof(built.bytes), &table));
	ck_assert(hwp_go_table_add_functions(&table, &functions));
	hwp_functions_sort(&functions);
	ck_assert_str_eq(hwp_functions_find(&functions, 0x100f)->name, "main.first");
	ck_assert_str_eq(hwp_functions_find(&functions, 0x102f)->name, "main.second");
	ck_assert(!hwp_functions_find(&functions, 0xfff) &&
		  !hwp_functions_find(&functions, 0x1030));
	ck_assert_pstr_eq(hwp_go_table_line(&table, 0x1007, &line), "/a.go");
	ck_assert_uint_eq(line, 7);
	ck_assert_pstr_eq(hwp_go_table_line(&table, 0x1008, &line), "/a.go");
	ck_assert_uint_eq(line, 5);
	ck_assert_ptr_null(hwp_go_table_line(&table, 0x1010, &line));
	ck_assert(!hwp_go_table_open(built.bytes, sizeof(built.bytes) / 2, &table));
	hwp_functions_free(&functions);
}
