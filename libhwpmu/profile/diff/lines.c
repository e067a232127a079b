/*
 * Gives the source lines of the earlier profile the numbers that they have in the later.
 *
 * The earlier source is gone, so only the sampled lines can tell. An edit moves all lines below it
 * by the same distance. Going down each file, this finds the distances that lay the most busy lines
 * onto busy lines of the same function, while changing the distance least often.
 */
#include <math.h>
#include <stdlib.h>

#include "core/map.h"
#include "core/pool.h"
#include "profile/diff/pair.h"

/* One busy line is worth one edit above it, but not a second that undoes it below. */
#define EDIT_COST 1.1
#define LEAST_WORTH 0.25
#define WORTH_OF_DOUBLING 0.35
#define MOST_WORTH 2.0
/* Where an edit may lie above or below a line, its cost and its callees decide. */
#define PART_FOR_LIKE_COST 0.4
#define PART_FOR_LIKE_CALLEES 0.3
/* Bounds the work in a huge function: a line is tried against this many on either side. */
#define REACH 128

/* The texts are ids in the aligner's `texts`. */
struct line_key {
	uint32_t module;
	uint32_t function;
	uint32_t file; /* without its folder */
	uint32_t number;
};

struct usage {
	uint64_t samples;
	uint64_t callees; /* a bit for the hash of each one's name */
};

struct line {
	struct line_key key;
	uint64_t samples, callees;
	double events;
	uint32_t path; /* in its report's strings */
	/* The rest is for the earlier profile, but for the partner. */
	struct line *partner;
	const struct line *later_file; /* any later line of the file that it is in now */
	bool is_in_edited_file;
};

/* The last match of a way through a file. */
struct step {
	double worth;
	uint32_t previous;
	struct line *earlier, *later;
};

struct aligner {
	struct hwp_pair *pair;
	struct hwp_intern texts;
	struct hwp_intern lines[HWP_SIDES];
	struct line **sorted[HWP_SIDES];
	HWP_ARRAY(struct step) steps;
	bool has_moved;
};

static uint32_t text_id(struct aligner *aligner, const char *text)
{
	return hwp_intern_string(&aligner->texts, text);
}

static struct line *line_at(struct aligner *aligner, int side, uint32_t site, uint32_t frame)
{
	const struct hwp_report *report = &aligner->pair->sides[side].report;
	struct hwpmu_code_place place = hwp_report_place(report, site, frame);
	struct line_key key = { text_id(aligner, place.module), text_id(aligner, place.symbol),
				text_id(aligner, hwp_file_name(place.file)), place.line };
	struct line *line;

	if (key.module == HWP_NO_ID || key.function == HWP_NO_ID || key.file == HWP_NO_ID)
		return NULL;
	line = hwp_intern_at(&aligner->lines[side], &key, sizeof(key));
	if (line) {
		line->key = key;
		line->path = hwp_report_frame(report, site, frame)->file;
	}
	return line;
}

static bool may_have_moved(const struct hwp_side *side, uint32_t site, uint32_t frame)
{
	return hwp_report_frame(&side->report, site, frame)->line &&
	       !side->is_same_build[side->report.sites.items[site].module];
}

static uint64_t callee_bit(const struct hwp_report *report, uint32_t site)
{
	uint32_t outermost = report->sites.items[site].frame_count - 1;

	return HWP_BIT(hwp_hash_text(0, hwp_report_place(report, site, outermost).symbol) % 64);
}

static void survey_sites(const struct hwp_report *report, struct usage *usages)
{
	const struct hwp_tally *tally = &report->tally;
	const struct hwp_intern *edges[] = { &tally->branches, &tally->ranges };

	for (uint32_t id = 0; id < hwp_intern_count(&tally->stacks); id++) {
		struct hwp_tally_stack stack = hwp_tally_stack(tally, id);
		/* A long wait is one sample, but as sure to be seen as a busy line. */
		uint64_t weight = stack.state == HWP_STATE_RUNNING ? stack.sums->samples
								   : stack.sums->events / 1000000;

		for (size_t i = 0; i < stack.depth; i++) {
			usages[stack.sites[i]].samples += weight;
			if (i)
				usages[stack.sites[i]].callees |=
					callee_bit(report, stack.sites[i - 1]);
		}
	}
	for (size_t i = 0; i < HWP_LENGTH(edges); i++) {
		for (uint32_t id = 0; id < hwp_intern_count(edges[i]); id++) {
			const struct hwp_edge_key *key = hwp_intern_key(edges[i], id);
			const struct hwp_edge_sums *sums = hwp_intern_value(edges[i], id);

			usages[key->from].samples += sums->count;
			usages[key->to].samples += sums->count;
		}
	}
}

