#include "symbol/unwind/cfi.h"

#include <string.h>

#define MAX_REMEMBERED_ROWS 4

/* How .eh_frame encodes an address: a format, and what it is relative to. */
enum {
	FORMAT_MASK = 0x0f,
	FORMAT_WORD = 0x00,
	FORMAT_LEB = 0x01,
	FORMAT_SIGNED = 0x08,
	FORMAT_SIGNED_32 = 0x0b,
	BASE_MASK = 0x70,
	BASE_HERE = 0x10,
	BASE_HEADER = 0x30,
};

enum instruction {
	NOP,
	SET_LOC,
	ADVANCE_LOC1,
	ADVANCE_LOC2,
	ADVANCE_LOC4,
	OFFSET_EXTENDED,
	RESTORE_EXTENDED,
	UNDEFINED,
	SAME_VALUE,
	REGISTER,
	REMEMBER_STATE,
	RESTORE_STATE,
	DEF_CFA,
	DEF_CFA_REGISTER,
	DEF_CFA_OFFSET,
	DEF_CFA_EXPRESSION,
	EXPRESSION,
	OFFSET_EXTENDED_SF,
	DEF_CFA_SF,
	DEF_CFA_OFFSET_SF,
	VAL_OFFSET,
	VAL_OFFSET_SF,
	VAL_EXPRESSION,
	NEGATE_RA_STATE_WITH_PC = 0x2c,
	NEGATE_RA_STATE,
	ARGS_SIZE,
	NEGATIVE_OFFSET_EXTENDED,
	/* These hold an operand in their low bits. */
	ADVANCE_LOC = 0x40,
	OFFSET = 0x80,
	RESTORE = 0xc0,
	OPERAND_MASK = 0x3f,
};

static struct hwp_cursor cursor_at(const struct hwp_cfi_section *section, uint64_t offset)
{
	struct hwp_cursor cursor = { section->bytes, section->bytes + section->size,
				     section->big_endian };

	hwp_take_part(&cursor, offset);
	return cursor;
}

static uint64_t take_address(const struct hwp_cfi_section *section, struct hwp_cursor *cursor,
			     unsigned encoding)
{
	uint64_t here = section->address + (uint64_t)(cursor->at - section->bytes), value = 0;
	unsigned format = encoding & FORMAT_MASK & ~FORMAT_SIGNED;
	unsigned size = format == FORMAT_WORD ? section->word_size : 1u << (format - 1);
	bool is_signed = encoding & FORMAT_SIGNED;

	if (format == FORMAT_LEB)
		value = hwp_take_leb(cursor, is_signed);
	else if (size > sizeof(value))
		cursor->failed = true;
	else
		value = is_signed ? hwp_take_signed(cursor, size) : hwp_take_unsigned(cursor, size);
	if ((encoding & BASE_MASK) == BASE_HERE)
		value += here;
	else if ((encoding & BASE_MASK) == BASE_HEADER)
		value += section->address;
	return section->word_size == sizeof(uint32_t) ? (uint32_t)value : value;
}

struct record {
	struct hwp_cursor body;
	uint64_t common_offset;
	bool is_common, is_empty;
};

static struct record take_record(const struct hwp_cfi_section *section, struct hwp_cursor *cursor)
{
	uint64_t length = hwp_take_unsigned(cursor, 4), here, id;
	bool is_long = length == UINT32_MAX;
	unsigned id_size = is_long && section->is_debug_frame ? 8 : 4;
	struct record record = { .is_empty = !length };

	record.body = hwp_take_part(cursor, is_long ? hwp_take_unsigned(cursor, 8) : length);
	here = (uint64_t)(record.body.at - section->bytes);
	id = hwp_take_signed(&record.body, id_size);
	record.is_common = id == (section->is_debug_frame ? UINT64_MAX : 0);
	record.common_offset = section->is_debug_frame ? id : here - id;
	return record;
}

static void read_augmentation(const char *letters, struct hwp_cursor data,
			      struct hwp_cfi_entry *entry)
{
	for (; *letters; letters++) {
		if (*letters == 'R')
			entry->encoding = (uint8_t)hwp_take_unsigned(&data, 1);
		else if (*letters == 'L')
			hwp_take_part(&data, 1);
		else if (*letters == 'P')
			take_address(entry->section, &data, (unsigned)hwp_take_unsigned(&data, 1));
		else if (*letters == 'S')
			entry->is_signal_frame = true;
	}
}

