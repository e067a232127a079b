#include "profile/diff/noise.h"

#include <math.h>

#define LEAST_DEVIATIONS 3.0
/* The chance that any row of two profiles of the same work exceeds its margin. */
#define FALSE_ALARMS 0.01

struct hwp_noise hwp_noise_begin(const struct hwp_pair *pair)
{
	const struct hwp_side *sides = pair->sides;

	return (struct hwp_noise){ .rates = { sides[HWP_BEFORE].grain, sides[HWP_AFTER].grain },
				   .lost = { sides[HWP_BEFORE].lost, sides[HWP_AFTER].lost },
				   .ends_early = { sides[HWP_BEFORE].ends_early,
						   sides[HWP_AFTER].ends_early },
				   .deviations = LEAST_DEVIATIONS };
}

/*
 * A slow profile may have no sample of a row that a fast one saw often, and so no variance of its
 * own. Each side therefore also lends its amount to the other's rate, and the larger sum counts.
 */
static double deviation_of(const struct hwp_noise *noise, const struct hwp_amount *amounts)
{
	double ratio = noise->rates[HWP_AFTER] / noise->rates[HWP_BEFORE];
	double before = amounts[HWP_BEFORE].variance, after = amounts[HWP_AFTER].variance;

	return sqrt(fmax(before + after, before * ratio + after / ratio));
}

void hwp_noise_count(struct hwp_noise *noise, const struct hwp_amount amounts[HWP_SIDES])
{
	noise->trials += amounts[HWP_BEFORE].value + amounts[HWP_AFTER].value >
			 LEAST_DEVIATIONS * deviation_of(noise, amounts);
}

void hwp_noise_settle(struct hwp_noise *noise)
{
	while ((double)noise->trials * erfc(noise->deviations / sqrt(2)) > FALSE_ALARMS)
		noise->deviations += 0.05;
}

/*
 * No one knows where lost samples fell, so each row may lack its part of them. A recording that
 * ends early may lack any amount.
 */
double hwp_noise_margin(const struct hwp_noise *noise, const struct hwp_amount amounts[HWP_SIDES])
{
	int lower = amounts[HWP_AFTER].value < amounts[HWP_BEFORE].value ? HWP_AFTER : HWP_BEFORE;
	double margin = noise->deviations * deviation_of(noise, amounts) +
			amounts[lower].value * noise->lost[lower];

	return noise->ends_early[lower] ? fmax(margin, amounts[!lower].value) : margin;
}
