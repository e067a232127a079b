/*
 * Two reports, renamed so that the same code has the same names in both. Ordinary tables and trees
 * are then built of each, and joined by their texts.
 */
#ifndef HWP_PROFILE_DIFF_PAIR_H
#define HWP_PROFILE_DIFF_PAIR_H

#include "profile/report/report.h"

enum {
	HWP_BEFORE,
	HWP_AFTER,
	HWP_SIDES,
};

/* Set in a line's number that only the earlier build has, since the later uses it for another. */
#define HWP_LINE_GONE (UINT32_C(1) << 31)

struct hwp_side {
	const char *name; /* "before" or "after" */
	struct hwp_report *original;
	/* It owns its strings, modules, sites, frames and sums. The rest is the original's. */
	struct hwp_report report;
	bool *is_same_build; /* by module */
	struct hwp_view view;
	double period; /* the mean */
	double grain; /* the period that an event is sampled at, on average over the events */
	double lost; /* for each sample that was kept */
	bool ends_early;
};

struct hwp_pair {
	struct hwp_side sides[HWP_SIDES];
	char *region;
	struct hwp_intern notes;
};

/* Takes a zeroed pair. Close it after a failure too. */
int hwp_pair_open(struct hwp_pair *pair, struct hwpmu_profile *before, struct hwpmu_profile *after,
		  enum hwp_detail detail, const char *region, struct hwpmu_error *err);
void hwp_pair_close(struct hwp_pair *pair);

/* Adds the note unless it is there, and frees its text. False when out of memory. */
bool hwp_pair_note(struct hwp_pair *pair, struct hwp_text *note);

/* Fails if only one profile has callers, since no total or stack would then match. */
int hwp_pair_check_callers(const struct hwp_pair *pair, struct hwpmu_error *err);

/* Says which profile an error is of, and returns `rc`. */
int hwp_side_blame(const struct hwp_side *side, int rc, struct hwpmu_error *err);

/* Fails unless the two profiles count the same thing. */
int hwp_check_same_source(const struct hwpmu_profile_summary *before,
			  const struct hwpmu_profile_summary *after, struct hwpmu_error *err);

/* The length of a name without what compilers and linkers add to it in one build. */
size_t hwp_stable_name_length(const char *name);
size_t hwp_stable_variable_length(const char *name);

/* Steps of opening. False when out of memory, as below. */
bool hwp_pair_match_modules(struct hwp_pair *pair);
bool hwp_pair_agree_on_names(struct hwp_pair *pair);

/* For tables that show lines. Call it before any of the reports' strings is kept. */
bool hwp_pair_match_lines(struct hwp_pair *pair);

/* The later name of what is called after a renamed binary; NULL for anything else. */
const char *hwp_pair_later_task(const struct hwp_pair *pair, const char *name);
const char *hwp_pair_later_mapping(const struct hwp_pair *pair, const char *label);

#endif
