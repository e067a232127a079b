/* A stream's description as the sections of a perf.data file, in native order. */
#ifndef HWP_STREAM_SAVE_SECTIONS_H
#define HWP_STREAM_SAVE_SECTIONS_H

#include "stream/description.h"
#include "stream/perf_data.h"

/* Each appends what belongs at `offset` in the file, and fills in its part of the header. */
void hwp_write_events(const struct hwp_description *description, uint64_t offset,
		      struct hwp_file_header *header, struct hwp_text *out);
void hwp_write_features(const struct hwp_description *description, uint64_t offset,
			struct hwp_file_header *header, struct hwp_text *out);

/* The parts, which the pipe form puts in records. */
#define HWP_FEATURE_LIMIT 32
void hwp_write_attr(const struct hwp_description *description, const struct hwp_origin *origin,
		    struct hwp_text *out);
void hwp_write_event_names(const struct hwp_description *description, size_t max_ids,
			   struct hwp_text *out);
/* `type` is a record's, or 0 within a section. */
void hwp_write_build_id(const struct hwpmu_build_id *binary, uint32_t type, struct hwp_text *out);
/* False if there is nothing to say; what it wrote is then to be dropped. */
bool hwp_write_feature(const struct hwp_description *description, unsigned feature,
		       struct hwp_text *out);

#endif