static bool gather(struct aligner *aligner, int index)
{
	const struct hwp_side *side = &aligner->pair->sides[index];
	const struct hwp_report *report = &side->report;
	struct usage *usages = hwp_calloc(report->sites.count + 1, sizeof(*usages));
	bool ok = usages;

	if (ok)
		survey_sites(report, usages);
	for (uint32_t site = 0; ok && site < report->sites.count; site++) {
		for (uint32_t i = 0; ok && i < report->sites.items[site].frame_count; i++) {
			struct line *line;

			if (!may_have_moved(side, site, i))
				continue;
			line = line_at(aligner, index, site, i);
			ok = line;
			if (ok) {
				line->samples += usages[site].samples;
				line->events = (double)(line->samples + 1) * side->period;
				line->callees |= usages[site].callees;
			}
		}
	}
	hwp_free(usages);
	return ok;
}

static int compare(uint32_t left, uint32_t right)
{
	return (left > right) - (left < right);
}

static int by_function(const void *a, const void *b)
{
	const struct line_key *left = &(*(const struct line *const *)a)->key;
	const struct line_key *right = &(*(const struct line *const *)b)->key;

	if (left->module != right->module)
		return compare(left->module, right->module);
	if (left->function != right->function)
		return compare(left->function, right->function);
	return left->file != right->file ? compare(left->file, right->file)
					 : compare(left->number, right->number);
}

static int by_file(const void *a, const void *b)
{
	const struct line_key *left = &(*(const struct line *const *)a)->key;
	const struct line_key *right = &(*(const struct line *const *)b)->key;

	if (left->module != right->module)
		return compare(left->module, right->module);
	if (left->file != right->file)
		return compare(left->file, right->file);
	return left->number != right->number ? compare(left->number, right->number)
					     : compare(left->function, right->function);
}

static bool sort(struct aligner *aligner, int side, int (*order)(const void *, const void *))
{
	uint32_t count = hwp_intern_count(&aligner->lines[side]);
	struct line **sorted = aligner->sorted[side] = hwp_calloc(count + 1, sizeof(*sorted));

	if (!sorted)
		return false;
	for (uint32_t id = 0; id < count; id++)
		sorted[id] = hwp_intern_value(&aligner->lines[side], id);
	qsort(sorted, count, sizeof(*sorted), order);
	return true;
}

/* The index of the first later line that does not sort before this one. */
static size_t find_later(const struct aligner *aligner, struct line_key key)
{
	const struct line *wanted = &(struct line){ .key = key };
	size_t low = 0, high = hwp_intern_count(&aligner->lines[HWP_AFTER]);

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (by_function(&aligner->sorted[HWP_AFTER][middle], &wanted) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct span {
	size_t first, end;
};

/* The later lines of the same function: in the same file, or else in its only one. */
static struct span candidates_of(const struct aligner *aligner, struct line_key key)
{
	struct line *const *later = aligner->sorted[HWP_AFTER];
	struct span span = {
		find_later(aligner, (struct line_key){ key.module, key.function, key.file }),
		find_later(aligner, (struct line_key){ key.module, key.function, key.file + 1 }),
	};
	size_t near;

	if (span.first == span.end) {
		span.first = find_later(aligner, (struct line_key){ key.module, key.function });
		span.end = find_later(aligner, (struct line_key){ key.module, key.function + 1 });
	}
	if (span.first == span.end || later[span.first]->key.file != later[span.end - 1]->key.file)
		return (struct span){ 0 };
	key.file = later[span.first]->key.file;
	near = find_later(aligner, key);
	return (struct span){ near - HWP_MIN(near - span.first, REACH),
			      HWP_MIN(span.end, near + REACH) };
}

static uint64_t count_bits(uint64_t bits)
{
	return (uint64_t)__builtin_popcountll(bits);
}

static double worth_of(const struct line *earlier, const struct line *later)
{
	double samples = (double)HWP_MAX(HWP_MIN(earlier->samples, later->samples), 1);
	double certainty = fmin(LEAST_WORTH + WORTH_OF_DOUBLING * log2(samples), MOST_WORTH);
	double like_cost = sqrt(fmin(earlier->events, later->events) /
				fmax(fmax(earlier->events, later->events), 1));
	uint64_t callees = count_bits(earlier->callees | later->callees);
	double other_callees = hwp_share(count_bits(earlier->callees ^ later->callees), callees);

	return certainty * (1 - PART_FOR_LIKE_COST * (1 - like_cost)) *
	       (1 - PART_FOR_LIKE_CALLEES * other_callees);
}

static uint64_t distance_key(uint32_t earlier, uint32_t later)
{
	return HWP_BIT(32) + later - earlier;
}

/* `ways` has the best step so far for each distance, and `best` the best of all. */
static bool try_line(struct aligner *aligner, struct hwp_map *ways, uint32_t *best,
		     struct line *earlier)
{
	struct span span = candidates_of(aligner, earlier->key);
	uint32_t best_above = *best;

	for (size_t i = span.first; i < span.end; i++) {
		struct line *later = aligner->sorted[HWP_AFTER][i];
		uint64_t distance = distance_key(earlier->key.number, later->key.number);
		const uint64_t *way = hwp_map_find(ways, distance);
		const struct step *steps = aligner->steps.items;
		struct step step = { steps[best_above].worth - EDIT_COST, best_above, earlier,
				     later };

		if (way && steps[*way].worth >= step.worth) {
			step.worth = steps[*way].worth;
			step.previous = (uint32_t)*way;
		}
		step.worth += worth_of(earlier, later);
		if (step.worth > steps[*best].worth)
			*best = (uint32_t)aligner->steps.count;
		if (!hwp_map_set(ways, distance, aligner->steps.count) ||
		    !HWP_PUSH(&aligner->steps, step))
			return false;
		earlier->later_file = later;
	}
	return true;
}

/* Where lines were deleted, two may fall onto one, which then keeps the likelier. */
static void join(struct line *earlier, struct line *later)
{
	if (later->partner && worth_of(later->partner, later) >= worth_of(earlier, later))
		return;
	if (later->partner)
		later->partner->partner = NULL;
	later->partner = earlier;
	earlier->partner = later;
}

static bool align_file(struct aligner *aligner, struct line **lines, size_t count)
{
	struct hwp_map ways = { 0 };
	bool is_edited = false, ok;
	uint32_t best = 0;

	aligner->steps.count = 0;
	ok = HWP_PUSH(&aligner->steps, (struct step){ 0 }) &&
	     hwp_map_set(&ways, distance_key(0, 0), 0);
	for (size_t i = 0; ok && i < count; i++)
		ok = try_line(aligner, &ways, &best, lines[i]);
	hwp_map_free(&ways);
	for (; ok && best; best = aligner->steps.items[best].previous) {
		const struct step *step = &aligner->steps.items[best];

		join(step->earlier, step->later);
		is_edited |= step->earlier->key.number != step->later->key.number;
	}
	for (size_t i = 0; i < count; i++)
		lines[i]->is_in_edited_file = is_edited;
	return ok;
}

static bool align_files(struct aligner *aligner)
{
	struct line **lines = aligner->sorted[HWP_BEFORE];
	size_t count = hwp_intern_count(&aligner->lines[HWP_BEFORE]);

	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && lines[end]->key.module == lines[first]->key.module &&
		       lines[end]->key.file == lines[first]->key.file)
			end++;
		if (!align_file(aligner, lines + first, end - first))
			return false;
	}
	return true;
}

