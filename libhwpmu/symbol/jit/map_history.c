#include "symbol/jit/map_history.h"

#include <errno.h>
#include <string.h>

#include "symbol/jit/function_name.h"
#include "symbol/resolve/locate.h"
#include "core/search.h"

/* So many lines for one address, which can't be told apart, are a doubt whatever they say. */
#define MAX_RIVALS 64
/* A line beneath more than so many others is kept, without a look at the rest of it. */
#define MAX_COVERS 1024
#define MIN_BATCHES_PER_SWEEP 256

enum alias_kind {
	ALIAS_SURE,
	ALIAS_IN_DOUBT,
	ALIAS_GONE,
	ALIAS_AFTER_CUT,
	ALIAS_FIRST_TIMED
};

/* The newest line that holds the address, up to a number. */
static struct hwp_map_line *line_at(const struct hwp_map_history *history, uint64_t address,
				    uint64_t last_number)
{
	const struct hwp_lifetime_span *span =
		hwp_timeline_find(&history->lines, address, last_number);

	return span ? span->item : NULL;
}

bool hwp_history_begin(struct hwp_map_history *history, const struct hwp_map_change *change)
{
	history->change = *change;
	history->count_before = history->count;
	if (!history->is_late)
		history->prompt_lines = history->count;
	history->last_is_new = false;
	history->lines.keeps_overlapped = true;
	return HWP_RESERVE(&history->batches, history->batches.count + 2) &&
	       HWP_RESERVE(&history->rewrites, history->rewrites.count + 1);
}

static void on_overlap(const struct hwp_lifetime_span *span, void *item)
{
	struct hwp_map_line *older = span->item;
	const struct hwp_map_line *newer = item;

	older->overlapped = true;
	if (!older->cut_by && (newer->address < older->address ||
			       newer->address - older->address + newer->length > older->length))
		older->cut_by = newer->number;
}

bool hwp_history_add(struct hwp_map_history *history, const struct hwpmu_jit_code *code)
{
	struct hwp_map_line *line = line_at(history, code->address, history->count);

	/* An emptied file says nothing yet, so a rewrite counts from its first line. */
	if (history->change.is_rewrite)
		history->rewrites.items[history->rewrites.count++].by = history->change.by;
	history->change.is_rewrite = false;
	history->last_is_new = !line || line->overlapped || line->address != code->address ||
			       line->length != code->length || strcmp(line->name, code->name) != 0;
	if (history->last_is_new) {
		size_t name_size = strlen(code->name) + 1;

		line = hwp_malloc(sizeof(*line) + name_size);
		if (!line)
			return false;
		*line = (struct hwp_map_line){ code->address, code->length, history->count + 1 };
		memcpy(line->name, code->name, name_size);
		if (!hwp_timeline_add(&history->lines, line->address, line->length, line->number,
				      line, on_overlap)) {
			hwp_free(line);
			return false;
		}
		history->count++;
	}
	line->may_be_old = false;
	line->rewrites = history->rewrites.count;
	return true;
}

static void add_batch(struct hwp_map_history *history, struct hwp_map_batch batch)
{
	const struct hwp_map_batch *last =
		history->batches.count ? &history->batches.items[history->batches.count - 1] : NULL;

	/* The searches need each time to rise, whatever was done to the wall clock. */
	batch.after = HWP_MAX(batch.after, last ? last->after : 0);
	batch.last_write = HWP_MAX(batch.last_write, last ? last->last_write : 0);
	batch.by = HWP_MAX(HWP_MAX(batch.by, batch.after), last ? last->by : 0);
	history->batches.items[history->batches.count++] = batch;
}

void hwp_history_end(struct hwp_map_history *history, bool whole)
{
	const struct hwp_map_change *change = &history->change;
	size_t before = history->batches.count;
	struct hwp_map_batch batch = {
		.after = change->after,
		.last_write = change->last_write,
		.by = change->by,
		.previous_write = before ? history->batches.items[before - 1].last_write : 0,
		.end = history->count,
		.change_end = history->count,
		.is_doubtful = change->is_doubtful,
	};

	/* The file's time stamp dates its last line, unless this is all of a buffer. */
	if (whole && history->count_before && history->last_is_new &&
	    change->last_write > change->after) {
		batch.end--;
		if (batch.end > history->count_before)
			add_batch(history, batch);
		batch.end++;
		batch.after = change->last_write;
	}
	add_batch(history, batch);
	for (size_t i = 0; i < HWP_MIN(history->miss_count, HWP_MISSES); i++)
		history->is_late |= line_at(history, history->misses[i], history->count) != NULL;
}

