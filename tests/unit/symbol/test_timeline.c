#include <malloc.h>

#include "support/builders/random.h"
#include "support/test.h"
#include "symbol/registry/timeline.h"

#define SPANS 3000

/* The rules of timeline.h, by brute force. */
struct model {
	struct hwp_lifetime_span spans[SPANS];
	size_t count;
};

static bool ends(const struct hwp_lifetime_span *span, const struct hwp_lifetime_span *old)
{
	uint64_t from = HWP_MAX(span->start, old->start);
	uint64_t to = HWP_MIN(span->start + span->length, old->start + old->length);
	uint64_t shared = to > from ? to - from : 0;

	return shared == old->length || (shared && shared < span->length && old->born < span->born);
}

static void model_add(struct model *model, struct hwp_lifetime_span span)
{
	for (struct hwp_lifetime_span *old = model->spans; old < model->spans + model->count; old++)
		if (old->born <= span.born && old->died > span.born && ends(&span, old))
			old->died = span.born;
	model->spans[model->count++] = span;
}

static struct hwp_lifetime_span *model_find(struct model *model, uint64_t address, uint64_t time)
{
	struct hwp_lifetime_span *best = NULL;

	for (struct hwp_lifetime_span *span = model->spans; span < model->spans + model->count;
	     span++)
		if (address >= span->start && address < span->start + span->length &&
		    span->born <= time && time < span->died && (!best || span->born >= best->born))
			best = span;
	return best;
}

/* In time order, nearly so, in none, and all at once; in a small space and in a larger one. */
TEST_EACH(a_timeline_agrees_with_brute_force, 8)
{
	static const uint64_t disorder[] = { 1, 200, 30000, 1 };
	static struct model model;
	uint64_t space = _i < 4 ? 2000 : 1 << 22, seed = (uint64_t)_i + 1;
	struct hwp_timeline timeline = { 0 };
	size_t hits = 0;

	for (size_t i = 0; i < SPANS; i++) {
		uint64_t born = _i % 4 == 3 ? 0 : i * 10 + random_next(&seed) % disorder[_i % 4];
		uint64_t longest = space >> (2 + random_next(&seed) % 8);
		struct hwp_lifetime_span span = { random_next(&seed) % space,
						  1 + random_next(&seed) % longest, born,
						  UINT64_MAX, &model.spans[i] };

		model_add(&model, span);
		ck_assert(hwp_timeline_add(&timeline, span.start, span.length, born, span.item,
					   NULL));
		for (int probe = 0; probe < 4; probe++) {
			uint64_t address = random_next(&seed) % space;
			uint64_t time = random_next(&seed) % (i * 12 + 1);
			struct hwp_lifetime_span *expected = model_find(&model, address, time);
			struct hwp_lifetime_span *found =
				hwp_timeline_find(&timeline, address, time);

			if ((found ? found->item : NULL) != expected)
				ck_abort_msg("they differ after %zu spans", i);
			hits += found != NULL;
			if (found && expected && probe == 0 && time)
				found->died = expected->died = time;
		}
	}
	ck_assert_uint_gt(hits, SPANS / 2);
	hwp_timeline_free(&timeline, NULL, NULL);
}

TEST(histories_that_are_added_one_after_another_stay_small)
{
	struct hwp_timeline timeline = { 0 };
	static char items[4][2000];
	size_t right = 0, before = mallinfo2().uordblks;

	for (uint64_t slot = 0; slot < 4; slot++)
		for (uint64_t time = 0; time < 2000; time++)
			hwp_timeline_add(&timeline, slot * 16, 16, time, &items[slot][time], NULL);
	for (uint64_t slot = 0; slot < 4; slot++)
		for (uint64_t time = 0; time < 2000; time++)
			right += hwp_timeline_find(&timeline, slot * 16, time)->item ==
				 &items[slot][time];
	ck_assert_uint_eq(right, 8000);
	ck_assert_uint_lt(mallinfo2().uordblks - before, 8000 * 200);
	hwp_timeline_free(&timeline, NULL, NULL);
}

TEST(a_timeline_reaches_both_ends_of_the_address_space)
{
	struct hwp_timeline timeline = { 0 };
	int low, high, all;

	ck_assert(hwp_timeline_add(&timeline, 0, 1, 5, &low, NULL));
	ck_assert(hwp_timeline_add(&timeline, UINT64_MAX, 1, 5, &high, NULL));
	ck_assert(hwp_timeline_add(&timeline, 0, UINT64_MAX, 9, &all, NULL));
	ck_assert_ptr_eq(hwp_timeline_find(&timeline, 0, 8)->item, &low);
	ck_assert_ptr_eq(hwp_timeline_find(&timeline, 0, 9)->item, &all);
	ck_assert_ptr_eq(hwp_timeline_find(&timeline, UINT64_MAX - 1, UINT64_MAX)->item, &all);
	ck_assert_ptr_eq(hwp_timeline_find(&timeline, UINT64_MAX, UINT64_MAX)->item, &high);
	hwp_timeline_free(&timeline, NULL, NULL);
}
