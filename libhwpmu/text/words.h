/* The words for how far a value or a profile can be trusted, in C and in every binding. */
#ifndef HWP_TEXT_WORDS_H
#define HWP_TEXT_WORDS_H

#include <hwpmu/profile.h>
#include <hwpmu/reading.h>

#include "core/text.h"

#define HWP_WORDS_SIMULATED "simulated"
#define HWP_WORDS_USER_ONLY "user space only"

/* What hwpmu_status_text() gives. */
void hwp_print_status(struct hwp_text *text, const struct hwpmu_value *value);

/* The lost samples, and then each other thing that the profile lacks. */
void hwp_print_losses(struct hwp_text *text, const struct hwpmu_profile_summary *summary,
		      const char *separator);

double hwp_unsampled_share(const struct hwpmu_profile_summary *summary);

#endif
