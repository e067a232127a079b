/*
 * Writing a live profile to a perf.data file, with each stack as the collector has made it. So the
 * file holds no copy of a stack, and its reader needs no binary. Calls must not overlap with the
 * collector's. A failure ends the writing, and is reported by hwp_recorder_finish().
 */
#ifndef HWP_PROFILE_RECORD_RECORDER_H
#define HWP_PROFILE_RECORD_RECORDER_H

#include "profile/collect/account.h"
#include "profile/collect/collector.h"

struct hwp_recorder;

/* `flags` are those of the summary. Close it after a failure too. */
int hwp_recorder_open(struct hwpmu_stream *stream, struct hwp_collector *collector, uint32_t flags,
		      const char *path, struct hwp_recorder **out, struct hwpmu_error *err);
void hwp_recorder_close(struct hwp_recorder *recorder, bool is_inherited);

/* For a sample that the collector has just added. */
void hwp_recorder_add_sample(struct hwp_recorder *recorder, const struct hwpmu_sample *sample,
			     const struct hwp_sample_extras *extras);
void hwp_recorder_add_record(struct hwp_recorder *recorder, const struct hwpmu_record *record);

/* Gives the totals that the next of the calls below writes. Safe from any thread. */
void hwp_recorder_set_totals(struct hwp_recorder *recorder, const struct hwp_account *account);

/* The failure that a checkpoint has found, or 0. Safe from any thread. */
int hwp_recorder_check(struct hwp_recorder *recorder, struct hwpmu_error *err);

/* Puts all so far where it outlasts the process. */
void hwp_recorder_checkpoint(struct hwp_recorder *recorder);

/* For when the collector is about to give up its locations. */
void hwp_recorder_settle(struct hwp_recorder *recorder);

/* Completes the file, with the stream's notes and those on threads. More may be added later. */
int hwp_recorder_finish(struct hwp_recorder *recorder, uint32_t flags,
			const struct hwp_intern *notes, const struct hwp_report *on_threads,
			struct hwpmu_error *err);

#endif
