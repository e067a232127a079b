/* Telling a recording, once each, of the strings, binaries, locations and names that it needs. */
#ifndef HWP_PROFILE_RECORD_PLACES_H
#define HWP_PROFILE_RECORD_PLACES_H

#include "profile/collect/collector.h"
#include "stream/save/transcript.h"

struct hwp_told_place {
	uint64_t location;
	uint64_t address; /* for perf, if no mapping gives it; else 0 */
	uint64_t name_hash; /* of what was told; 0 if nothing was */
};

/* A failure marks `annex`. */
struct hwp_places {
	struct hwp_collector *collector;
	struct hwp_transcript *transcript;
	struct hwp_text annex; /* what is yet to be written */
	struct hwp_text message, part;
	struct hwp_intern strings;
	struct hwp_intern functions; /* with a bool: whether perf knows it */
	struct hwp_map mapping_ids; /* by the address of a module */
	struct hwp_map indexes; /* in `told`, by location */
	HWP_ARRAY(struct hwp_told_place) told;
	uint64_t mappings, forgotten; /* how many ids were given, and to locations before `told` */
};

void hwp_places_init(struct hwp_places *places, struct hwp_collector *collector,
		     struct hwp_transcript *transcript);
void hwp_places_free(struct hwp_places *places);

/* The index in the table of strings. NULL counts as empty. */
uint32_t hwp_places_string(struct hwp_places *places, const char *text);

/* The location's id; 0 after a failure. */
uint64_t hwp_places_id(struct hwp_places *places, uint64_t location);
/* The address for perf of a location that has an id, if no mapping gives it; else 0. */
uint64_t hwp_places_address(const struct hwp_places *places, uint64_t location);

/* Tells the names that are new, or have changed. */
int hwp_places_tell_names(struct hwp_places *places, struct hwpmu_error *err);
/* For when the collector gives up its locations. */
void hwp_places_forget(struct hwp_places *places);

#endif