static bool read_common(uint64_t offset, struct hwp_cfi_entry *entry, bool *is_augmented)
{
	struct hwp_cursor cursor = cursor_at(entry->section, offset);
	struct record record = take_record(entry->section, &cursor);
	struct hwp_cursor *body = &record.body;
	uint64_t version = hwp_take_unsigned(body, 1);
	const char *letters = (const char *)body->at;

	hwp_take_part(body, strnlen(letters, (size_t)(body->end - body->at)) + 1);
	if (body->failed || !record.is_common)
		return false;
	*is_augmented = letters[0] == 'z';
	if (version >= 4)
		hwp_take_part(body, 2); /* the sizes of an address and of a segment */
	entry->code_factor = hwp_take_uleb(body);
	entry->data_factor = hwp_take_sleb(body);
	entry->return_register = version == 1 ? hwp_take_unsigned(body, 1) : hwp_take_uleb(body);
	if (!*is_augmented && letters[0] && strcmp(letters, "S") != 0)
		return false;
	read_augmentation(letters, hwp_take_part(body, *is_augmented ? hwp_take_uleb(body) : 0),
			  entry);
	entry->common = *body;
	return !body->failed;
}

enum hwp_cfi_found hwp_cfi_read_entry(const struct hwp_cfi_section *section, size_t *offset,
				      struct hwp_cfi_entry *out)
{
	struct hwp_cursor cursor = cursor_at(section, *offset);
	struct record record = take_record(section, &cursor);
	bool is_augmented;

	*offset = (size_t)(cursor.at - section->bytes);
	if (record.is_empty || (record.is_common && !record.body.failed))
		return HWP_CFI_OTHER;
	*out = (struct hwp_cfi_entry){ .section = section };
	if (record.body.failed || !read_common(record.common_offset, out, &is_augmented))
		return HWP_CFI_DAMAGED;
	out->start = take_address(section, &record.body, out->encoding);
	out->length = take_address(section, &record.body, out->encoding & FORMAT_MASK);
	if (is_augmented)
		hwp_take_part(&record.body, hwp_take_uleb(&record.body));
	out->own = record.body;
	return record.body.failed ? HWP_CFI_DAMAGED : HWP_CFI_FUNCTION;
}

void hwp_cfi_read_header(const struct hwp_cfi_section *section, struct hwp_cfi_header *out)
{
	struct hwp_cursor cursor = cursor_at(section, 0);
	uint64_t version = hwp_take_unsigned(&cursor, 1), count;
	unsigned pointer_encoding = (unsigned)hwp_take_unsigned(&cursor, 1);
	unsigned count_encoding = (unsigned)hwp_take_unsigned(&cursor, 1);
	unsigned table_encoding = (unsigned)hwp_take_unsigned(&cursor, 1);

	*out = (struct hwp_cfi_header){ .address = section->address };
	if (version != 1)
		return;
	out->frames_address = take_address(section, &cursor, pointer_encoding);
	count = take_address(section, &cursor, count_encoding);
	out->table = cursor;
	if (!cursor.failed && table_encoding == (BASE_HEADER | FORMAT_SIGNED_32) &&
	    count <= (uint64_t)(cursor.end - cursor.at) / 8)
		out->count = (size_t)count;
}

static uint64_t header_word(const struct hwp_cfi_header *header, size_t index)
{
	struct hwp_cursor cursor = header->table;

	cursor.at += 4 * index;
	return header->address + hwp_take_signed(&cursor, 4);
}

