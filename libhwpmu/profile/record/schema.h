/*
 * What a recording holds beyond perf's own records, as pieces of pprof's Profile message. Each
 * sample's AUX field has its Sample. The annex has what those refer to, and the totals.
 * doc/saving.md describes it.
 */
#ifndef HWP_PROFILE_RECORD_SCHEMA_H
#define HWP_PROFILE_RECORD_SCHEMA_H

#include "profile/collect/account.h"
#include "profile/pprof_fields.h"

/* The fields that we add, clear of those that pprof may. */
enum {
	MAPPING_KIND = 100, /* an hwpmu_module_kind */
	MAPPING_INODE = 101,
	LOCATION_IS_LIBRARY = 100, /* of a runtime's, which has no mapping */
	/* A location comes again with these, as in hwpmu_symbol, once it has its names. */
	LOCATION_SYMBOL_MAPPING = 101,
	LOCATION_SYMBOL_ADDRESS = 102,
	LOCATION_SYMBOL_START = 103,
	LOCATION_SYMBOL_LENGTH = 104,
	LOCATION_SYMBOL_FLAGS = 105,
	SAMPLE_BRANCH_LOCATIONS = 100, /* packed: each branch's two ends; 0 for no address */
	SAMPLE_DATA_PATH = 101, /* such as "[3].hits"; too many differ for the table of strings */
	HWP_FIELD_NUMBERS = 106,
};

/* A label is left out if its number is 0. From REGION on, they have a text. */
#define HWP_EACH_LABEL(X)                                                                    \
	X(STATE, "state") /* an enum hwp_thread_state */                                     \
	X(CUT, "cut")                                                                        \
	X(APPROXIMATE, "approximate")                                                        \
	X(QUEUED, "queued_ns") /* a part of the sample's period */                           \
	X(UNSAMPLED, "unsampled")                                                            \
	X(EARLIER, "earlier_ns") /* than the sample's time, which keeps the file in order */ \
	X(INSTRUCTION, "instruction") /* a location, unless it is the stack's first */       \
	X(ACCESSOR, "accessor") /* a location, unless it is the instruction */               \
	X(HAS_DATA, "has_data") /* and these are as in struct hwp_datum: */                  \
	X(DATA_SPACE, "data_space")                                                          \
	X(DATA_POSITION, "data_position")                                                    \
	X(OBJECT_ADDRESS, "object_address")                                                  \
	X(ACCESS_WIDTH, "access_width") /* by the instruction */                             \
	X(FINISHED, "finished")                                                              \
	X(FLAGS, "summary_flags")                                                            \
	X(BEGAN, "began_ns")                                                                 \
	X(OTHER_SAMPLES, "other_samples")                                                    \
	X(MAY_LOSE_MORE, "may_lose_more")                                                    \
	X(LACKS_KERNEL, "lacks_kernel")                                                      \
	X(LOST, "lost")                                                                      \
	X(THROTTLES, "throttles")                                                            \
	X(LOST_RECORDS, "lost_records")                                                      \
	X(WITHIN_A_PERIOD, "within_a_period")                                                \
	X(UNSAMPLED_EVENTS, "unsampled_events")                                              \
	X(SHORTENED_COPIES, "shortened_copies")                                              \
	X(CPU, "cpu_ns")                                                                     \
	X(SWITCHED_OFF, "switched_off_ns")                                                   \
	X(CHILDREN_CPU, "children_cpu_ns")                                                   \
	X(DURATION, "duration_ns")                                                           \
	X(REGION, "region") /* outermost first */                                            \
	X(NOTE, "note")                                                                      \
	X(NOTE_ON_NAMES, "note_on_names")                                                    \
	X(STRIPPED, "stripped") /* the binary that the note before it is about */            \
	X(NOTE_ON_THREADS, "note_on_threads") /* replaces those of earlier totals */         \
	X(OBJECT, "object")                                                                  \
	X(OBJECT_MODULE, "object_module")                                                    \
	X(FIELD, "field")

#define HWP_LABEL_CONSTANT(constant, key) HWP_LABEL_##constant,
enum hwp_label {
	HWP_EACH_LABEL(HWP_LABEL_CONSTANT) HWP_LABELS
};

static inline const char *hwp_label_key(unsigned label)
{
#define HWP_LABEL_KEY(constant, key) key,
	static const char *const keys[] = { HWP_EACH_LABEL(HWP_LABEL_KEY) };

	return keys[label];
}

/* Where the account keeps the total that a label has; NULL for any other label. */
static inline uint64_t *hwp_total_of(struct hwp_account_totals *totals, unsigned label)
{
	uint64_t *const places[HWP_LABELS] = {
		[HWP_LABEL_LOST] = &totals->lost,
		[HWP_LABEL_THROTTLES] = &totals->throttles,
		[HWP_LABEL_LOST_RECORDS] = &totals->lost_records,
		[HWP_LABEL_WITHIN_A_PERIOD] = &totals->within_a_period,
		[HWP_LABEL_UNSAMPLED_EVENTS] = &totals->unsampled_events,
		[HWP_LABEL_SHORTENED_COPIES] = &totals->shortened_copies,
		[HWP_LABEL_CPU] = &totals->cpu_ns,
		[HWP_LABEL_SWITCHED_OFF] = &totals->switched_off_ns,
		[HWP_LABEL_CHILDREN_CPU] = &totals->children_cpu_ns,
		[HWP_LABEL_DURATION] = &totals->duration_ns,
	};

	return places[label];
}

#endif
