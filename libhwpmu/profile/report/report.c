#include "profile/report/report.h"

static bool add_first_strings(struct hwp_report *report)
{
	static const char *const strings[] = {
		[HWP_STRING_EMPTY] = "",
		[HWP_STRING_UNKNOWN] = "[unknown]",
		[HWP_STRING_NOT_SAMPLED] = "[not sampled]",
		[HWP_STRING_CUT_STACK] = "[cut stack]",
	};

	for (uint32_t id = 0; id < HWP_LENGTH(strings); id++)
		if (hwp_intern_string(&report->strings, strings[id]) != id)
			return false;
	return true;
}

struct hwp_report *hwp_report_new(const struct hwp_tally *tally)
{
	struct hwp_report *report = hwp_calloc(1, sizeof(*report));

	if (!report)
		return NULL;
	atomic_init(&report->references, 1);
	if (!hwp_tally_freeze(&report->tally, tally) || !add_first_strings(report)) {
		hwp_report_release(report);
		return NULL;
	}
	return report;
}

struct hwp_report *hwp_report_hold(struct hwp_report *report)
{
	atomic_fetch_add(&report->references, 1);
	return report;
}

void hwp_report_release(struct hwp_report *report)
{
	if (!report || atomic_fetch_sub(&report->references, 1) != 1)
		return;
	hwp_tally_clear(&report->tally);
	hwp_intern_clear(&report->strings);
	HWP_ARRAY_FREE(&report->modules);
	HWP_ARRAY_FREE(&report->frames);
	HWP_ARRAY_FREE(&report->sites);
	HWP_ARRAY_FREE(&report->regions);
	HWP_ARRAY_FREE(&report->notes);
	hwp_free(report);
}

bool hwp_report_intern(struct hwp_report *report, const char *string, uint32_t *id)
{
	*id = hwp_intern_string(&report->strings, string);
	return *id != HWP_NO_ID;
}

bool hwp_report_add_note(struct hwp_report *report, const char *note)
{
	uint32_t id;

	return hwp_report_intern(report, note, &id) && HWP_PUSH(&report->notes, id);
}

void hwp_report_print_notes(const struct hwp_report *report, const char *prefix,
			    struct hwp_text *text)
{
	for (size_t i = 0; i < report->notes.count; i++) {
		hwp_text_puts(text, prefix);
		hwp_print_name(text, hwp_report_string(report, report->notes.items[i]),
			       HWP_SYNTAX_PLAIN);
		hwp_text_puts(text, "\n");
	}
}

struct hwpmu_code_place hwp_report_place(const struct hwp_report *report, uint32_t site,
					 uint32_t frame)
{
	const struct hwp_report_frame *named = hwp_report_frame(report, site, frame);
	const struct hwp_report_site *at = &report->sites.items[site];

	return (struct hwpmu_code_place){
		.symbol = hwp_report_string(report, named->function),
		.module = hwp_report_string(report, hwp_report_module_of(report, site)->name),
		.file = hwp_report_string(report, named->file),
		.address = at->address,
		.line = named->line,
	};
}
