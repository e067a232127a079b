/* What a stream knows of its events and its machine. It owns every text, until it is freed. */
#ifndef HWP_STREAM_DESCRIPTION_H
#define HWP_STREAM_DESCRIPTION_H

#include <hwpmu/stream.h>

#include "core/array.h"
#include "core/map.h"
#include "core/text.h"
#include "stream/layout.h"

#define HWP_MAX_ORIGINS 8192
#define HWP_MAX_IDS (1 << 20)
#define HWP_MAX_PMUS 8192
#define HWP_MAX_TEXT_BYTES (32 << 20)

struct hwp_origin {
	struct hwpmu_sample sample; /* reused, so that what never changes is written once */
	struct hwp_layout layout;
	struct hwpmu_origin info;
	struct hwp_attr attr;
	HWP_ARRAY(uint64_t) ids;
	uint64_t lost; /* the kernel's own total, where it is known */
	uint64_t unsampled_events; /* of a live target: those that no sample stands for */
};

/* A zeroed one needs hwp_description_init(). */
struct hwp_description {
	HWP_ARRAY(struct hwp_origin *) origins;
	struct hwp_map origin_by_id;
	HWP_ARRAY(struct hwpmu_stream_pmu *) pmus;
	struct hwp_map pmu_by_name;
	struct hwp_map pmu_by_type;
	HWP_ARRAY(struct hwpmu_build_id *) build_ids;
	struct hwpmu_machine machine;
	uint32_t cpus_possible, cpus_online;
	struct hwp_text tracing_data; /* the formats of tracepoints, kept only to be saved again */
	struct hwp_text annex; /* what a profile's recorder has added, as far as it is read */
	HWP_ARRAY(char *) texts;
	size_t text_bytes;
	bool simulated;
};

void hwp_description_init(struct hwp_description *description);
void hwp_description_free(struct hwp_description *description);

/* Keeps a copy of text that ends at a NUL or after `max_length` bytes. */
int hwp_describe_text(struct hwp_description *description, const char *text, size_t max_length,
		      const char **out, struct hwpmu_error *err);

/* Adds an event under a default name. */
int hwp_describe_origin(struct hwp_description *description, const struct hwp_attr *attr,
			struct hwp_origin **out, struct hwpmu_error *err);
int hwp_describe_id(struct hwp_description *description, struct hwp_origin *origin, uint64_t id,
		    struct hwpmu_error *err);

/* Adds a PMU or updates it. A type of UINT32_MAX, or NULL caps, leaves that as it is. */
int hwp_describe_pmu(struct hwp_description *description, const char *name, uint32_t type,
		     const char *caps, struct hwpmu_error *err);
int hwp_describe_build_id(struct hwp_description *description, const char *path, size_t max_length,
			  const uint8_t *id, size_t size, struct hwpmu_error *err);

/* Gives each origin the name and the simulated mark of the PMU with its type. */
void hwp_describe_link_pmus(struct hwp_description *description);

struct hwp_origin *hwp_origin_by_id(const struct hwp_description *description, uint64_t id);

/* The event that wrote a whole record. For a sample that names no known event it is NULL. */
struct hwp_origin *hwp_origin_of(const struct hwp_description *description, const hwp_word *record);

#endif
