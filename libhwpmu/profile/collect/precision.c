/* What a profile says of its precision, which goes by its samples. */
#include <string.h>

#include "core/text.h"
#include "profile/collect/source.h"

/* With those that only perf knows, as in the names in recordings. */
#define MODIFIERS "ukhpPGHSDIWeUKbRX"
/* Precise hardware fails to give the address of a few samples. */
#define MAX_INEXACT_ONE_IN 10

/* Modifiers end the name, as in "cycles:pp" and "cpu/cycles/pp", or its terms: "cpu/cycles:pp/". */
void hwp_drop_precision(char *name)
{
	char *end = name + strlen(name), *start, *kept;

	end -= end > name && end[-1] == '/';
	for (start = end; start > name && strchr(MODIFIERS, start[-1]);)
		start--;
	if (start == name || (start[-1] != ':' && (start[-1] != '/' || *end)))
		return;
	kept = start;
	for (const char *at = start; at < end; at++)
		if (*at != 'p' && *at != 'P')
			*kept++ = *at;
	kept -= kept == start && start[-1] == ':';
	memmove(kept, end, strlen(end) + 1);
}

void hwp_source_summarize(const struct hwp_source *source, uint64_t exact_samples,
			  struct hwpmu_profile_summary *summary)
{
	uint64_t inexact = summary->samples - exact_samples;
	bool is_precise = (source->flags & HWPMU_SUMMARY_PRECISE) ||
			  (exact_samples && inexact <= summary->samples / MAX_INEXACT_ONE_IN);

	hwp_copy_string(summary->source, sizeof(summary->source),
			is_precise || !summary->samples ? source->name : source->imprecise_name);
	if (summary->flags & HWPMU_SUMMARY_WALL)
		hwp_copy_string(summary->source, sizeof(summary->source), "wall-clock");
	hwp_copy_string(summary->unit, sizeof(summary->unit), source->unit);
	summary->flags |= source->flags | (is_precise ? HWPMU_SUMMARY_PRECISE : 0);
	if (!summary->data_samples)
		summary->flags &= ~(uint32_t)HWPMU_SUMMARY_MEMORY;
}
