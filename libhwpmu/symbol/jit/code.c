#include "symbol/jit/code.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "symbol/jit/function_name.h"
#include "symbol/resolve/locate.h"
#include "symbol/registry/registry.h"
#include "core/search.h"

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

static int check_place(const struct hwp_code_table *table, const char *name, uint64_t address,
		       uint64_t length, struct hwpmu_error *err)
{
	if (length > UINT32_MAX)
		return hwp_fail_limit(err, "\"%.200s\" has %" PRIu64 " bytes; the limit is 4 GiB",
				      name, length);
	if (length > HWP_OFFSET_MASK - table->next_offset)
		return hwp_fail_limit(err, "all code ever registered would exceed 1 TiB");
	return hwp_check_range(name, address, length, err);
}

static int compare_lines(const void *a, const void *b)
{
	return hwp_order(((const struct hwpmu_jit_line *)a)->offset,
			 ((const struct hwpmu_jit_line *)b)->offset);
}

static bool copy_lines(struct hwp_pool *pool, const struct hwpmu_jit_code *given,
		       struct hwp_code *code)
{
	struct hwpmu_jit_line *lines = hwp_pool_take(pool, given->line_count * sizeof(*lines));
	bool sorted = true;

	if (!lines)
		return false;
	for (uint32_t i = 0; i < given->line_count; i++) {
		const struct hwpmu_jit_line *line = &given->lines[i];

		lines[i] = *line;
		if (!line->file)
			lines[i].file = code->file;
		else if (i && line->file == line[-1].file)
			lines[i].file = lines[i - 1].file;
		else
			lines[i].file = hwp_pool_intern(pool, line->file);
		if (line->file && !lines[i].file)
			return false;
		sorted &= !i || line[-1].offset <= line->offset;
	}
	if (!sorted)
		qsort(lines, given->line_count, sizeof(*lines), compare_lines);
	code->lines = lines;
	code->line_count = given->line_count;
	return true;
}

static void note_reuse(const struct hwp_span *span, void *item)
{
	const struct hwp_code *older = span->item;
	struct hwp_code *code = item;

	code->reused = code->reused || older->reused || !hwp_same_function(older->name, code->name);
}

static int place(struct hwp_code_table *table, const struct hwp_code *draft, uint64_t time,
		 const struct hwp_code **out, struct hwpmu_error *err)
{
	struct hwp_code *code = hwp_pool_take(&table->pool, sizeof(*code));

	if (!code || !HWP_RESERVE(&table->by_offset, table->by_offset.count + 1))
		return hwp_fail_memory(err);
	*code = *draft;
	code->offset = table->next_offset;
	code->reused = code->was_located = false;
	if (!hwp_timeline_add(&table->timeline, code->address, code->length, time, code,
			      note_reuse))
		return hwp_fail_memory(err);
	table->by_offset.items[table->by_offset.count++] = code;
	table->next_offset += code->length;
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
		rc = check_place(table, given->name, given->address, given->length, err);
	if (rc == 0)
		rc = check_lines(given, err);
	if (rc < 0)
		return rc;
	code.name = hwp_pool_copy(&table->pool, given->name, strlen(given->name));
	code.file = given->file ? hwp_pool_intern(&table->pool, given->file) : NULL;
	if (!code.name || (given->file && !code.file) || !copy_lines(&table->pool, given, &code))
		return hwp_fail_memory(err);
	return place(table, &code, given->time, out, err);
}

int hwp_code_move(struct hwp_code_table *table, uint64_t from, uint64_t to, uint64_t time,
		  const struct hwp_code **out, struct hwpmu_error *err)
{
	const struct hwp_span *span = hwp_timeline_find_start(&table->timeline, from, time);
	struct hwp_code code;
	size_t old;
	int rc;

	if (!span)
		return hwp_fail_not_registered("code", from, err);
	old = (size_t)(span - table->timeline.spans.items);
	code = *(const struct hwp_code *)span->item;
	code.address = to;
	rc = check_place(table, code.name, to, code.length, err);
	if (rc == 0)
		rc = place(table, &code, time, out, err);
	if (rc == 0)
		table->timeline.spans.items[old].died = HWP_MIN(time, HWP_LATEST);
	return rc;
}

const struct hwp_code *hwp_code_at_offset(const struct hwp_code_table *table, uint64_t offset)
{
	size_t low = 0, high = table->by_offset.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct hwp_code *code = table->by_offset.items[middle];

		if (offset < code->offset)
			high = middle;
		else if (offset - code->offset >= code->length)
			low = middle + 1;
		else
			return code;
	}
	return NULL;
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

static bool is_needed(const struct hwp_span *span, struct hwp_needs needs)
{
	const struct hwp_code *code = span->item;

	return span->died > (code->was_located ? needs.locations_from : needs.samples_from);
}

static bool copy_code(struct hwp_code_table *to, const struct hwp_span *span, bool renumber)
{
	const struct hwp_code *old = span->item;
	const struct hwpmu_jit_code given = { .line_count = old->line_count, .lines = old->lines };
	struct hwp_code *code = hwp_pool_take(&to->pool, sizeof(*code));

	if (!code)
		return false;
	*code = *old;
	if (renumber) {
		code->offset = to->next_offset;
		to->next_offset += code->length;
	}
	if (!old->has_lasting_name)
		code->name = hwp_pool_copy(&to->pool, old->name, strlen(old->name));
	code->file = old->file ? hwp_pool_intern(&to->pool, old->file) : NULL;
	return code->name && (code->file || !old->file) && copy_lines(&to->pool, &given, code) &&
	       HWP_PUSH(&to->by_offset, code) && hwp_timeline_copy(&to->timeline, span, code);
}

void hwp_code_sweep(struct hwp_code_table *table, struct hwp_needs needs, bool renumber,
		    struct hwp_pool *old_pool)
{
	struct hwp_code_table kept = { .next_offset = renumber ? 0 : table->next_offset,
				       .next_serial = table->next_serial };
	const struct hwp_span *spans = table->timeline.spans.items;
	size_t count = table->timeline.spans.count, needed = 0;

	if (!needs.samples_from && !renumber)
		return;
	for (size_t i = 0; i < count; i++)
		needed += is_needed(&spans[i], needs);
	if (needed >= count - count / 4 && !renumber)
		return;
	for (size_t i = 0; i < count; i++) {
		if (is_needed(&spans[i], needs) && !copy_code(&kept, &spans[i], renumber)) {
			hwp_code_table_free(&kept);
			return;
		}
	}
	if (old_pool) {
		*old_pool = table->pool;
		table->pool = (struct hwp_pool){ 0 };
	}
	hwp_code_table_free(table);
	*table = kept;
}

void hwp_code_table_free(struct hwp_code_table *table)
{
	hwp_timeline_free(&table->timeline);
	hwp_pool_free(&table->pool);
	HWP_ARRAY_FREE(&table->by_offset);
}
