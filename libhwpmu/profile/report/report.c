#include "profile/report/report.h"

static bool add_first_strings(struct hwp_report *report)
{
	static const char *const strings[] = {
		[HWP_STRING_EMPTY] = "",
		[HWP_STRING_UNKNOWN] = "[unknown]",
		[HWP_STRING_NOT_SAMPLED] = "[not sampled]",
		[HWP_STRING_CUT_STACK] = HWP_CUT_STACK,
		[HWP_STRING_BLOCKED] = "[blocked]",
		[HWP_STRING_QUEUED] = "[waiting for a CPU]",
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
	if (!hwp_tally_freeze(&report->tally, tally) || !add_first_strings(report) ||
	    !hwp_report_name_objects(report)) {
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
	hwp_pool_free(&report->paths);
	HWP_ARRAY_FREE(&report->modules);
	HWP_ARRAY_FREE(&report->frames);
	HWP_ARRAY_FREE(&report->sites);
	HWP_ARRAY_FREE(&report->regions);
	HWP_ARRAY_FREE(&report->object_names);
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

bool hwp_is_system_library(const char *name)
{
	static const char *const starts[] = { "libc.so", "libc-2.",	 "libpthread",
					      "ld-musl", "libstdc++.so", "libc++.so" };

	for (size_t i = 0; i < HWP_LENGTH(starts); i++)
		if (strncmp(name, starts[i], strlen(starts[i])) == 0)
			return true;
	return false;
}

/* Every wait ends in the same few functions of the system's, which tell a user nothing. */
size_t hwp_report_own_site(const struct hwp_report *report, const struct hwp_tally_stack *stack,
			   bool of_lines)
{
	bool is_wait = stack->state == HWP_STATE_BLOCKED;
	unsigned best_rank = 0;
	size_t best = 0;

	if (stack->is_approximate && !report->sites.items[stack->sites[0]].is_library &&
	    hwp_report_frame(report, stack->sites[0], 0)->line)
		return 0;
	for (size_t i = 0; (is_wait || of_lines) && i < stack->depth; i++) {
		const struct hwp_report_site *site = &report->sites.items[stack->sites[i]];
		const struct hwp_report_module *module = &report->modules.items[site->module];
		bool is_script = module->kind == HWP_CODE_INTERPRETED && module->path;
		unsigned rank = 2 * is_script + (is_wait && !site->is_library);

		if (rank > best_rank) {
			best_rank = rank;
			best = i;
		}
	}
	return best;
}

size_t hwp_report_user_site(const struct hwp_report *report, const struct hwp_tally_stack *stack)
{
	size_t i = 0;

	/* A trace that has a name stands for the user's code itself. */
	if (hwp_report_module_of(report, stack->sites[0])->kind == HWP_CODE_GENERATED &&
	    hwp_report_frame(report, stack->sites[0], 0)->function != HWP_STRING_UNKNOWN)
		return stack->depth;
	while (i < stack->depth &&
	       (report->sites.items[stack->sites[i]].is_library ||
		hwp_report_module_of(report, stack->sites[i])->kind != HWP_CODE_INTERPRETED))
		i++;
	return i;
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
