/*
 * A perf.data file of samples that were worked on after their delivery. It needs nothing of its
 * stream once it is open, so another thread may write it. A failure is kept for the end.
 */
#ifndef HWP_STREAM_SAVE_TRANSCRIPT_H
#define HWP_STREAM_SAVE_TRANSCRIPT_H

#include <hwpmu/stream.h>

#include "core/text.h"

struct hwp_transcript;

/* It has the stream's events for which `is_wanted` is not 0, under `name` if that is given. */
int hwp_transcript_open(struct hwpmu_stream *stream, const uint8_t *is_wanted, const char *name,
			const char *path, struct hwp_transcript **out, struct hwpmu_error *err);
/* A file that was never shown is removed, except by a forked child. */
void hwp_transcript_close(struct hwp_transcript *transcript, bool is_inherited);

/* Readers put samples in order as they go, so none may be earlier than this. */
uint64_t hwp_transcript_earliest_time(const struct hwp_transcript *transcript);

void hwp_transcript_add_sample(struct hwp_transcript *transcript,
			       const struct hwpmu_sample *sample);
void hwp_transcript_add_record(struct hwp_transcript *transcript,
			       const struct hwpmu_record *record);
void hwp_transcript_add_symbol(struct hwp_transcript *transcript, uint64_t address, uint32_t length,
			       const char *name);
void hwp_transcript_add_build_id(struct hwp_transcript *transcript, const char *path,
				 const uint8_t *id, size_t size);
/* Moves the bytes to the recording's annex. */
void hwp_transcript_add_annex(struct hwp_transcript *transcript, struct hwp_text *bytes);

/* Makes all so far a whole file at its path. */
int hwp_transcript_show(struct hwp_transcript *transcript, bool is_complete,
			struct hwpmu_error *err);

#endif
