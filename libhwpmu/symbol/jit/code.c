#include "symbol/jit/code.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "symbol/jit/function_name.h"
#include "symbol/resolve/locate.h"
#include "symbol/registry/registry.h"
#include "core/search.h"

/* A move shares them. */
struct shared_lines {
	uint64_t references;
	struct hwpmu_jit_line rows[];
};

static int check_lines(const struct hwpmu_jit_code *code, struct hwpmu_error *err)
{
	if (code->line_count > HWP_MAX_CODE_LINES)
		return hwp_fail_limit(err, "\"%.200s\" has %" PRIu32 " lines; the limit is %d",
				      code->name, code->line_count, HWP_MAX_CODE_LINES);
	if (code->line_count && !code->lines)
		return hwp_fail_input(err, "\"%.200s\" has a line_count but no lines", code->name);
	for (uint32_t i = 0; i < code->line_count; i++)
		if (code->lines[i].offset > code->length)
			return hwp_fail_input(err,
					      "a line of \"%.200s\" is at offset %" PRIu32
					      ", past its %" PRIu64 " bytes",
					      code->name, code->lines[i].offset, code->length);
	return 0;
}

static int check_place(const char *name, uint64_t address, uint64_t length, struct hwpmu_error *err)
{
	if (length > UINT32_MAX)
		return hwp_fail_limit(err, "\"%.200s\" has %" PRIu64 " bytes; the limit is 4 GiB",
				      name, length);
	return hwp_check_range(name, address, length, err);
}

static int compare_lines(const void *a, const void *b)
{
	return hwp_order(((const struct hwpmu_jit_line *)a)->offset,
			 ((const struct hwpmu_jit_line *)b)->offset);
}

/* Gives a reference; NULL without memory. */
static const char *share_text(struct hwp_code_table *table, const char *text)
{
	uint64_t hash = hwp_hash_text(0, text);
	struct hwp_shared_text *copy;
	size_t size;

	for (struct hwp_shared_block *each = hwp_shared_chain(&table->texts, hash); each;
	     each = each->next) {
		copy = (struct hwp_shared_text *)each;
		if (each->hash == hash && strcmp(copy->text, text) == 0)
			return hwp_code_keep_text(copy->text);
	}
	size = strlen(text) + 1;
	copy = hwp_malloc(sizeof(*copy) + size);
	if (!copy || !hwp_shared_add(&table->texts, &copy->shared, hash))
		return NULL;
	return memcpy(copy->text, text, size);
}

void hwp_code_drop_text(struct hwp_code_table *table, const char *text)
{
	if (text)
		hwp_shared_drop(&table->texts, hwp_code_text_block(text));
}

static struct shared_lines *lines_of(const struct hwp_code *code)
{
	return (void *)((uintptr_t)code->lines - offsetof(struct shared_lines, rows));
}

static void drop_parts(struct hwp_code_table *table, const struct hwp_code *code)
{
	hwp_code_drop_text(table, code->name);
	hwp_code_drop_text(table, code->file);
	if (!code->lines || --lines_of(code)->references)
		return;
	for (uint32_t i = 0; i < code->line_count; i++)
		hwp_code_drop_text(table, code->lines[i].file);
	hwp_free(lines_of(code));
}

/* After a failure, the code has the rows that were copied. */
static bool copy_lines(struct hwp_code_table *table, const struct hwpmu_jit_code *given,
		       struct hwp_code *code)
{
	struct shared_lines *shared =
		hwp_malloc(sizeof(*shared) + given->line_count * sizeof(*shared->rows));
	struct hwpmu_jit_line *lines;
	bool sorted = true;

	if (!shared)
		return false;
	shared->references = 1;
	code->lines = lines = shared->rows;
	for (uint32_t i = 0; i < given->line_count; code->line_count = ++i) {
		const struct hwpmu_jit_line *line = &given->lines[i];

		lines[i] = *line;
		if (!line->file)
			lines[i].file = hwp_code_keep_text(code->file);
		else if (i && line->file == line[-1].file)
			lines[i].file = hwp_code_keep_text(lines[i - 1].file);
		else
			lines[i].file = share_text(table, line->file);
		if (line->file && !lines[i].file)
			return false;
		sorted &= !i || line[-1].offset <= line->offset;
	}
	if (!sorted)
		qsort(lines, given->line_count, sizeof(*lines), compare_lines);
	return true;
}

static void note_reuse(const struct hwp_lifetime_span *span, void *item)
{
	const struct hwp_code *older = span->item;
	struct hwp_code *code = item;

	code->reused = code->reused || older->reused || !hwp_same_function(older->name, code->name);
}

/* Takes over the draft's references, even if it fails. */
static int place(struct hwp_code_table *table, const struct hwp_code *draft, uint64_t time,
		 const struct hwp_code **out, struct hwpmu_error *err)
{
	struct hwp_code *code = hwp_malloc(sizeof(*code));

	if (code) {
		*code = *draft;
		code->held_by = code->last_sampled = 0;
		code->reused = false;
		code->is_loaded = table->is_loading;
	}
	if (!code || !hwp_timeline_add(&table->timeline, code->address, code->length, time, code,
				       note_reuse)) {
		hwp_free(code);
		drop_parts(table, draft);
		return hwp_fail_memory(err);
	}
	if (out)
		*out = code;
	return 0;
}