static bool renumber(struct aligner *aligner, uint32_t site, uint32_t index)
{
	struct hwp_report *report = &aligner->pair->sides[HWP_BEFORE].report;
	const struct hwp_report *after = &aligner->pair->sides[HWP_AFTER].report;
	struct hwp_report_frame *frame =
		&report->frames.items[report->sites.items[site].first_frame + index];
	const struct line *line = line_at(aligner, HWP_BEFORE, site, index);

	if (!line)
		return false;
	if (line->partner) {
		aligner->has_moved |= frame->line != line->partner->key.number;
		frame->line = line->partner->key.number;
	} else if (line->is_in_edited_file) {
		frame->line |= HWP_LINE_GONE;
		return true;
	}
	return !line->later_file ||
	       hwp_report_intern(report, hwp_report_string(after, line->later_file->path),
				 &frame->file);
}

static bool renumber_all(struct aligner *aligner)
{
	const struct hwp_side *side = &aligner->pair->sides[HWP_BEFORE];

	for (uint32_t site = 0; site < side->report.sites.count; site++)
		for (uint32_t i = 0; i < side->report.sites.items[site].frame_count; i++)
			if (may_have_moved(side, site, i) && !renumber(aligner, site, i))
				return false;
	return true;
}

bool hwp_pair_match_lines(struct hwp_pair *pair)
{
	struct aligner aligner = {
		.pair = pair,
		.lines = { HWP_INTERN_OF(struct line), HWP_INTERN_OF(struct line) },
	};
	bool ok = gather(&aligner, HWP_BEFORE) && gather(&aligner, HWP_AFTER) &&
		  sort(&aligner, HWP_BEFORE, by_file) && sort(&aligner, HWP_AFTER, by_function) &&
		  align_files(&aligner) && renumber_all(&aligner);
	struct hwp_text note = { 0 };

	hwp_intern_clear(&aligner.texts);
	for (int i = 0; i < HWP_SIDES; i++) {
		hwp_intern_clear(&aligner.lines[i]);
		hwp_free(aligner.sorted[i]);
	}
	HWP_ARRAY_FREE(&aligner.steps);
	if (!ok || !aligner.has_moved)
		return ok;
	hwp_text_puts(&note, "lines have moved, and were matched by their order and spacing; "
			     "the numbers are the later ones");
	return hwp_pair_note(pair, &note);
}
