#include "stream/layout.h"

#include <inttypes.h>

#define READ_FORMATS_KNOWN (((uint64_t)HWP_FORMAT_LOST << 1) - 1)

static uint32_t count_bits(uint64_t bits)
{
	return (uint32_t)__builtin_popcountll(bits);
}

/* 0 if the field is absent, else 1 more than the number of fields that come before it. */
static uint32_t position(uint32_t fields, uint32_t field, uint32_t before)
{
	return fields & field ? 1 + count_bits(fields & before) : 0;
}

static void place_ids_and_times(struct hwp_layout *layout)
{
	const uint32_t before_time = HWPMU_FIELD_IDENTIFIER | HWPMU_FIELD_IP | HWPMU_FIELD_TID;
	const uint32_t after_id = HWPMU_FIELD_STREAM_ID | HWPMU_FIELD_CPU | HWPMU_FIELD_IDENTIFIER;
	uint32_t fields = layout->fields, trailer = layout->trailer_fields;

	layout->time_at = position(fields, HWPMU_FIELD_TIME, before_time);
	layout->time_from_end = position(trailer, HWPMU_FIELD_TIME, after_id | HWPMU_FIELD_ID);
	if (fields & HWPMU_FIELD_IDENTIFIER) {
		layout->id_at = 1;
		layout->id_from_end = trailer ? 1 : 0;
		return;
	}
	layout->id_at =
		position(fields, HWPMU_FIELD_ID, before_time | HWPMU_FIELD_TIME | HWPMU_FIELD_ADDR);
	layout->id_from_end = position(trailer, HWPMU_FIELD_ID, after_id);
}

int hwp_layout_init(struct hwp_layout *layout, const struct hwp_attr *attr, struct hwpmu_error *err)
{
	uint32_t fields = (uint32_t)attr->sample_type;

	if (attr->sample_type & ~HWP_FIELDS_KNOWN)
		return hwp_fail(err, -EOPNOTSUPP, HWPMU_REASON_UNSUPPORTED,
				"the sample fields 0x%" PRIx64
				" are unknown to hwpmu " HWPMU_VERSION,
				attr->sample_type & ~HWP_FIELDS_KNOWN);
	if ((fields & HWPMU_FIELD_READ) && (attr->read_format & ~READ_FORMATS_KNOWN))
		return hwp_fail(err, -EOPNOTSUPP, HWPMU_REASON_UNSUPPORTED,
				"the read format 0x%" PRIx64 " is unknown to hwpmu " HWPMU_VERSION,
				attr->read_format);
	*layout = (struct hwp_layout){
		.fields = fields,
		.head_bytes = HWP_HEAD_BYTES(fields),
		.trailer_fields = attr->sample_id_all ? fields & HWP_FIELDS_TRAILER : 0,
		.read_format = (uint32_t)attr->read_format,
		.user_regs = count_bits(attr->sample_regs_user),
		.intr_regs = count_bits(attr->sample_regs_intr),
		.has_branch_index = attr->branch_sample_type & HWP_BRANCH_HW_INDEX,
		.has_branch_counters = attr->branch_sample_type & HWP_BRANCH_COUNTERS,
	};
	layout->trailer_words = count_bits(layout->trailer_fields);
	place_ids_and_times(layout);
	return 0;
}

uint64_t hwp_branch_flags_convert(uint64_t flags, bool from_big_endian)
{
	/* The kernel's bit-fields, which big-endian compilers fill from the top. */
	static const uint8_t widths[] = { 1, 1, 1, 1, 16, 4, 2, 4, 3, 31 };
	uint64_t converted = 0;
	unsigned little = 0;

	for (size_t i = 0; i < HWP_LENGTH(widths); little += widths[i++]) {
		unsigned big = 64 - little - widths[i];
		uint64_t field =
			(flags >> (from_big_endian ? big : little)) & (HWP_BIT(widths[i]) - 1);

		converted |= field << (from_big_endian ? little : big);
	}
	return converted;
}
