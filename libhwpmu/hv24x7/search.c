/* Finding what can be counted, by words of its name or its description. */
#include <string.h>

#include "core/parse.h"
#include "hv24x7/traffic.h"

#define SPACE " \t\r\n"

struct search {
	const char *words;
	hwpmu_24x7_match_fn fn;
	void *user;
	int given;
	bool has_ended;
};

static int lower(char letter)
{
	return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

/* Whatever the host's locale is. */
static bool contains(const char *text, const char *word, size_t length)
{
	for (; *text; text++) {
		size_t same = 0;

		while (same < length && lower(text[same]) == lower(word[same]))
			same++;
		if (same == length)
			return true;
	}
	return false;
}

static bool offer(struct search *search, const struct hwpmu_24x7_match *match, const char *more)
{
	for (const char *word = search->words; *(word += strspn(word, SPACE));) {
		size_t length = strcspn(word, SPACE);

		if (!contains(match->name, word, length) &&
		    !contains(match->description, word, length) && !contains(more, word, length))
			return false;
		word += length;
	}
	search->given++;
	return search->has_ended = search->fn(match, search->user) != 0;
}

static int offer_event(const struct hwpmu_24x7_event *event, void *search)
{
	const struct hwpmu_24x7_match match = { .name = event->name,
						.description = event->description,
						.unit = "",
						.domain = event->domain };

	return !hwp_24x7_is_last_sample(event->name) &&
	       offer(search, &match, event->long_description);
}

static void offer_formula(struct search *search, const struct hwpmu_24x7_formula *formula,
			  const char *more)
{
	const struct hwpmu_24x7_match match = { .name = formula->name,
						.description = formula->description,
						.unit = formula->unit,
						.expression = formula->expression };

	if (!search->has_ended)
		offer(search, &match, more);
}

int hwpmu_24x7_catalog_search(const struct hwpmu_24x7_catalog *catalog, const char *words,
			      hwpmu_24x7_match_fn fn, void *user, struct hwpmu_error *err)
{
	struct search search = { words ? words : "", fn, user };
	const struct hwpmu_24x7_formula *formula;
	int rc = 0;

	if (!catalog || !fn)
		return hwp_fail_input(err, "a search needs a catalog and a callback");
	for (size_t i = 0; (formula = hwp_24x7_traffic_at(catalog, i)); i++)
		offer_formula(&search, formula, "bandwidth traffic");
	for (size_t i = 0; i < catalog->formulas.count; i++)
		offer_formula(&search, &catalog->formulas.items[i], "");
	if (!search.has_ended)
		rc = hwpmu_24x7_catalog_iter(catalog, 0, offer_event, &search, err);
	return rc < 0 ? rc : search.given;
}
