/* Finding events by words in their names and descriptions. */
#include <fnmatch.h>
#include <string.h>

#include "core/parse.h"
#include "event/list.h"

#define MAX_WORDS 16
#define WORD_SIZE 256

struct search {
	char patterns[MAX_WORDS][WORD_SIZE];
	size_t count;
	hwpmu_named_event_fn fn;
	void *user;
	int given;
};

/* A word may stand anywhere, and vendors write "_" where the kernel writes "-". */
static int add_word(struct search *search, const char *word, size_t length, struct hwpmu_error *err)
{
	char *at;

	if (search->count == MAX_WORDS)
		return hwp_fail_limit(err, "a search has at most %d words", MAX_WORDS);
	at = search->patterns[search->count++];
	*at++ = '*';
	for (size_t i = 0; i < length; i++) {
		bool is_joiner = (word[i] == '-' || word[i] == '_') && !memchr(word, '[', length);

		if (at - search->patterns[search->count - 1] > WORD_SIZE - 6)
			return hwp_fail_limit(err, "the word '%.40s...' is too long", word);
		if (is_joiner)
			at = stpcpy(at, "[-_]");
		else
			*at++ = word[i];
	}
	memcpy(at, "*", 2);
	return 0;
}

static int read_words(struct search *search, const char *text, struct hwpmu_error *err)
{
	int rc = 0;

	while (rc == 0 && *(text = hwp_skip_space(text))) {
		size_t length = 0;

		while (text[length] && hwp_skip_space(text + length) == text + length)
			length++;
		rc = add_word(search, text, length, err);
		text += length;
	}
	return rc;
}

static bool has_word(const struct hwpmu_named_event *event, const char *pattern)
{
	const char *texts[] = { event->name, event->pmu, hwp_pmu_feature(event->pmu),
				event->description };

	for (size_t i = 0; i < HWP_LENGTH(texts); i++)
		if (fnmatch(pattern, texts[i], FNM_CASEFOLD | FNM_NOESCAPE) == 0)
			return true;
	return false;
}

static int give_if_matching(const struct hwpmu_named_event *event, void *user)
{
	struct search *search = user;

	for (size_t i = 0; i < search->count; i++)
		if (!has_word(event, search->patterns[i]))
			return 0;
	search->given++;
	return search->fn(event, search->user);
}

int hwpmu_event_search(struct hwpmu_context *ctx, const char *words, hwpmu_named_event_fn fn,
		       void *user, struct hwpmu_error *err)
{
	struct search search = { .fn = fn, .user = user };
	int rc;

	if (!fn)
		return hwp_fail_input(err, "the callback is NULL");
	rc = read_words(&search, words ? words : "", err);
	if (rc == 0)
		rc = hwp_event_each_of_any_kind(ctx, give_if_matching, &search, err);
	return rc < 0 ? rc : search.given;
}
