#include "symbol/elf/line_table.h"

#include <errno.h>
#include <stdlib.h>

#include "core/search.h"

enum opcode {
	OP_EXTENDED,
	OP_COPY,
	OP_ADVANCE_PC,
	OP_ADVANCE_LINE,
	OP_SET_FILE,
	OP_SET_COLUMN,
	OP_CONST_ADD_PC = 8,
	OP_FIXED_ADVANCE_PC,
};

enum extended_opcode {
	OP_END_SEQUENCE = 1,
	OP_SET_ADDRESS,
};

enum content {
	CONTENT_PATH = 1,
	CONTENT_FOLDER,
	CONTENT_MD5 = 5,
};

enum form {
	FORM_DATA2 = 0x05,
	FORM_DATA4,
	FORM_DATA8,
	FORM_STRING,
	FORM_BLOCK,
	FORM_DATA1 = 0x0b,
	FORM_STRP = 0x0e,
	FORM_UDATA,
	FORM_DATA16 = 0x1e,
	FORM_LINE_STRP,
};

struct parser {
	const struct hwp_line_source *source;
	struct hwp_line_table *table;
	struct hwp_reader header, program, operand_counts;
	size_t offset_size;
	uint64_t instruction_bytes, line_range, first_special;
	int8_t line_base;
	HWP_ARRAY(const char *) folders;
	struct hwp_line_row row;
	size_t first_row; /* of the sequence that is being read */
};

struct field {
	const char *text;
	uint64_t number;
	const uint8_t *md5;
};

static struct field read_field(struct parser *parser, uint64_t form)
{
	struct hwp_reader *header = &parser->header;

	switch (form) {
	case FORM_STRING:
		return (struct field){ hwp_read_text(header) };
	case FORM_STRP:
	case FORM_LINE_STRP:
		return (struct field){ hwp_text_at(form == FORM_STRP ? parser->source->texts
								     : parser->source->line_texts,
						   hwp_read_number(header, parser->offset_size)) };
	case FORM_UDATA:
		return (struct field){ .number = hwp_read_varint(header, false) };
	case FORM_DATA1:
		return (struct field){ .number = hwp_read_number(header, 1) };
	case FORM_DATA2:
	case FORM_DATA4:
	case FORM_DATA8:
		return (struct field){ .number =
					       hwp_read_number(header, 2U << (form - FORM_DATA2)) };
	case FORM_DATA16: {
		struct hwp_reader part = hwp_read_part(header, 16);

		return (struct field){ .md5 = part.size == 16 ? part.bytes : NULL };
	}
	case FORM_BLOCK:
		hwp_read_part(header, hwp_read_varint(header, false));
		return (struct field){ 0 };
	default:
		hwp_read_fail(header);
		return (struct field){ 0 };
	}
}

static bool add_file(struct parser *parser, const char *name, uint64_t folder, const uint8_t *md5)
{
	struct hwp_line_file file = { .name = name, .md5 = md5 };

	if (folder && folder < parser->folders.count)
		file.folder = parser->folders.items[folder];
	return HWP_PUSH(&parser->table->files, file);
}

/* From DWARF 5 on, a list starts with the layout of its entries. */
static bool read_described_list(struct parser *parser, bool of_files)
{
	struct hwp_reader *header = &parser->header;
	uint64_t field_count = hwp_read_number(header, 1);
	const struct hwp_reader layout = *header;

	for (uint64_t i = 0; i < 2 * field_count; i++)
		hwp_read_varint(header, false);
	for (uint64_t left = hwp_read_varint(header, false); left && field_count && !header->failed;
	     left--) {
		struct hwp_reader fields = layout;
		struct field entry = { 0 };

		for (uint64_t i = 0; i < field_count; i++) {
			uint64_t content = hwp_read_varint(&fields, false);
			struct field field = read_field(parser, hwp_read_varint(&fields, false));

			if (content == CONTENT_PATH)
				entry.text = field.text;
			else if (content == CONTENT_FOLDER)
				entry.number = field.number;
			else if (content == CONTENT_MD5)
				entry.md5 = field.md5;
		}
		if (of_files ? !add_file(parser, entry.text, entry.number, entry.md5)
			     : !HWP_PUSH(&parser->folders, entry.text))
			return false;
	}
	return true;
}

/* Before that, both lists count from 1, and end with an empty name. */
static bool read_plain_lists(struct parser *parser)
{
	struct hwp_reader *header = &parser->header;
	const char *name;

	if (!HWP_PUSH(&parser->folders, NULL) || !add_file(parser, NULL, 0, NULL))
		return false;
	while ((name = hwp_read_text(header)) && name[0])
		if (!HWP_PUSH(&parser->folders, name))
			return false;
	while ((name = hwp_read_text(header)) && name[0]) {
		if (!add_file(parser, name, hwp_read_varint(header, false), NULL))
			return false;
		/* Its time and its size. */
		hwp_read_varint(header, false);
		hwp_read_varint(header, false);
	}
	return true;
}

static int read_header(struct parser *parser)
{
	struct hwp_reader rest = parser->source->program, *header = &parser->header;
	uint64_t length = hwp_read_number(&rest, 4), version;

	parser->offset_size = length == UINT32_MAX ? 8 : 4;
	if (length == UINT32_MAX)
		length = hwp_read_number(&rest, 8);
	parser->program = hwp_read_part(&rest, length);
	version = hwp_read_number(&parser->program, 2);
	/* The sizes of an address and a segment. */
	hwp_read_part(&parser->program, version >= 5 ? 2 : 0);
	length = hwp_read_number(&parser->program, parser->offset_size);
	*header = hwp_read_part(&parser->program, length);
	parser->instruction_bytes = hwp_read_number(header, 1);
	/* The operations in an instruction, and whether rows are statements. */
	hwp_read_part(header, version >= 4 ? 2 : 1);
	parser->line_base = (int8_t)hwp_read_number(header, 1);
	parser->line_range = hwp_read_number(header, 1);
	parser->first_special = hwp_read_number(header, 1);
	parser->operand_counts = hwp_read_part(header, parser->first_special - 1);
	if (version < 2 || version > 5 || !parser->line_range)
		return -ENOEXEC;
	if (version < 5 ? !read_plain_lists(parser)
			: !read_described_list(parser, false) || !read_described_list(parser, true))
		return -ENOMEM;
	return header->failed ? -ENOEXEC : 0;
}

