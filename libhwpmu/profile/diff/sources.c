/* Whether two profiles count the same thing, however their events were spelled. */
#include "core/parse.h"
#include "profile/diff/pair.h"

#define NAME_SIZE sizeof(((struct hwpmu_profile_summary *)0)->source)
#define MODIFIERS "ukhpPGHSDIWeUKbRX"
#define BETWEEN_EVENTS " + "

/* These terms say how an event is sampled, and not what it counts. */
static bool is_about_sampling(const char *term)
{
	static const char *const starts[] = { "period=",     "freq=",	   "call-graph=",
					      "stack-size=", "max-stack=", "branch_type=",
					      "time=",	     "rand_en=" };

	for (size_t i = 0; i < HWP_LENGTH(starts); i++)
		if (hwp_starts_with(term, starts[i]))
			return true;
	return false;
}

static void drop_modifiers(char *name)
{
	char *colon = strrchr(name, ':');

	if (colon && !colon[1 + strspn(colon + 1, MODIFIERS)])
		*colon = '\0';
}

static void drop_sampling_terms(char *terms)
{
	char *kept = terms;

	for (const char *term = terms; *term;) {
		size_t length = strcspn(term, ",");
		const char *next = term + length + !!term[length];

		if (!is_about_sampling(term)) {
			if (kept > terms)
				*kept++ = ',';
			memmove(kept, term, length);
			kept += length;
		}
		term = next;
	}
	*kept = '\0';
}

/* Edits the name: "cpu_core/cpu-cycles,period=9/P" gives "cycles". Raw terms keep their PMU. */
static const char *essence_of(char *name)
{
	static const char *const aliases[][2] = {
		{ "cpu-cycles", "cycles" },	    { "branch-instructions", "branches" },
		{ "faults", "page-faults" },	    { "cs", "context-switches" },
		{ "migrations", "cpu-migrations" },
	};
	char *slash = strchr(name, '/');

	if (slash) {
		char *terms = slash + 1;

		terms[strcspn(terms, "/")] = '\0';
		drop_modifiers(terms);
		drop_sampling_terms(terms);
		if (!*terms)
			*slash = '\0';
		else if (terms[strcspn(terms, "=,")] != '=')
			name = terms;
	}
	drop_modifiers(name);
	for (size_t i = 0; i < HWP_LENGTH(aliases); i++)
		if (hwp_equal_nocase(name, aliases[i][0]))
			return aliases[i][1];
	return name;
}

/* Copies the first event of a source, and returns the rest of it. */
static const char *take_event(const char *source, char name[NAME_SIZE])
{
	const char *end = strstr(source, BETWEEN_EVENTS);
	size_t length = end ? (size_t)(end - source) : strlen(source);

	hwp_copy_string(name, HWP_MIN(length + 1, NAME_SIZE), source);
	return end ? end + strlen(BETWEEN_EVENTS) : "";
}

static bool has_event(const char *source, const char *essence)
{
	char name[NAME_SIZE];

	while (*source) {
		source = take_event(source, name);
		if (hwp_equal_nocase(essence_of(name), essence))
			return true;
	}
	return false;
}

static bool has_all_events(const char *source, const char *wanted)
{
	char name[NAME_SIZE];

	while (*wanted) {
		wanted = take_event(wanted, name);
		if (!has_event(source, essence_of(name)))
			return false;
	}
	return true;
}

static const char *meaning_of(const struct hwpmu_profile_summary *summary)
{
	if (summary->flags & HWPMU_SUMMARY_WALL)
		return " (elapsed time)";
	return strcmp(summary->unit, "nanoseconds") == 0 ? " (CPU time)" : "";
}

int hwp_check_same_source(const struct hwpmu_profile_summary *before,
			  const struct hwpmu_profile_summary *after, struct hwpmu_error *err)
{
	const char *meaning = meaning_of(before);

	if (strcmp(meaning, meaning_of(after)) == 0 &&
	    (*meaning || (has_all_events(before->source, after->source) &&
			  has_all_events(after->source, before->source))))
		return 0;
	hwp_error_set(err, -EINVAL, HWPMU_REASON_BAD_INPUT,
		      "the profiles measure different things: %s%s before, and %s%s after",
		      before->source, meaning, after->source, meaning_of(after));
	if ((before->flags ^ after->flags) & HWPMU_SUMMARY_WALL)
		hwp_remedy(err, "Profile elapsed time in both, or in neither.");
	else
		hwp_remedy(err, "Sample the same event in both. If a recording has several, "
				"choose one with " HWP_TERM_EVENT ".");
	return -EINVAL;
}