int hwp_code_add(struct hwp_code_table *table, const struct hwpmu_jit_code *given,
		 const struct hwp_code **out, struct hwpmu_error *err)
{
	struct hwp_code code = { given->address, given->length, .serial = table->next_serial++ };
	int rc = hwp_check_name("code", given->name, err);

	if (rc == 0)
		rc = check_place(given->name, given->address, given->length, err);
	if (rc == 0)
		rc = check_lines(given, err);
	if (rc < 0)
		return rc;
	code.name_is_plain = hwp_is_function_name(given->name);
	code.name = share_text(table, given->name);
	code.file = given->file ? share_text(table, given->file) : NULL;
	if (!code.name || (given->file && !code.file) ||
	    (given->line_count && !copy_lines(table, given, &code))) {
		drop_parts(table, &code);
		return hwp_fail_memory(err);
	}
	return place(table, &code, given->time, out, err);
}

int hwp_code_move(struct hwp_code_table *table, uint64_t from, uint64_t to, uint64_t time,
		  const struct hwp_code **out, struct hwpmu_error *err)
{
	const struct hwp_lifetime_span *span =
		hwp_timeline_find_start(&table->timeline, from, time);
	struct hwp_code code;
	size_t old;
	int rc;

	if (!span)
		return hwp_fail_not_registered("code", from, err);
	old = (size_t)(span - table->timeline.spans.items);
	code = *(const struct hwp_code *)span->item;
	code.address = to;
	rc = check_place(code.name, to, code.length, err);
	if (rc < 0)
		return rc;
	hwp_code_keep_text(code.name);
	hwp_code_keep_text(code.file);
	if (code.lines)
		lines_of(&code)->references++;
	rc = place(table, &code, time, out, err);
	if (rc == 0)
		table->timeline.spans.items[old].died = HWP_MIN(time, HWP_LATEST);
	return rc;
}

/*
 * Moves `next_offset` on to a gap of this length, and sets its place among the held code. A service
 * can get through all offsets, so they start again.
 */
static bool find_gap(struct hwp_code_table *table, uint64_t length, size_t *place)
{
	const struct hwp_held_code *held = table->held.items;
	size_t count = table->held.count, at = count;
	bool has_wrapped = false;

	if (count && held[count - 1].offset >= table->next_offset)
		at = table->next_offset
			     ? HWP_COUNT_UP_TO(&table->held, offset, table->next_offset - 1)
			     : 0;
	while ((at < count ? held[at].offset : HWP_OFFSET_MASK) - table->next_offset < length) {
		if (at < count) {
			table->next_offset = held[at].offset + held[at].code->length;
			at++;
		} else if (has_wrapped) {
			return false;
		} else {
			has_wrapped = true;
			table->next_offset = at = 0;
		}
	}
	*place = at;
	return true;
}

int hwp_code_hold(struct hwp_code_table *table, struct hwp_code *code, uint64_t holders)
{
	size_t at;

	if (!code->held_by) {
		if (!HWP_RESERVE(&table->held, table->held.count + 1))
			return -ENOMEM;
		if (!find_gap(table, code->length, &at))
			return 0;
		code->offset = table->next_offset;
		table->next_offset += code->length;
		memmove(table->held.items + at + 1, table->held.items + at,
			(table->held.count++ - at) * sizeof(*table->held.items));
		table->held.items[at] = (struct hwp_held_code){ code->offset, code };
	}
	code->held_by |= holders;
	return 1;
}

void hwp_code_let_go(struct hwp_code_table *table, uint64_t holders)
{
	size_t kept = 0;

	for (size_t i = 0; i < table->held.count; i++) {
		table->held.items[i].code->held_by &= ~holders;
		if (table->held.items[i].code->held_by)
			table->held.items[kept++] = table->held.items[i];
	}
	table->held.count = kept;
}

const struct hwp_code *hwp_code_at_offset(const struct hwp_code_table *table, uint64_t offset)
{
	size_t before = HWP_COUNT_UP_TO(&table->held, offset, offset);
	const struct hwp_code *code = before ? table->held.items[before - 1].code : NULL;

	return code && offset - code->offset < code->length ? code : NULL;
}

struct hwpmu_jit_line hwp_code_line(const struct hwp_code *code, uint64_t address)
{
	size_t low = 0, high = code->line_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (code->lines[middle].offset <= address - code->address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? code->lines[low - 1] : (struct hwpmu_jit_line){ .file = code->file };
}

struct sweep {
	struct hwp_code_table *table;
	hwp_needed_fn is_needed;
	void *user;
};

static bool is_held_or_needed(const struct hwp_lifetime_span *span, void *user)
{
	const struct sweep *sweep = user;

	return ((const struct hwp_code *)span->item)->held_by ||
	       sweep->is_needed(span, sweep->user);
}

static void free_code(void *code, void *sweep)
{
	drop_parts(((struct sweep *)sweep)->table, code);
	hwp_free(code);
}

void hwp_code_sweep(struct hwp_code_table *table, hwp_needed_fn is_needed, void *user)
{
	hwp_timeline_sweep(&table->timeline, is_held_or_needed, free_code,
			   &(struct sweep){ table, is_needed, user });
}

void hwp_code_table_free(struct hwp_code_table *table)
{
	hwp_timeline_free(&table->timeline, free_code, &(struct sweep){ .table = table });
	hwp_shared_free(&table->texts);
	HWP_ARRAY_FREE(&table->held);
}
