/* Where a stream's records come from: the kernel's rings, a recording, or either put in order. */
#ifndef HWP_STREAM_SOURCE_H
#define HWP_STREAM_SOURCE_H

#include "stream/description.h"

#define HWP_NO_OFFSET UINT64_MAX

/*
 * Aligned records in native order. The first passes hwp_is_whole_record(); the reader takes as many
 * as pass, and asks again for the rest.
 */
struct hwp_span {
	const uint8_t *bytes;
	size_t size;
	struct hwp_origin *origin; /* of them all, or NULL if each names its own */
	uint64_t offset; /* in the recording, for messages; or HWP_NO_OFFSET */
	bool can_read_again; /* these very bytes, at `offset` */
	/* The bytes are pointers instead, each to a whole sample of `origin` that has its head. */
	bool is_list;
};

enum hwp_next {
	HWP_NEXT_IDLE, /* nothing for now */
	HWP_NEXT_SPAN,
	HWP_NEXT_ROUND, /* all that follows is newer than what came before the last round */
	HWP_NEXT_END,
};

struct hwp_source;

struct hwp_source_ops {
	/* Gives an hwp_next or a negative errno. A span holds until the next call. */
	int (*next)(struct hwp_source *source, struct hwp_span *span, struct hwpmu_error *err);
	void (*consume)(struct hwp_source *source, size_t size);
	/* `inherited` means in a forked child. */
	void (*close)(struct hwp_source *source, bool inherited);

	/* The rest is optional. */
	int (*read_again)(struct hwp_source *source, void *to, size_t size, uint64_t offset,
			  struct hwpmu_error *err);
	/* The place in the recording of a listed sample, for messages. */
	uint64_t (*offset_of)(const struct hwp_source *source, const hwp_word *record);
	/* A delivery begins, so look at what is there now. */
	void (*begin)(struct hwp_source *source);
	/* A descriptor that the source put in the stream's epoll set has hung up. */
	void (*hung_up)(struct hwp_source *source, uint64_t tag);
	/* Sees each record that is delivered. */
	void (*saw)(struct hwp_source *source, const struct hwpmu_record *record);
	int (*enable)(struct hwp_source *source, bool on, struct hwpmu_error *err);
	/* Brings the stream's totals and the origins' `lost` up to date. */
	int (*count)(struct hwp_source *source, struct hwpmu_error *err);
	/* Adds to the description what only a saved file needs. */
	int (*prepare_save)(struct hwp_source *source, struct hwpmu_error *err);
};

struct hwp_source {
	const struct hwp_source_ops *ops;
};

#endif
