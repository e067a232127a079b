/* Where an event's records keep their fields: worked out once, and used for every record. */
#ifndef HWP_STREAM_LAYOUT_H
#define HWP_STREAM_LAYOUT_H

#include <hwpmu/sample.h>

#include "core/error.h"
#include "os/perf_abi.h"

#define HWP_FIELDS_KNOWN (((uint64_t)HWPMU_FIELD_WEIGHT_STRUCT << 1) - 1)

/* The fields of one word each that start a sample. */
#define HWP_FIELDS_HEAD                                                                 \
	(HWPMU_FIELD_IDENTIFIER | HWPMU_FIELD_IP | HWPMU_FIELD_TID | HWPMU_FIELD_TIME | \
	 HWPMU_FIELD_ADDR | HWPMU_FIELD_ID | HWPMU_FIELD_STREAM_ID | HWPMU_FIELD_CPU |  \
	 HWPMU_FIELD_PERIOD)

#define HWP_HEAD_BYTES(fields) ((1 + (uint32_t)__builtin_popcount((fields)&HWP_FIELDS_HEAD)) * 8)

/* The fields that end every other record, with sample_id_all. */
#define HWP_FIELDS_TRAILER \
	(HWP_FIELDS_HEAD & ~(HWPMU_FIELD_IP | HWPMU_FIELD_ADDR | HWPMU_FIELD_PERIOD))

/* A record's size has 16 bits. */
#define HWP_MAX_RECORD 65536

/* Records are read a word at a time out of buffers of bytes. */
typedef uint64_t hwp_word __attribute__((may_alias));

/* A position of 0 means that the field is absent. */
struct hwp_layout {
	uint32_t fields;
	uint32_t head_bytes; /* with the header */
	uint32_t time_at, id_at; /* in words from a sample's start */
	uint32_t trailer_fields;
	uint32_t trailer_words;
	uint32_t time_from_end, id_from_end; /* in words before another record's end */
	uint32_t read_format;
	uint32_t user_regs, intr_regs;
	bool has_branch_index;
	bool has_branch_counters;
};

/* Refuses fields that we don't know, since they would shift the ones that we do. */
int hwp_layout_init(struct hwp_layout *layout, const struct hwp_attr *attr,
		    struct hwpmu_error *err);

static inline struct hwp_header hwp_header_at(const void *record)
{
	struct hwp_header header;

	__builtin_memcpy(&header, record, sizeof(header));
	return header;
}

/* A header's type and size, as one word. */
static inline uint64_t hwp_shape_of(uint32_t type, uint16_t size)
{
	struct hwp_header header = { .type = type, .size = size };
	uint64_t word;

	__builtin_memcpy(&word, &header, sizeof(word));
	return word;
}

/* A loop over records of one shape knows its stride, and so can run ahead of its loads. */
static inline bool hwp_has_shape(const void *record, uint64_t shape)
{
	return (*(const hwp_word *)record & hwp_shape_of(UINT32_MAX, UINT16_MAX)) == shape;
}

/* The perf tool's own records, which only recordings have, start here. */
#define HWP_REC_FIRST_TOOL 64

/* Whether a whole, aligned record of the kernel's starts at `at`. */
static inline bool hwp_is_whole_record(const uint8_t *at, const uint8_t *end)
{
	struct hwp_header header;

	if (end - at < (ptrdiff_t)sizeof(header))
		return false;
	header = hwp_header_at(at);
	return header.type < HWP_REC_FIRST_TOOL && header.size >= sizeof(header) &&
	       header.size % sizeof(hwp_word) == 0 && header.size <= end - at;
}

/* Moves a branch's flags between the bit positions of the two byte orders. */
uint64_t hwp_branch_flags_convert(uint64_t flags, bool from_big_endian);

#endif
