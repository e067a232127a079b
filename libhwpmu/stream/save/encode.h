/* From samples and records back to the kernel's form: the reverse of the decoders. */
#ifndef HWP_STREAM_SAVE_ENCODE_H
#define HWP_STREAM_SAVE_ENCODE_H

#include "stream/description.h"

/* Registers, copies of the stack and counts are left out. */
#define HWP_ENCODED_FIELDS                                                                  \
	(HWP_ALWAYS_ENCODED_FIELDS | HWPMU_FIELD_ADDR | HWPMU_FIELD_CPU | HWPMU_FIELD_RAW | \
	 HWPMU_FIELD_BRANCHES | HWPMU_FIELD_WEIGHT | HWPMU_FIELD_WEIGHT_STRUCT |            \
	 HWPMU_FIELD_DATA_SRC | HWPMU_FIELD_TRANSACTION | HWPMU_FIELD_PHYS_ADDR |           \
	 HWPMU_FIELD_DATA_PAGE_SIZE | HWPMU_FIELD_CODE_PAGE_SIZE)
#define HWP_ALWAYS_ENCODED_FIELDS                                                       \
	(HWPMU_FIELD_IDENTIFIER | HWPMU_FIELD_IP | HWPMU_FIELD_TID | HWPMU_FIELD_TIME | \
	 HWPMU_FIELD_PERIOD | HWPMU_FIELD_CALLCHAIN | HWPMU_FIELD_AUX)

/*
 * Each replaces `out` with one record of an event that has an id and such fields. It is left empty
 * if there is none to write, and is marked as failed if the record would be too large.
 */
void hwp_encode_sample(const struct hwp_origin *origin, const struct hwpmu_sample *sample,
		       struct hwp_text *out);
void hwp_encode_record(const struct hwp_origin *origin, const struct hwpmu_record *record,
		       struct hwp_text *out);
/* The record by which the kernel names code that lies in no file. */
void hwp_encode_symbol(const struct hwp_origin *origin, uint64_t address, uint32_t length,
		       const char *name, struct hwp_text *out);

#endif