static uint64_t lines_of_batches(const struct hwp_map_history *history, size_t batches)
{
	return batches ? history->batches.items[batches - 1].end : 0;
}

static const struct hwp_map_batch *batch_of(const struct hwp_map_history *history,
					    const struct hwp_map_line *line)
{
	return &history->batches.items[HWP_COUNT_UP_TO(&history->batches, end, line->number - 1)];
}

bool hwp_history_came_after(const struct hwp_map_history *history, const struct hwp_map_line *line,
			    uint64_t time)
{
	return batch_of(history, line)->after > time;
}

/* The numbers of the last line whose code was surely there, and of the last whose may have been. */
struct horizon {
	uint64_t sure, possible;
};

static struct horizon horizon_at(const struct hwp_map_history *history, uint64_t time)
{
	size_t count = history->batches.count;

	if (time == UINT64_MAX || !count)
		return (struct horizon){ 0, history->count };
	if (time >= history->batches.items[count - 1].by)
		return (struct horizon){ history->count, history->count };
	count = history->is_late ? HWP_COUNT_UP_TO(&history->batches, previous_write, time)
				 : HWP_COUNT_UP_TO(&history->batches, after, time);
	return (struct horizon){
		lines_of_batches(history, HWP_COUNT_UP_TO(&history->batches, by, time)),
		lines_of_batches(history, count),
	};
}

static bool is_unlisted(const struct hwp_map_history *history, const struct hwp_map_line *line,
			uint64_t time)
{
	return line->rewrites < history->rewrites.count &&
	       history->rewrites.items[line->rewrites].by <= time;
}

static bool is_gone(const struct hwp_map_history *history, const struct hwp_map_line *line,
		    uint64_t time, uint64_t sure)
{
	if (line->number > sure)
		return false;
	/* Lines that came together and overlap a little only have careless lengths. */
	return is_unlisted(history, line, time) ||
	       (line->cut_by && line->cut_by <= sure &&
		line->cut_by > batch_of(history, line)->change_end);
}

/* Whether a line before `line`, and numbered above `floor`, names another function. */
static bool has_rival(const struct hwp_map_history *history, const struct hwp_map_line *line,
		      uint64_t address, uint64_t floor)
{
	const struct hwp_map_line *older = line;

	for (int i = 0; i < MAX_RIVALS; i++) {
		older = line_at(history, address, older->number - 1);
		if (!older || older->number <= floor)
			return false;
		if (!hwp_same_function(older->name, line->name))
			return true;
	}
	return true;
}

static struct hwp_map_answer answer_with(const struct hwp_map_history *history,
					 const struct hwp_map_line *line, bool in_doubt)
{
	return (struct hwp_map_answer){ line, in_doubt || line->may_be_old ||
						      batch_of(history, line)->is_doubtful };
}

/* What the first change to list the address after line `floor` said of it. */
static struct hwp_map_answer first_after(const struct hwp_map_history *history, uint64_t address,
					 uint64_t floor)
{
	const struct hwp_map_line *line = line_at(history, address, history->count);
	uint64_t low = floor;

	if (!line || line->number <= floor)
		return (struct hwp_map_answer){ 0 };
	while (low + 1 < line->number) {
		uint64_t middle = low + (line->number - low) / 2;
		const struct hwp_map_line *older = line_at(history, address, middle);

		if (older && older->number > floor)
			line = older;
		else
			low = middle;
	}
	line = line_at(history, address, batch_of(history, line)->change_end);
	return answer_with(history, line, has_rival(history, line, address, floor));
}

struct hwp_map_answer hwp_history_first(const struct hwp_map_history *history, uint64_t address)
{
	return first_after(history, address, 0);
}

static struct hwp_map_answer successor_of(const struct hwp_map_history *history,
					  const struct hwp_map_line *gone, uint64_t address,
					  uint64_t time)
{
	struct hwp_map_answer next = first_after(history, address, gone->number);

	if (next.line || is_unlisted(history, gone, time))
		return next;
	return answer_with(history, gone, true);
}

