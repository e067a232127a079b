/* Which object and field an address belongs to, as ids in the tally. */
#ifndef HWP_PROFILE_COLLECT_OBJECTS_H
#define HWP_PROFILE_COLLECT_OBJECTS_H

#include "core/text.h"
#include "profile/collect/tally.h"
#include "symbol/data/data.h"

struct hwp_collector;

#define HWP_KNOWN_PLACES 1024

/* Saves most samples the wording of their field. */
struct hwp_known_place {
	const char *name; /* the resolver's */
	uint64_t key; /* of the field */
	uint32_t object, field;
	bool is_doubtful;
};

/* It holds until the collector is reset. */
struct hwp_data_place {
	uint32_t object, field; /* as in struct hwp_access_key */
	uint64_t space, position; /* as in struct hwp_datum */
	const struct hwp_type *type;
	uint64_t offset; /* in a variable; in a registered array, the element's index plus one */
	uint32_t recorded_path; /* in place of those two: an id in `data_names` plus one; or 0 */
};

/* Registered objects come first, then variables, then mappings. */
int hwp_collector_place_data(struct hwp_collector *collector, const struct hwpmu_sample *sample,
			     uint64_t address, struct hwp_data_place *out, struct hwpmu_error *err);

/* What follows the object's name, such as "[3].hits", in `data_names`; HWP_NO_ID without memory. */
uint32_t hwp_data_place_path(struct hwp_tally *tally, const struct hwp_data_place *place);
void hwp_data_place_print_path(const struct hwp_tally *tally, const struct hwp_data_place *place,
			       struct hwp_text *path);

/* The id in `objects`; HWP_NO_ID without memory. */
uint32_t hwp_tally_add_object(struct hwp_tally *tally, const char *name, const char *module,
			      uint64_t address);

#endif
