/* Go's table of functions and lines, in each version and byte order. */
#include "fuzz.h"
#include "support/builders/go_table.h"
#include "symbol/elf/go_table.h"

void fuzz_prepare(void)
{
	for (int i = 0; i < 2 * GO_TABLE_VERSIONS; i++) {
		struct go_table table = go_table_build(i / 2, i % 2);

		fuzz_seed(table.bytes, sizeof(table.bytes));
	}
}

void fuzz_one(const uint8_t *data, size_t size)
{
	struct hwp_functions functions = { 0 };
	struct hwp_go_table table;
	uint32_t line;

	if (!hwp_go_table_open(data, size, &table))
		return;
	ck_assert(hwp_go_table_add_functions(&table, &functions));
	hwp_functions_sort(&functions);
	for (size_t i = 0; i < functions.list.count && i < 64; i++) {
		fuzz_touch_text(functions.list.items[i].name);
		fuzz_touch_text(
			hwp_go_table_line(&table, functions.list.items[i].start + 9, &line));
	}
	hwp_functions_free(&functions);
}