uint64_t hwp_cfi_search_header(const struct hwp_cfi_header *header, uint64_t address)
{
	size_t low = 0, high = header->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (header_word(header, 2 * middle) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? header_word(header, 2 * low - 1) : 0;
}

struct interpreter {
	const struct hwp_cfi_entry *entry;
	struct hwp_cursor code;
	uint64_t address;
	struct hwp_cfi_row *row;
	struct hwp_cfi_row initial, remembered[MAX_REMEMBERED_ROWS];
	size_t depth;
};

/* NULL for a register that no caller's address depends on. */
static struct hwp_cfi_column *column_of(const struct interpreter *state, struct hwp_cfi_row *row,
					uint64_t number)
{
	if (number == state->entry->return_register)
		return &row->return_address;
	return number < HWP_MAX_REGISTERS ? &row->registers[number] : NULL;
}

static void set(struct interpreter *state, uint64_t number, enum hwp_cfi_how how, uint64_t operand)
{
	struct hwp_cfi_column *column = column_of(state, state->row, number);

	if (column)
		*column = (struct hwp_cfi_column){ operand, (uint8_t)how };
}

static void restore(struct interpreter *state, uint64_t number)
{
	const struct hwp_cfi_column *initial = column_of(state, &state->initial, number);

	if (initial)
		set(state, number, initial->how, initial->operand);
}

static uint64_t take_factored(struct interpreter *state, bool is_signed)
{
	return hwp_take_leb(&state->code, is_signed) * state->entry->data_factor;
}

static uint64_t take_expression(struct interpreter *state)
{
	uint64_t offset = (uint64_t)(state->code.at - state->entry->section->bytes);

	hwp_take_part(&state->code, hwp_take_uleb(&state->code));
	return offset;
}

static bool run_on_register(struct interpreter *state, unsigned instruction)
{
	uint64_t number = hwp_take_uleb(&state->code);

	switch (instruction) {
	case OFFSET_EXTENDED:
	case OFFSET_EXTENDED_SF:
		set(state, number, HWP_CFI_AT_OFFSET,
		    take_factored(state, instruction == OFFSET_EXTENDED_SF));
		return true;
	case NEGATIVE_OFFSET_EXTENDED:
		set(state, number, HWP_CFI_AT_OFFSET, -take_factored(state, false));
		return true;
	case VAL_OFFSET:
	case VAL_OFFSET_SF:
		set(state, number, HWP_CFI_IS_OFFSET,
		    take_factored(state, instruction == VAL_OFFSET_SF));
		return true;
	case RESTORE_EXTENDED:
		restore(state, number);
		return true;
	case UNDEFINED:
		set(state, number, HWP_CFI_UNDEFINED, 0);
		return true;
	case SAME_VALUE:
		set(state, number, HWP_CFI_UNCHANGED, 0);
		return true;
	case REGISTER:
		set(state, number, HWP_CFI_IN_REGISTER, hwp_take_uleb(&state->code));
		return true;
	case EXPRESSION:
		set(state, number, HWP_CFI_AT_EXPRESSION, take_expression(state));
		return true;
	case VAL_EXPRESSION:
		set(state, number, HWP_CFI_IS_EXPRESSION, take_expression(state));
		return true;
	default:
		return false;
	}
}

static bool run_extended(struct interpreter *state, unsigned instruction)
{
	struct hwp_cursor *code = &state->code;
	struct hwp_cfi_row *row = state->row;

	switch (instruction) {
	case NOP:
	case NEGATE_RA_STATE: /* the signature is masked off every return address */
	case NEGATE_RA_STATE_WITH_PC:
		return true;
	case ARGS_SIZE:
		hwp_take_uleb(code);
		return true;
	case SET_LOC:
		state->address = take_address(state->entry->section, code, state->entry->encoding);
		return true;
	case ADVANCE_LOC1:
	case ADVANCE_LOC2:
	case ADVANCE_LOC4:
		state->address += hwp_take_unsigned(code, 1u << (instruction - ADVANCE_LOC1)) *
				  state->entry->code_factor;
		return true;
	case REMEMBER_STATE:
		if (state->depth == MAX_REMEMBERED_ROWS)
			return false;
		state->remembered[state->depth++] = *row;
		return true;
	case RESTORE_STATE:
		if (!state->depth)
			return false;
		*row = state->remembered[--state->depth];
		return true;
	case DEF_CFA:
	case DEF_CFA_SF:
	case DEF_CFA_REGISTER:
		row->cfa.how = HWP_CFI_IS_OFFSET;
		row->cfa_register = hwp_take_uleb(code);
		if (instruction != DEF_CFA_REGISTER)
			row->cfa.operand = instruction == DEF_CFA ? hwp_take_uleb(code)
								  : take_factored(state, true);
		return true;
	case DEF_CFA_OFFSET:
	case DEF_CFA_OFFSET_SF:
		row->cfa.operand = instruction == DEF_CFA_OFFSET ? hwp_take_uleb(code)
								 : take_factored(state, true);
		return true;
	case DEF_CFA_EXPRESSION:
		row->cfa = (struct hwp_cfi_column){ take_expression(state), HWP_CFI_IS_EXPRESSION };
		return true;
	default:
		return run_on_register(state, instruction);
	}
}

static bool run_until(struct interpreter *state, struct hwp_cursor code, uint64_t address)
{
	state->code = code;
	while (state->code.at < state->code.end && state->address <= address) {
		unsigned instruction = *state->code.at++, operand = instruction & OPERAND_MASK;

		if (instruction >= RESTORE)
			restore(state, operand);
		else if (instruction >= OFFSET)
			set(state, operand, HWP_CFI_AT_OFFSET, take_factored(state, false));
		else if (instruction >= ADVANCE_LOC)
			state->address += operand * state->entry->code_factor;
		else if (!run_extended(state, instruction))
			return false;
	}
	return !state->code.failed;
}

bool hwp_cfi_find_row(const struct hwp_cfi_entry *entry, uint64_t address, struct hwp_cfi_row *out)
{
	struct interpreter state;

	state.entry = entry;
	state.address = entry->start;
	state.row = out;
	state.depth = 0;
	state.initial = *out = (struct hwp_cfi_row){ 0 };
	if (!run_until(&state, entry->common, address))
		return false;
	state.initial = *out;
	return run_until(&state, entry->own, address) && out->cfa.how != HWP_CFI_UNCHANGED;
}
