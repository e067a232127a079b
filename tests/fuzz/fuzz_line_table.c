/* A unit's part of .debug_line. The input also serves as the sections of texts. */
#include "fuzz.h"
#include "symbol/elf/line_table.h"

/* From the size of an instruction to the number of operands of each opcode. */
#define COMMON "\1\1\1\373\16\15\0\1\1\1\1\0\0\0\1\0\0\1"
#define LISTS_4 "src\0\0a.c\0\1\0\0\0"
#define LISTS_5 "\1\1\10\1src\0\2\1\37\2\17\1\0\0\0\0\0"
#define PROGRAM "\0\11\2\0\20\0\0\0\0\0\0\1\113\3\177\4\0\10\11\4\0\5\1\113\2\2\0\1\1"

static void seed(uint16_t version, const char *header, size_t size)
{
	struct recording r = { 0 };
	size_t start_size = version < 5 ? 2 : 4;

	recording_u32(&r, (uint32_t)(start_size + 4 + size + sizeof(PROGRAM) - 1));
	recording_bytes(&r, (uint8_t[]){ (uint8_t)version, 0, 8, 0 }, start_size);
	recording_u32(&r, (uint32_t)size);
	recording_bytes(&r, header, size);
	recording_bytes(&r, PROGRAM, sizeof(PROGRAM) - 1);
	fuzz_seed(r.data.data, r.data.size);
	free(r.data.data);
}

void fuzz_prepare(void)
{
	seed(4, COMMON LISTS_4, sizeof(COMMON LISTS_4) - 1);
	seed(5, COMMON LISTS_5, sizeof(COMMON LISTS_5) - 1);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	struct hwp_reader bytes = { data, size };
	struct hwp_line_source source = { bytes, bytes, bytes, 0x1000, UINT64_MAX };
	struct hwp_line_table table = { 0 };

	ck_assert_int_ne(hwp_line_table_read(&source, &table), -ENOMEM);
	for (size_t i = 0; i < table.files.count && i < 64; i++) {
		fuzz_touch_text(table.files.items[i].folder);
		fuzz_touch_text(table.files.items[i].name);
	}
	for (size_t i = 0; i < table.sequences.count; i++) {
		uint64_t address = table.sequences.items[i].end - 1;
		const struct hwp_line_row *row = hwp_line_table_find(&table, address);

		ck_assert(!row || row->address <= address);
	}
	hwp_line_table_free(&table);
}
