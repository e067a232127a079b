/* Reading what a recorder has told of its places, and its totals. */
#ifndef HWP_PROFILE_RECORD_ANNEX_H
#define HWP_PROFILE_RECORD_ANNEX_H

#include "core/protobuf.h"
#include "profile/collect/collector.h"
#include "profile/record/schema.h"

struct hwp_annex_string {
	const char *text; /* the resolver owns it */
	enum hwp_label label; /* whose key it is; else HWP_LABELS */
};

struct hwp_annex_function {
	const char *name, *linkage_name, *file; /* NULL if empty */
};

/* A zeroed one needs `collector`. Ids count from 1. */
struct hwp_annex {
	struct hwp_collector *collector;
	size_t bytes_read;
	HWP_ARRAY(struct hwp_annex_string) strings;
	HWP_ARRAY(struct hwp_annex_function) functions;
	HWP_ARRAY(struct hwp_module *) modules;
	HWP_ARRAY(uint64_t) locations;
	bool has_new_note; /* the label before added one to the resolver's */
	uint64_t totals[HWP_LABELS]; /* the latest */
	struct hwp_intern notes, notes_on_threads;
};

void hwp_annex_free(struct hwp_annex *annex);

/* The calls below give -EBADMSG or -ENOMEM, as a bare errno. */

/* Takes in what is new of these bytes, up to the last whole field. */
int hwp_annex_read(struct hwp_annex *annex, const struct hwp_text *bytes);

struct hwp_read_label {
	enum hwp_label label; /* HWP_LABELS for one that we don't know */
	uint64_t number;
	const char *text;
};

int hwp_annex_label(const struct hwp_annex *annex, struct hwp_message message,
		    struct hwp_read_label *out);

/* 0 for an unknown id. */
static inline uint64_t hwp_annex_location(const struct hwp_annex *annex, uint64_t id)
{
	return id - 1 < annex->locations.count ? annex->locations.items[id - 1] : 0;
}

#endif
