#include "text/words.h"

#include "text/print.h"

#define NS_PER_MS 1000000

static const struct {
	const char *name;
	const char *words;
} statuses[] = {
	[HWPMU_STATUS_NOT_MEASURED] = { "not_measured", "not measured" },
	[HWPMU_STATUS_EXACT] = { "exact", "exact" },
	[HWPMU_STATUS_ESTIMATED] = { "estimated", "estimated" },
	[HWPMU_STATUS_PARTIAL] = { "partial", "partial" },
	[HWPMU_STATUS_WARMING_UP] = { "warming_up", "warming up" },
	[HWPMU_STATUS_STALE] = { "stale", "stale" },
};

const char *hwpmu_status_name(uint32_t status)
{
	return status < HWP_LENGTH(statuses) ? statuses[status].name : "unknown";
}

static void print_coverage(struct hwp_text *text, const struct hwpmu_value *value)
{
	hwp_text_puts(text, value->status == HWPMU_STATUS_ESTIMATED ? " from " : ", from ");
	hwp_print_part(text, value->coverage);
	hwp_text_puts(text, " of the time");
}

/* Rounded up to a millisecond, so that nothing stale is 0 s old. */
static void print_age(struct hwp_text *text, uint64_t age_ns)
{
	uint64_t ms = (age_ns - 1) / NS_PER_MS + 1;

	hwp_text_puts(text, ", ");
	hwp_text_double(text, (double)ms / 1000, -1);
	hwp_text_puts(text, " s old");
}

void hwp_print_status(struct hwp_text *text, const struct hwpmu_value *value)
{
	hwp_text_puts(text, value->status < HWP_LENGTH(statuses) ? statuses[value->status].words
								 : "unknown");
	if (value->status == HWPMU_STATUS_NOT_MEASURED)
		return;
	if (value->status != HWPMU_STATUS_EXACT && value->coverage < 1)
		print_coverage(text, value);
	if (value->status == HWPMU_STATUS_STALE && value->age_ns)
		print_age(text, value->age_ns);
	if (value->flags & HWPMU_VALUE_LOWER_BOUND)
		hwp_text_puts(text, ", a lower bound");
	if (value->scope != HWPMU_SCOPE_DEFAULT)
		hwp_text_printf(text, ", %s", hwpmu_scope_name(value->scope));
	if (value->flags & HWPMU_VALUE_GAP)
		hwp_text_puts(text, ", with a gap");
	if (value->flags & HWPMU_VALUE_USER_ONLY)
		hwp_text_puts(text, ", " HWP_WORDS_USER_ONLY);
	if (value->flags & HWPMU_VALUE_SIMULATED)
		hwp_text_puts(text, ", " HWP_WORDS_SIMULATED);
}

int hwpmu_status_text(const struct hwpmu_value *value, char **out, struct hwpmu_error *err)
{
	struct hwp_text text = { 0 };

	if (out)
		*out = NULL;
	if (!value || !out)
		return hwp_fail_input(err, "a status needs a value, and a place for its text");
	hwp_print_status(&text, value);
	return hwp_text_finish(&text, out, err);
}

double hwp_unsampled_share(const struct hwpmu_profile_summary *summary)
{
	double unsampled = (double)summary->unsampled_events;

	return summary->unsampled_events ? unsampled / (unsampled + (double)summary->events) : 0;
}

void hwp_print_losses(struct hwp_text *text, const struct hwpmu_profile_summary *summary,
		      const char *separator)
{
	const struct {
		uint64_t count;
		const char *what;
	} counts[] = {
		{ summary->throttles, "throttles" },
		{ summary->cut_stacks, "with cut stacks" },
		{ summary->lost_records, "records of mappings lost" },
		{ summary->other_samples, "of other events left out" },
	};

	if (summary->flags & HWPMU_SUMMARY_LOST_AT_LEAST)
		hwp_text_puts(text, "at least ");
	hwp_print_count(text, summary->lost);
	hwp_text_puts(text, " lost");
	if (summary->unsampled_events) {
		hwp_text_puts(text, separator);
		hwp_print_part(text, hwp_unsampled_share(summary));
		hwp_text_puts(text, " not sampled");
	}
	for (size_t i = 0; i < HWP_LENGTH(counts); i++) {
		if (!counts[i].count)
			continue;
		hwp_text_puts(text, separator);
		hwp_print_count(text, counts[i].count);
		hwp_text_printf(text, " %s", counts[i].what);
	}
	if (summary->flags & HWPMU_SUMMARY_TRUNCATED)
		hwp_text_printf(text, "%sfrom a truncated recording", separator);
}
