/* From a code object and a position in it to a name, a file and a line. Safe in a signal handler.
 */
#include "layout.h"

#include <sys/mman.h>

#include "frames.h"

/* This fails for what can't be read, costs less than a copy by the kernel, and no filter forbids
 * it. */
static bool is_readable(uint64_t address, size_t size)
{
	uint64_t page = address - address % hwp_sys_page_size();

	return madvise((void *)(uintptr_t)page, address - page + size, MADV_POPULATE_READ) == 0;
}

bool walk_read(const struct walk *walk, uint64_t address, void *buffer, size_t size, bool is_mapped)
{
	if (walk->peeker)
		return hwp_peek(walk->peeker, address, buffer, size);
	if (!is_mapped && !is_readable(address, size))
		return false;
	memcpy(buffer, (const void *)(uintptr_t)address, size);
	return true;
}

static uint32_t age_of_text(const struct places *places, uint32_t text)
{
	return atomic_load_explicit(&places->text_end, memory_order_relaxed) - text;
}

bool give_frames(const struct places *places, const struct frame *frames, uint32_t count,
		 struct hwpmu_frames *out)
{
	count = HWP_MIN(count, out->capacity);
	for (uint32_t i = 0; i < count; i++) {
		const char *name = places->texts + frames[i].text % TEXT_RING_BYTES;

		if (age_of_text(places, frames[i].text) > TEXT_RING_BYTES / 8 * 7)
			return false;
		out->frames[i] = (struct hwpmu_frame){
			name, name + strnlen(name, MOST_NAME_BYTES - 1) + 1, frames[i].line,
			frames[i].is_library ? HWPMU_FRAME_LIBRARY : 0, frames[i].anchor
		};
	}
	out->count = count;
	return true;
}

#if KNOWS_LAYOUT

/* From outside, a caller's code is taken to stay what it was for this long. */
#define TRUSTED_NS 20000000
#define MOST_TABLE_BYTES (16 << 20)

#if PY_MINOR_VERSION == 10
#define CODE_BYTES sizeof(PyCodeObject)
#define NAME_OF(code) ((code)->co_name)
#else
#define CODE_BYTES offsetof(PyCodeObject, co_code_adaptive)
#define NAME_OF(code) ((code)->co_qualname)
#endif

/* Bytes of a file's name that are no UTF-8 stand as lone surrogates. */
static char *put_character(char *to, uint32_t character)
{
	unsigned more = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;

	if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) {
		*to = (char)(character ? character : '?');
		return to + 1;
	}
	*to++ = (char)((0xff80 >> more) | (character >> (6 * more)));
	while (more--)
		*to++ = (char)(0x80 | ((character >> (6 * more)) & 0x3f));
	return to;
}

static char *put_wide_text(const struct walk *walk, uint64_t data, size_t length, unsigned width,
			   char *to, const char *end)
{
	for (size_t i = 0; i < length && end - to > 4; i++) {
		union {
			uint8_t one;
			uint16_t two;
			uint32_t four;
		} unit = { .four = 0 };

		if (!walk_read(walk, data + i * width, &unit, width, true))
			return NULL;
		to = put_character(to, width == 1 ? unit.one : width == 2 ? unit.two : unit.four);
	}
	return to;
}

/* Of a live code object. Returns the end of the text after its NUL, or NULL. */
static char *put_text(const struct walk *walk, const PyObject *string, char *to, size_t room)
{
	uint64_t at = (uintptr_t)string;
	PyASCIIObject head;
	size_t length;

	if (!walk_read(walk, at, &head, sizeof(head), true) || head.length < 0)
		return NULL;
	/* An instance of a subclass of str keeps its characters elsewhere. */
	length = head.state.compact ? HWP_MIN((size_t)head.length, room - 1) : 0;
	if (head.state.ascii)
		to = walk_read(walk, at + sizeof(head), to, length, true) ? to + length : NULL;
	else if (head.state.kind <= sizeof(uint32_t))
		to = put_wide_text(walk, at + sizeof(PyCompactUnicodeObject), length,
				   head.state.kind, to, to + room);
	if (to)
		*to++ = '\0';
	return to;
}

struct line_table {
	const struct walk *walk;
	uint64_t next, end;
	unsigned used, filled;
	uint8_t bytes[128];
};

/* -1 at the end. */
static int next_byte(struct line_table *table)
{
	if (table->used == table->filled) {
		table->used = 0;
		table->filled = (unsigned)HWP_MIN(table->end - table->next, sizeof(table->bytes));
		if (!table->filled ||
		    !walk_read(table->walk, table->next, table->bytes, table->filled, true)) {
			table->filled = 0;
			return -1;
		}
		table->next += table->filled;
	}
	return table->bytes[table->used++];
}

#if PY_MINOR_VERSION == 10

/* Pairs of how many bytes a stretch has, and how far its line is from the last. */
static int64_t lines_before(struct line_table *table, uint64_t offset)
{
	int64_t lines = 0;

	for (uint64_t end = 0; end <= offset;) {
		int length = next_byte(table), step = next_byte(table);

		if (step < 0)
			break;
		end += (unsigned)length;
		lines += step == 0x80 ? 0 : (int8_t)step;
	}
	return lines;
}

#else

