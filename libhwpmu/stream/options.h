/* The options that every live stream shares: HWPMU_SHARED_OPTIONS and the later ones. */
#ifndef HWP_STREAM_OPTIONS_H
#define HWP_STREAM_OPTIONS_H

#include <hwpmu/stream.h>

#include "core/opts.h"

#define HWP_PRIVILEGE_FLAGS (HWPMU_LIVE_USER_ONLY | HWPMU_LIVE_KERNEL_ONLY)

/* Copies them between the options of any two kinds of live stream. */
#define HWP_COPY_SHARED_OPTIONS(to, from) \
	hwp_copy_shared_options(to, sizeof(*(to)), from, sizeof(*(from)))

/*
 * Begins an open: clears `*out`, copies the caller's options, and checks the shared ones. `own`
 * lists the masks that this kind of stream adds, in `copy`, up to one without a name; or is NULL.
 */
#define HWP_LIVE_OPTS_READ(copy, given, own, out, err) \
	hwp_live_opts_read(copy, sizeof(*(copy)), given, own, out, err)

struct hwp_own_mask {
	const char *name;
	const uint32_t *value;
	uint32_t known;
};

void hwp_copy_shared_options(void *to, size_t to_size, const void *from, size_t from_size);
int hwp_live_opts_read(void *copy, size_t size, const void *given, const struct hwp_own_mask *own,
		       struct hwpmu_stream **out, struct hwpmu_error *err);

#endif
