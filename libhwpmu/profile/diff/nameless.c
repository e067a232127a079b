/*
 * Where one profile has no names for a binary, as after it was rebuilt in place, each of the
 * other's functions would look new. Both then go without.
 */
#include "profile/diff/pair.h"

/* Fewer may lack their names by chance. */
#define LEAST_SAMPLES 10

struct naming {
	bool has_names[HWP_SIDES];
	bool is_trusted[HWP_SIDES]; /* it was read, and is the same build as the other */
	uint64_t samples[HWP_SIDES];
	bool is_noted;
};

static struct naming *naming_of(struct hwp_intern *namings, const struct hwp_report *report,
				uint32_t site)
{
	const char *name = hwp_report_string(report, hwp_report_module_of(report, site)->name);

	return hwp_intern_at(namings, name, strlen(name) + 1);
}

static bool survey(struct hwp_intern *namings, const struct hwp_side *side, int index)
{
	const struct hwp_report *report = &side->report;
	struct naming *naming;

	for (uint32_t site = 0; site < report->sites.count; site++) {
		naming = naming_of(namings, report, site);
		if (!naming)
			return false;
		naming->has_names[index] |=
			hwp_report_frame(report, site, 0)->function != HWP_STRING_UNKNOWN;
		naming->is_trusted[index] = hwp_report_module_of(report, site)->is_readable &&
					    side->is_same_build[report->sites.items[site].module];
	}
	for (uint32_t id = 0; id < hwp_intern_count(&report->tally.stacks); id++) {
		struct hwp_tally_stack stack = hwp_tally_stack(&report->tally, id);

		naming = naming_of(namings, report, stack.sites[0]);
		if (!naming)
			return false;
		naming->samples[index] += stack.sums->samples;
	}
	return true;
}

static bool drop_names(struct hwp_pair *pair, struct hwp_intern *namings, int index)
{
	struct hwp_report *report = &pair->sides[index].report;

	for (uint32_t id = 0; id < report->sites.count; id++) {
		struct hwp_report_site *site = &report->sites.items[id];
		struct naming *naming = naming_of(namings, report, id);
		struct hwp_text note = { 0 };

		if (!naming)
			return false;
		if (!naming->has_names[index] || naming->has_names[!index] ||
		    naming->samples[!index] < LEAST_SAMPLES || naming->is_trusted[!index])
			continue;
		site->frame_count = 1;
		report->frames.items[site->first_frame] =
			(struct hwp_report_frame){ .function = HWP_STRING_UNKNOWN };
		if (naming->is_noted)
			continue;
		naming->is_noted = true;
		hwp_text_printf(&note, "%s is compared as a whole, since it has no names %s",
				hwp_report_place(report, id, 0).module, pair->sides[!index].name);
		if (!hwp_pair_note(pair, &note))
			return false;
	}
	return true;
}

bool hwp_pair_agree_on_names(struct hwp_pair *pair)
{
	struct hwp_intern namings = HWP_INTERN_OF(struct naming);
	bool ok = survey(&namings, &pair->sides[HWP_BEFORE], HWP_BEFORE) &&
		  survey(&namings, &pair->sides[HWP_AFTER], HWP_AFTER) &&
		  drop_names(pair, &namings, HWP_BEFORE) && drop_names(pair, &namings, HWP_AFTER);

	hwp_intern_clear(&namings);
	return ok;
}
