#include "symbol/elf/go_table.h"

#define HEADER_BYTES 8

/* The 32-bit fields of a function's record, after its address. */
enum field {
	FIELD_NAME,
	FIELD_FILES = 4,
	FIELD_LINES,
	FIELD_UNIT = 7,
};

static enum hwp_go_layout layout_of(uint64_t magic)
{
	switch (magic) {
	case 0xfffffffb:
		return HWP_GO_1_2;
	case 0xfffffffa:
		return HWP_GO_1_16;
	case 0xfffffff0:
	case 0xfffffff1:
		return HWP_GO_1_18;
	default:
		return 0;
	}
}

/* Of an address, and of an offset in the index. */
static size_t entry_bytes(const struct hwp_go_table *table)
{
	return table->layout == HWP_GO_1_18 ? 4 : table->word_bytes;
}

static uint64_t index_entry(const struct hwp_go_table *table, uint64_t number)
{
	return hwp_number_at(table->index, number * entry_bytes(table), entry_bytes(table));
}

static struct hwp_reader record_of(const struct hwp_go_table *table, size_t index)
{
	return hwp_reader_at(table->records, index_entry(table, 2 * (uint64_t)index + 1));
}

static uint64_t field_of(const struct hwp_go_table *table, size_t index, enum field field)
{
	return hwp_number_at(record_of(table, index), entry_bytes(table) + 4 * (size_t)field, 4);
}

static void read_parts(struct hwp_go_table *table, struct hwp_reader whole,
		       struct hwp_reader header)
{
	struct hwp_reader *parts[] = { &table->names, &table->units, &table->files, &table->values,
				       &table->records };
	size_t word = table->word_bytes;

	if (table->layout == HWP_GO_1_2) {
		table->names = table->files = table->values = table->records = whole;
		table->index = header;
		/* Its one list of files serves as the only unit's. */
		table->units = hwp_reader_at(
			whole, hwp_number_at(header, (2 * (uint64_t)table->count + 1) * word, 4));
		return;
	}
	/* The number of files. */
	hwp_read_part(&header, word);
	if (table->layout == HWP_GO_1_18)
		table->text_start = hwp_read_number(&header, word);
	for (size_t i = 0; i < HWP_LENGTH(parts); i++)
		*parts[i] = hwp_reader_at(whole, hwp_read_number(&header, word));
	table->index = table->records;
}

/* Chance bytes may look like a header, but not like a record that repeats its entry's address. */
static bool is_sound(const struct hwp_go_table *table)
{
	size_t last = table->count - 1, size = entry_bytes(table);

	return table->index.size / size > 2 * table->count && index_entry(table, 1) &&
	       hwp_number_at(record_of(table, 0), 0, size) == index_entry(table, 0) &&
	       hwp_number_at(record_of(table, last), 0, size) == index_entry(table, 2 * last) &&
	       hwp_text_at(table->names, field_of(table, last, FIELD_NAME));
}

bool hwp_go_table_open(const uint8_t *bytes, size_t size, struct hwp_go_table *out)
{
	struct hwp_reader whole = { bytes, size }, header;
	struct hwp_go_table table = { 0 };
	uint64_t count;

	*out = table;
	if (size < HEADER_BYTES || bytes[4] || bytes[5] || !bytes[6] || bytes[6] > 4 ||
	    (bytes[7] != 4 && bytes[7] != 8))
		return false;
	whole.big_endian = bytes[0] == 0xff;
	table.layout = layout_of(hwp_number_at(whole, 0, 4));
	table.instruction_bytes = bytes[6];
	table.word_bytes = bytes[7];
	header = hwp_reader_at(whole, HEADER_BYTES);
	count = hwp_read_number(&header, table.word_bytes);
	if (!table.layout || !count || count > size / 8)
		return false;
	table.count = (size_t)count;
	read_parts(&table, whole, header);
	if (!is_sound(&table))
		return false;
	*out = table;
	return true;
}

uint64_t hwp_go_table_address(const struct hwp_go_table *table, size_t index)
{
	return table->text_start + index_entry(table, 2 * (uint64_t)index);
}

bool hwp_go_table_add_functions(const struct hwp_go_table *table, struct hwp_functions *functions)
{
	/* Names hardly overlap in a sound table; in another they could fill the memory. */
	uint64_t name_bytes_left = 2 * (uint64_t)table->names.size;

	for (size_t i = 0; i < table->count; i++) {
		uint64_t end = hwp_go_table_address(table, i + 1);
		struct hwp_function function = {
			.start = hwp_go_table_address(table, i),
			.name = hwp_text_at(table->names, field_of(table, i, FIELD_NAME)),
			.binding = HWP_BINDING_GLOBAL,
			.open_ended = true,
		};
		size_t length = function.name ? strlen(function.name) : 0;

		if (!function.name || length > name_bytes_left)
			break;
		name_bytes_left -= length;
		function.length = end - function.start;
		if (length && end > function.start &&
		    !hwp_functions_add(functions, function, length))
			return false;
	}
	return true;
}

/* A list of pairs gives the change of a value, and for how many instructions that holds. */
static int32_t value_at(const struct hwp_go_table *table, size_t index, enum field field,
			uint64_t address)
{
	uint64_t offset = field_of(table, index, field), end = hwp_go_table_address(table, index);
	struct hwp_reader pairs = hwp_reader_at(table->values, offset);
	uint32_t value = UINT32_MAX;

	for (bool first = true; offset && pairs.size; first = false) {
		uint32_t change = (uint32_t)hwp_read_varint(&pairs, false);

		if (!change && !first)
			break;
		value += change & 1 ? ~(change >> 1) : change >> 1;
		end += hwp_read_varint(&pairs, false) * table->instruction_bytes;
		if (address < end)
			return (int32_t)value;
	}
	return -1;
}

const char *hwp_go_table_line(const struct hwp_go_table *table, uint64_t address, uint32_t *line)
{
	size_t before = 0;
	int32_t file, number;
	struct hwp_reader entry;
	uint64_t unit, name;

	for (size_t end = table->count; before < end;) {
		size_t middle = before + (end - before) / 2;

		if (hwp_go_table_address(table, middle) <= address)
			before = middle + 1;
		else
			end = middle;
	}
	if (!before)
		return NULL;
	file = value_at(table, before - 1, FIELD_FILES, address);
	number = value_at(table, before - 1, FIELD_LINES, address);
	if (file < (table->layout == HWP_GO_1_2) || number < 0)
		return NULL;
	unit = table->layout == HWP_GO_1_2 ? 0 : field_of(table, before - 1, FIELD_UNIT);
	entry = hwp_reader_at(table->units, 4 * (unit + (uint64_t)file));
	name = hwp_read_number(&entry, 4);
	*line = (uint32_t)number;
	return entry.failed ? NULL : hwp_text_at(table->files, name);
}
