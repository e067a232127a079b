/* Adding up the samples of a profile's recording just as that profile did. */
#ifndef HWP_PROFILE_RECORD_PLAYBACK_H
#define HWP_PROFILE_RECORD_PLAYBACK_H

#include "profile/record/annex.h"

/* Takes in what the stream has read of its annex. */
int hwp_playback_catch_up(struct hwp_annex *annex, const struct hwpmu_stream *stream,
			  struct hwpmu_error *err);

/* For a sample with an AUX field, in a recording that has an annex. */
int hwp_playback_add(struct hwp_annex *annex, const struct hwpmu_stream *stream,
		     const struct hwpmu_sample *sample, struct hwpmu_error *err);

/* Puts the recorder's totals in place of the stream's, and returns the summary's flags. */
uint32_t hwp_playback_totals(const struct hwp_annex *annex, struct hwp_account *account);

#endif
