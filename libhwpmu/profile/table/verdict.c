#include "profile/table/verdict.h"

#include "memory/lines.h"

/*
 * Bytes that other threads use so many times less than their busiest ones count as not theirs. Else
 * the one sample of a thread that sets the fields up, or adds them up, would turn the verdict.
 */
#define STRAY_RATIO 20
/* A line is mixed if the lesser kind has one in so many of the loads. */
#define MIXED_RATIO 5

enum use {
	ANY_ACCESS,
	WRITES,
	USES,
};

/* The samples that cover each byte. */
struct coverage {
	uint64_t bytes[USES][HWP_MAX_LINE_BYTES];
};

/* What one thread sees of the others. */
struct viewpoint {
	struct coverage own, others;
	uint64_t busiest[USES]; /* of the others' bytes */
};

static void cover(struct coverage *coverage, const struct hwp_touch *touches, size_t count)
{
	memset(coverage, 0, sizeof(*coverage));
	for (const struct hwp_touch *touch = touches; touch < touches + count; touch++)
		for (uint32_t i = 0; i < touch->width; i++) {
			coverage->bytes[ANY_ACCESS][touch->offset + i] += touch->sums->samples;
			coverage->bytes[WRITES][touch->offset + i] += touch->sums->stores;
		}
}

static uint64_t most_within(const uint64_t *bytes, const struct hwp_touch *touch)
{
	uint64_t most = 0;

	for (uint32_t i = 0; i < touch->width; i++)
		most = HWP_MAX(most, bytes[touch->offset + i]);
	return most;
}

static bool others_do(const struct viewpoint *view, enum use use, const struct hwp_touch *touch)
{
	uint64_t here = most_within(view->others.bytes[use], touch);

	return here && here * STRAY_RATIO >= view->busiest[use];
}

static bool others_go_elsewhere(const struct viewpoint *view, const struct hwp_touch *touch)
{
	for (uint32_t at = 0; at < HWP_MAX_LINE_BYTES; at++)
		if (at - touch->offset >= touch->width &&
		    view->others.bytes[ANY_ACCESS][at] * STRAY_RATIO >= view->busiest[ANY_ACCESS])
			return true;
	return false;
}

static enum hwpmu_sharing judge(const struct viewpoint *view, const struct hwp_touch *touch)
{
	if (view->busiest[WRITES])
		return others_do(view, WRITES, touch) ? HWPMU_SHARING_TRUE : HWPMU_SHARING_FALSE;
	/* Someone wrote, but no sample has that store, so go by where the others read. */
	if (!view->busiest[ANY_ACCESS])
		return HWPMU_SHARING_UNKNOWN;
	if (!others_do(view, ANY_ACCESS, touch))
		return HWPMU_SHARING_FALSE;
	if (most_within(view->own.bytes[WRITES], touch) || !others_go_elsewhere(view, touch))
		return HWPMU_SHARING_TRUE;
	return HWPMU_SHARING_UNKNOWN;
}

static void judge_thread(const struct coverage *all, struct hwp_touch *touches, size_t count)
{
	struct viewpoint view;

	cover(&view.own, touches, count);
	for (int use = 0; use < USES; use++) {
		view.busiest[use] = 0;
		for (size_t at = 0; at < HWP_MAX_LINE_BYTES; at++) {
			view.others.bytes[use][at] = all->bytes[use][at] - view.own.bytes[use][at];
			view.busiest[use] = HWP_MAX(view.busiest[use], view.others.bytes[use][at]);
		}
	}
	for (size_t i = 0; i < count; i++)
		if (touches[i].sums->modified)
			touches[i].sharing = judge(&view, &touches[i]);
}

void hwp_judge_touches(struct hwp_touch *touches, size_t count)
{
	struct coverage all;

	if (touches[0].tid == touches[count - 1].tid)
		return;
	cover(&all, touches, count);
	for (size_t first = 0, end; first < count; first = end) {
		for (end = first; end < count && touches[end].tid == touches[first].tid;)
			end++;
		judge_thread(&all, touches + first, end - first);
	}
}

enum hwpmu_sharing hwp_verdict(uint64_t modified, uint64_t falsely, uint64_t truly)
{
	if (!modified || 2 * (falsely + truly) < modified)
		return HWPMU_SHARING_UNKNOWN;
	if (HWP_MIN(falsely, truly) * MIXED_RATIO >= falsely + truly)
		return HWPMU_SHARING_MIXED;
	return falsely > truly ? HWPMU_SHARING_FALSE : HWPMU_SHARING_TRUE;
}