static int64_t next_signed(struct line_table *table)
{
	uint32_t number = 0;
	int byte = 0x40;

	for (unsigned shift = 0; shift < 30 && byte >= 0 && (byte & 0x40); shift += 6) {
		byte = next_byte(table);
		number |= (uint32_t)(byte & 0x3f) << shift;
	}
	return number & 1 ? -(int64_t)(number >> 1) : number >> 1;
}

/* Only an entry's first byte has its top bit set. It tells the form, and the instructions. */
static int64_t lines_before(struct line_table *table, uint64_t offset)
{
	enum {
		FIRST_ONE_LINE_FORM = 10,
		FIRST_LONG_FORM = 13,
		NO_LINE = 15,
	};
	int64_t lines = 0;
	int byte;

	for (uint64_t end = 0; end <= offset && (byte = next_byte(table)) >= 0;) {
		int form = byte >> 3 & 0xf;

		if (!(byte & 0x80))
			continue;
		end += 2 * ((uint64_t)(byte & 7) + 1);
		if (form >= FIRST_LONG_FORM && form != NO_LINE)
			lines += next_signed(table);
		else if (form >= FIRST_ONE_LINE_FORM && form != NO_LINE)
			lines += form - FIRST_ONE_LINE_FORM;
	}
	return lines;
}

#endif

static uint32_t line_at(const struct walk *walk, const PyCodeObject *code, uint64_t offset)
{
	uint64_t bytes = (uintptr_t)code->co_linetable, size = 0;
	struct line_table table = { walk, bytes + offsetof(PyBytesObject, ob_sval) };
	int64_t line;

	if (!walk_read(walk, bytes + offsetof(PyVarObject, ob_size), &size, sizeof(size), true))
		return 0;
	table.end = table.next + HWP_MIN(size, MOST_TABLE_BYTES);
	line = code->co_firstlineno + lines_before(&table, offset);
	/* A module's first instruction is at line 0. */
	return (uint32_t)HWP_MIN(HWP_MAX(line, 1), INT32_MAX);
}

/* A freed object's count is zero, or the allocator has put a pointer there. */
static bool is_live_code(const struct walk *walk, const PyCodeObject *code)
{
	uint64_t count;

	memcpy(&count, code, sizeof(count));
	return (uintptr_t)((const PyObject *)code)->ob_type == walk->code_type && (uint32_t)count &&
	       !(uint16_t)(count >> 32);
}

static enum placing find_offset(const PyCodeObject *code, uint64_t at, uint64_t position,
				uint64_t *offset)
{
#if PY_MINOR_VERSION == 10
	(void)code;
	(void)at;
	*offset = (int64_t)position < 0 ? 0 : position;
	return PLACED;
#else
	int64_t instruction = (int64_t)(position - at - CODE_BYTES) / 2;

	*offset = (uint64_t)instruction * 2;
	if (instruction < -1 || instruction > ((const PyVarObject *)code)->ob_size)
		return NO_CODE;
	return instruction < code->_co_firsttraceable ? NOT_BEGUN : PLACED;
#endif
}

static bool is_library(const char *file)
{
	return strstr(file, "-packages/") || strstr(file, "/lib/python3.") ||
	       strstr(file, "/lib64/python3.") || strncmp(file, "<frozen ", 8) == 0;
}

/* A text that starts near the ring's end goes on in the room beyond it. */
static uint32_t keep_text(struct places *places, size_t size)
{
	uint32_t text = atomic_fetch_add(&places->text_end, (uint32_t)size);

	memcpy(places->texts + text % TEXT_RING_BYTES, places->scratch, size);
	return text;
}

enum placing find_place(struct walk *walk, uint64_t at, uint64_t position, bool is_live,
			struct frame *out)
{
	struct places *places = walk->places;
	struct known_place *known =
		&places->known[hwp_hash(at + hwp_hash(position + (unsigned)walk->pid)) %
			       HWP_LENGTH(places->known)];
	bool is_known = known->code == at && known->position == position &&
			known->pid == walk->pid &&
			age_of_text(places, known->frame.text) < TEXT_RING_BYTES / 2;
	char *file, *end;
	enum placing placing;
	PyCodeObject code;
	uint64_t offset;
	size_t size;

	*out = known->frame;
	if (is_known && is_live && walk->peeker && walk->now - known->checked_at < TRUSTED_NS)
		return PLACED;
	if (!walk_read(walk, at, &code, CODE_BYTES, is_known && is_live) ||
	    !is_live_code(walk, &code))
		return NO_CODE;
	placing = find_offset(&code, at, position, &offset);
	if (placing != PLACED)
		return placing;
	/* New code often takes the very addresses of the last that was freed, so the texts decide.
	 */
	file = put_text(walk, NAME_OF(&code), places->scratch, MOST_NAME_BYTES);
	end = file ? put_text(walk, code.co_filename, file, MOST_FILE_BYTES) : NULL;
	if (!end)
		return NO_CODE;
	size = (size_t)(end - places->scratch);
	if (!is_known || known->line_table != (uintptr_t)code.co_linetable ||
	    known->first_line != code.co_firstlineno ||
	    memcmp(places->scratch, places->texts + out->text % TEXT_RING_BYTES, size) != 0)
		*out = (struct frame){ 0, keep_text(places, size), line_at(walk, &code, offset),
				       is_library(file) };
	*known = (struct known_place){ at,	  position,  (uintptr_t)code.co_linetable,
				       walk->now, walk->pid, code.co_firstlineno,
				       *out };
	return PLACED;
}

#endif