/* For `newest`, whose code may or may not have been there yet. */
static struct hwp_map_answer weigh(const struct hwp_map_history *history,
				   const struct hwp_map_line *newest, uint64_t address,
				   uint64_t time, uint64_t sure)
{
	const struct hwp_map_line *earlier = line_at(history, address, sure);
	const struct hwp_map_batch *batch = batch_of(history, newest);
	bool in_doubt;

	if (earlier && is_gone(history, earlier, time, sure))
		earlier = NULL;
	in_doubt = has_rival(history, newest, address, earlier ? earlier->number - 1 : sure);
	/* The best guess is that it came with the last write, of which we know the rough time. */
	if (earlier && !history->is_late && time < batch->last_write / 2 + batch->by / 2)
		newest = earlier;
	return answer_with(history, newest, in_doubt);
}

static struct hwp_map_answer answer_at(const struct hwp_map_history *history, uint64_t address,
				       uint64_t time)
{
	struct horizon horizon = horizon_at(history, time);
	const struct hwp_map_line *line = line_at(history, address, horizon.possible);

	if (!line)
		return (struct hwp_map_answer){ 0 };
	if (line->number > horizon.sure)
		return weigh(history, line, address, time, horizon.sure);
	if (is_gone(history, line, time, horizon.sure))
		return successor_of(history, line, address, time);
	return answer_with(history, line, false);
}

static bool may_lack_line(const struct hwp_map_history *history, uint64_t time)
{
	return history->lacks_lines && time >= history->lacks_since;
}

static int find_alias(struct hwp_map_history *history, struct hwp_map_alias wanted, uint64_t kind,
		      uint64_t address, uint64_t *offset)
{
	uint64_t key = wanted.line->number << 32 | (uint32_t)kind;
	const uint64_t *known = hwp_map_find(&history->alias_index, key);

	if (known) {
		struct hwp_map_alias *alias = &history->aliases.items[*known];

		alias->last_time = HWP_MAX(alias->last_time, wanted.time);
		*offset = alias->offset + (address - wanted.line->address);
		return 1;
	}
	*offset = history->next_offset + (address - wanted.line->address);
	if (wanted.line->length > HWP_OFFSET_MASK - history->next_offset)
		return -E2BIG;
	if (!HWP_RESERVE(&history->aliases, history->aliases.count + 1) ||
	    !hwp_map_set(&history->alias_index, key, history->aliases.count))
		return -ENOMEM;
	wanted.offset = history->next_offset;
	wanted.last_time = wanted.time;
	history->aliases.items[history->aliases.count++] = wanted;
	history->next_offset += wanted.line->length;
	return 1;
}

/* The same for all times that no change of the file, past or future, could tell apart. */
static uint64_t period_of(const struct hwp_map_history *history, uint64_t time)
{
	return HWP_COUNT_UP_TO(&history->batches, by, time) +
	       HWP_COUNT_UP_TO(&history->batches, last_write, time) + (time == UINT64_MAX);
}

int hwp_history_locate(struct hwp_map_history *history, uint64_t address, uint64_t time,
		       uint64_t *offset)
{
	struct horizon horizon = horizon_at(history, time);
	struct hwp_map_alias alias = { .time = time,
				       .line = line_at(history, address, horizon.possible) };
	struct hwp_map_answer answer;

	if (!alias.line && !history->is_late && line_at(history, address, history->count)) {
		history->is_late = true;
		alias.line = line_at(history, address, horizon_at(history, time).possible);
	}
	if (!alias.line) {
		history->misses[history->miss_count++ % HWP_MISSES] = address;
		return 0;
	}
	if (history->is_late || time == UINT64_MAX)
		return find_alias(history, alias, ALIAS_FIRST_TIMED + period_of(history, time),
				  address, offset);
	if (is_gone(history, alias.line, time, horizon.sure))
		return find_alias(history, alias, ALIAS_GONE, address, offset);
	answer = alias.line->number > horizon.sure
			 ? weigh(history, alias.line, address, time, horizon.sure)
			 : answer_with(history, alias.line, false);
	alias.line = answer.line;
	alias.in_doubt = answer.in_doubt;
	alias.is_settled = true;
	if (!answer.in_doubt && may_lack_line(history, time))
		return find_alias(history, alias, ALIAS_AFTER_CUT, address, offset);
	return find_alias(history, alias, answer.in_doubt ? ALIAS_IN_DOUBT : ALIAS_SURE, address,
			  offset);
}

static const struct hwp_map_alias *alias_at(const struct hwp_map_history *history, uint64_t offset)
{
	return &history->aliases.items[HWP_COUNT_UP_TO(&history->aliases, offset, offset) - 1];
}

