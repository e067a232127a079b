/* From the bytes of a sample, in native order and aligned, to its fields. */
#ifndef HWP_STREAM_DECODE_SAMPLE_H
#define HWP_STREAM_DECODE_SAMPLE_H

#include <string.h>

#include "stream/layout.h"

/* Room for the parts that can't be views of the record. */
struct hwp_decode_space {
	struct hwpmu_sample_count counts[HWP_MAX_RECORD / sizeof(hwp_word)];
#if HWP_BIG_ENDIAN
	struct hwpmu_branch branches[HWP_MAX_RECORD / sizeof(struct hwpmu_branch)];
#endif
};

/* What follows the head. False unless it fills the record exactly. */
bool hwp_decode_tail(const struct hwp_layout *layout, const hwp_word *at, const hwp_word *end,
		     struct hwp_decode_space *space, struct hwpmu_sample *sample);

/*
 * The caller has checked that the record holds the layout's head. `fields` is the layout's, passed
 * apart so that a caller with a constant gets code without the tests.
 */
HWP_INLINE bool hwp_decode_sample(const struct hwp_layout *layout, uint32_t fields,
				  const hwp_word *record, const hwp_word *end,
				  struct hwp_decode_space *space, struct hwpmu_sample *sample)
{
	const hwp_word *at = record + 1;

	sample->misc = hwp_header_at(record).misc;
	if (fields & HWPMU_FIELD_IDENTIFIER)
		sample->id = *at++;
	if (fields & HWPMU_FIELD_IP)
		sample->ip = *at++;
	if (fields & HWPMU_FIELD_TID) {
		/* `pid` and `tid` lie side by side in both. */
		memcpy((uint8_t *)sample + offsetof(struct hwpmu_sample, pid), at, sizeof(*at));
		at++;
	}
	if (fields & HWPMU_FIELD_TIME)
		sample->time = *at++;
	if (fields & HWPMU_FIELD_ADDR)
		sample->addr = *at++;
	if (fields & (HWPMU_FIELD_ID | HWPMU_FIELD_STREAM_ID | HWPMU_FIELD_CPU)) {
		if (fields & HWPMU_FIELD_ID)
			sample->id = *at++;
		if (fields & HWPMU_FIELD_STREAM_ID)
			sample->stream_id = *at++;
		if (fields & HWPMU_FIELD_CPU)
			memcpy(&sample->cpu, at++, sizeof(sample->cpu));
	}
	if (fields & HWPMU_FIELD_PERIOD)
		sample->period = *at++;

	if (!(fields & ~HWP_FIELDS_HEAD))
		return at == end;
	/* What `perf record -d` adds. */
	if ((fields & ~HWP_FIELDS_HEAD) == HWPMU_FIELD_DATA_SRC && at + 1 == end) {
		sample->data_src = *at;
		return true;
	}
	if ((fields & ~(HWP_FIELDS_HEAD | HWPMU_FIELD_DATA_SRC)) != HWPMU_FIELD_CALLCHAIN)
		return hwp_decode_tail(layout, at, end, space, sample);
	if (fields & HWPMU_FIELD_DATA_SRC)
		sample->data_src = *--end;
	sample->callchain = at + 1;
	sample->callchain_count = (uint32_t)(end - at - 1);
	return at < end && *at == sample->callchain_count;
}

#endif