static void begin_sequence(struct parser *parser)
{
	parser->row = (struct hwp_line_row){ .file = 1, .line = 1 };
	parser->first_row = parser->table->rows.count;
}

static bool end_sequence(struct parser *parser)
{
	struct hwp_line_table *table = parser->table;
	struct hwp_line_sequence sequence = { .end = parser->row.address,
					      .first_row = parser->first_row,
					      .row_count = table->rows.count - parser->first_row };

	if (sequence.row_count)
		sequence.start = table->rows.items[sequence.first_row].address;
	if (!sequence.row_count || sequence.start < parser->source->code_start ||
	    sequence.start >= HWP_MIN(sequence.end, parser->source->code_end))
		table->rows.count = sequence.first_row;
	else if (!HWP_PUSH(&table->sequences, sequence))
		return false;
	begin_sequence(parser);
	return true;
}

static bool run_extended(struct parser *parser)
{
	uint64_t length = hwp_read_varint(&parser->program, false);
	struct hwp_reader operands = hwp_read_part(&parser->program, length);
	uint64_t opcode = hwp_read_number(&operands, 1);

	if (opcode == OP_SET_ADDRESS)
		parser->row.address = hwp_read_number(&operands, operands.size);
	return opcode != OP_END_SEQUENCE || end_sequence(parser);
}

static uint64_t special_advance(const struct parser *parser, uint64_t opcode)
{
	return (opcode - parser->first_special) / parser->line_range * parser->instruction_bytes;
}

/* False when out of memory. */
static bool run_opcode(struct parser *parser)
{
	struct hwp_reader *program = &parser->program;
	struct hwp_line_row *row = &parser->row;
	uint64_t opcode = hwp_read_number(program, 1), number;

	if (opcode >= parser->first_special) {
		row->address += special_advance(parser, opcode);
		row->line += (uint32_t)parser->line_base +
			     (uint32_t)((opcode - parser->first_special) % parser->line_range);
		opcode = OP_COPY;
	}
	switch (opcode) {
	case OP_EXTENDED:
		return run_extended(parser);
	case OP_COPY:
		return HWP_PUSH(&parser->table->rows, *row);
	case OP_ADVANCE_PC:
		row->address += hwp_read_varint(program, false) * parser->instruction_bytes;
		break;
	case OP_ADVANCE_LINE:
		row->line += (uint32_t)hwp_read_varint(program, true);
		break;
	case OP_SET_FILE:
		number = hwp_read_varint(program, false);
		row->file = HWP_MIN(number, HWP_BIT(HWP_LINE_FILE_BITS) - 1);
		break;
	case OP_SET_COLUMN:
		number = hwp_read_varint(program, false);
		row->column = number < HWP_BIT(HWP_LINE_COLUMN_BITS) ? number : 0;
		break;
	case OP_CONST_ADD_PC:
		row->address += special_advance(parser, UINT8_MAX);
		break;
	case OP_FIXED_ADVANCE_PC:
		row->address += hwp_read_number(program, 2);
		break;
	default:
		for (uint64_t left = hwp_number_at(parser->operand_counts, opcode - 1, 1);
		     left && !program->failed; left--)
			hwp_read_varint(program, false);
	}
	return true;
}

/* Of two sequences for one address, the linker kept the code of the first. */
static int compare_sequences(const void *left, const void *right)
{
	const struct hwp_line_sequence *a = left, *b = right;
	int order = hwp_order(a->start, b->start);

	return order ? order : hwp_order(b->first_row, a->first_row);
}

int hwp_line_table_read(const struct hwp_line_source *source, struct hwp_line_table *table)
{
	struct parser parser = { source, table };
	int rc = read_header(&parser);

	HWP_ARRAY_FREE(&parser.folders);
	begin_sequence(&parser);
	while (rc == 0 && parser.program.size)
		rc = run_opcode(&parser) ? 0 : -ENOMEM;
	if (table->sequences.count)
		qsort(table->sequences.items, table->sequences.count,
		      sizeof(*table->sequences.items), compare_sequences);
	return rc == 0 && parser.program.failed ? -ENOEXEC : rc;
}

const struct hwp_line_row *hwp_line_table_find(const struct hwp_line_table *table, uint64_t address)
{
	size_t before = HWP_COUNT_UP_TO(&table->sequences, start, address);
	const struct hwp_line_sequence *sequence =
		before ? &table->sequences.items[before - 1] : NULL;
	const struct hwp_line_row *rows;

	if (!sequence || address >= sequence->end)
		return NULL;
	rows = &table->rows.items[sequence->first_row];
	before = hwp_count_up_to(rows, sequence->row_count, sizeof(*rows),
				 offsetof(struct hwp_line_row, address), address);
	return before ? &rows[before - 1] : NULL;
}

void hwp_line_table_free(struct hwp_line_table *table)
{
	HWP_ARRAY_FREE(&table->files);
	HWP_ARRAY_FREE(&table->sequences);
	HWP_ARRAY_FREE(&table->rows);
}