bool hwp_history_is_settled(const struct hwp_map_history *history, uint64_t offset)
{
	return alias_at(history, offset)->is_settled;
}

/* Its writer was taken to be prompt, and may since have turned out to hold lines back. */
static struct hwp_map_answer reconsider(const struct hwp_map_history *history,
					const struct hwp_map_alias *alias, uint64_t address)
{
	struct hwp_map_answer settled = { alias->line, alias->in_doubt }, last;

	if (!history->is_late)
		return settled;
	last = answer_at(history, address, alias->last_time);
	if (!last.line || last.line->number <= history->prompt_lines ||
	    (!last.in_doubt && hwp_same_function(last.line->name, alias->line->name)))
		return settled;
	if (answer_at(history, address, alias->time).line == last.line)
		settled.line = last.line;
	settled.in_doubt = true;
	return settled;
}

struct hwp_map_answer hwp_history_describe(const struct hwp_map_history *history, uint64_t offset,
					   uint64_t *address)
{
	const struct hwp_map_alias *alias = alias_at(history, offset);
	struct hwp_map_answer answer;

	*address = alias->line->address + (offset - alias->offset);
	answer = alias->is_settled ? reconsider(history, alias, *address)
				   : answer_at(history, *address, alias->time);
	answer.in_doubt |= may_lack_line(history, alias->last_time);
	return answer;
}

void hwp_history_forget_offsets(struct hwp_map_history *history)
{
	hwp_map_free(&history->alias_index);
	HWP_ARRAY_FREE(&history->aliases);
	history->next_offset = 0;
}

/* Whether the lines up to a number leave no address to this one. */
static bool is_hidden(const struct hwp_map_history *history, const struct hwp_map_line *line,
		      uint64_t last_number)
{
	uint64_t address = line->address, last = line->address + (line->length - 1);

	for (int i = 0; i < MAX_COVERS; i++) {
		const struct hwp_map_line *top = line_at(history, address, last_number);

		if (!top || top->number <= line->number)
			return false;
		if (top->address + (top->length - 1) >= last)
			return true;
		address = top->address + top->length;
	}
	return false;
}

struct sweep {
	const struct hwp_map_history *history;
	const struct hwp_asked_times *times;
	size_t at; /* the first time that may see the line in question; they come in order */
};

static bool may_be_answer(const struct hwp_lifetime_span *span, void *user)
{
	struct sweep *sweep = user;
	const struct hwp_map_line *line = span->item;
	struct horizon horizon;

	/* A process that was forked before the stream began may yet turn out to be a child. */
	if (line->number <= sweep->history->batches.items[0].change_end)
		return true;
	for (;; sweep->at++) {
		horizon = horizon_at(sweep->history, sweep->times->items[sweep->at].time);
		if (horizon.possible >= line->number || sweep->at + 1 == sweep->times->count)
			break;
	}
	return line->number > horizon.sure || !is_hidden(sweep->history, line, horizon.sure);
}

static void free_line(void *line, void *unused)
{
	(void)unused;
	hwp_free(line);
}

/* Keeps the first, those that have a line, and those from the last one that is done by `time`. */
static void sweep_batches(struct hwp_map_history *history, uint64_t time)
{
	const struct hwp_lifetime_span *spans = history->lines.spans.items;
	size_t done = HWP_COUNT_UP_TO(&history->batches, by, time), kept = 0, line = 0;

	for (size_t i = 0; i < history->batches.count; i++) {
		struct hwp_map_batch batch = history->batches.items[i];
		size_t first_line = line;

		while (line < history->lines.spans.count && spans[line].born <= batch.end)
			line++;
		if (!i || line > first_line || i + 1 >= done)
			history->batches.items[kept++] = batch;
	}
	history->batches.count = kept;
	history->batches_to_sweep_at = kept + HWP_MAX(kept / 2, MIN_BATCHES_PER_SWEEP);
}

void hwp_history_sweep(struct hwp_map_history *history, const struct hwp_asked_times *times)
{
	hwp_timeline_sweep(&history->lines, may_be_answer, free_line,
			   &(struct sweep){ history, times });
	sweep_batches(history, times->items[times->count - 1].time);
}

void hwp_history_free(struct hwp_map_history *history)
{
	hwp_timeline_free(&history->lines, free_line, NULL);
	HWP_ARRAY_FREE(&history->batches);
	HWP_ARRAY_FREE(&history->rewrites);
	hwp_history_forget_offsets(history);
}
