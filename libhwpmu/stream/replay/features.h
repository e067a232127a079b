/* Reading what a recording says of its events and its machine, in file form and in pipe form. */
#ifndef HWP_STREAM_REPLAY_FEATURES_H
#define HWP_STREAM_REPLAY_FEATURES_H

#include "stream/description.h"
#include "stream/replay/cursor.h"

/* The kind of HWP_TOOL_EVENT_UPDATE that has an id and a name. */
#define HWP_EVENT_UPDATE_NAME 2
/* Ours, which perf skips. It has an id, a size, and that many bytes of the annex. It spells
 * "hwpmu". */
#define HWP_EVENT_UPDATE_ANNEX UINT64_C(0x756d707768)

/* Adds the event whose attribute, of any size, fills the cursor. */
int hwp_read_attr(struct hwp_description *description, struct hwp_record_cursor attr,
		  struct hwp_origin **out, struct hwpmu_error *err);
int hwp_read_ids(struct hwp_description *description, struct hwp_origin *origin,
		 struct hwp_record_cursor ids, struct hwpmu_error *err);

int hwp_read_event_types(struct hwp_description *description, struct hwp_record_cursor types,
			 struct hwpmu_error *err);

bool hwp_is_feature_wanted(uint64_t feature);

/* Does nothing for a feature that is not wanted. */
int hwp_read_feature(struct hwp_description *description, uint64_t feature,
		     struct hwp_record_cursor body, struct hwpmu_error *err);

/* The same for one of the perf tool's records, with its header. */
int hwp_read_tool_record(struct hwp_description *description, uint32_t type,
			 struct hwp_record_cursor record, struct hwpmu_error *err);

#endif
