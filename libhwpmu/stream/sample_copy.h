/* Keeping a sample beyond its callback, while its stream stays open. */
#ifndef HWP_STREAM_SAMPLE_COPY_H
#define HWP_STREAM_SAMPLE_COPY_H

#include <hwpmu/sample.h>

/*
 * Moves what a sample points to, but for its origin, to `to`; or for NULL only measures it.
 * Returns the bytes, which are whole words.
 */
size_t hwp_sample_pack(struct hwpmu_sample *sample, uint64_t *to);

#endif
