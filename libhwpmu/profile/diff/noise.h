/*
 * How far sampling alone moves an amount. Samples fall on a row like drops of rain, so the variance
 * of its amount is the amount times its grain: what one drop adds.
 */
#ifndef HWP_PROFILE_DIFF_NOISE_H
#define HWP_PROFILE_DIFF_NOISE_H

#include "profile/diff/pair.h"

struct hwp_amount {
	double value;
	double variance;
	uint64_t samples;
};

static inline void hwp_amount_add(struct hwp_amount *total, const struct hwp_amount *more)
{
	total->value += more->value;
	total->variance += more->variance;
	total->samples += more->samples;
}

struct hwp_noise {
	double rates[HWP_SIDES]; /* each profile's grain, but for a factor that both have */
	double lost[HWP_SIDES];
	bool ends_early[HWP_SIDES];
	size_t trials; /* the rows that are large enough to raise a false alarm */
	double deviations; /* the standard deviations in a margin */
};

/* Begin, count each row, and settle; margins then allow for the number of rows. */
struct hwp_noise hwp_noise_begin(const struct hwp_pair *pair);
void hwp_noise_count(struct hwp_noise *noise, const struct hwp_amount amounts[HWP_SIDES]);
void hwp_noise_settle(struct hwp_noise *noise);

double hwp_noise_margin(const struct hwp_noise *noise, const struct hwp_amount amounts[HWP_SIDES]);

#endif
