#include "core/terms.h"

#include <string.h>

#include "core/parse.h"

#define TERM(name) [HWPMU_TERM_##name] = HWP_TERM_##name

static const char terms[][32] = {
	TERM(EVENT_LIST),      TERM(OPEN_SAMPLER),     TERM(OPEN_LBR),
	TERM(OPEN_MEMORY),     TERM(DEBUG_LOG),	       TERM(EVENT),
	TERM(FORMAT),	       TERM(SEARCH_PATH),      TERM(USER_ONLY),
	TERM(STACKS),	       TERM(FIELD_ADDR),       TERM(FIELD_CALLCHAIN),
	TERM(FIELD_USER_REGS), TERM(FIELD_USER_STACK), TERM(IBS_OP),
	TERM(IBS_FETCH),       TERM(LBR_CALLS),	       TERM(CQM_ROTATE),
	TERM(CQM_TAKE),	       TERM(METRIC_LIST),
};

static enum hwpmu_term term_at(const char *text)
{
	for (size_t term = 1; term < HWP_LENGTH(terms); term++)
		if (hwp_starts_with(text, terms[term]))
			return (enum hwpmu_term)term;
	return HWPMU_TERM_NONE;
}

static void drop_byte(char *at)
{
	memmove(at, at + 1, strlen(at));
}

static void drop_mention(struct hwpmu_error *err, size_t index)
{
	struct hwpmu_mention *mentions = err->mentions;
	size_t last = HWP_LENGTH(err->mentions) - 1;

	memmove(&mentions[index], &mentions[index + 1], (last - index) * sizeof(*mentions));
	mentions[last] = (struct hwpmu_mention){ 0 };
}

static void add_mention(struct hwpmu_error *err, struct hwpmu_mention mention)
{
	for (size_t i = 0; i < HWP_LENGTH(err->mentions); i++) {
		if (!err->mentions[i].term) {
			err->mentions[i] = mention;
			return;
		}
	}
}

void hwp_note_mentions(struct hwpmu_error *err, enum hwpmu_error_text which)
{
	char *text = which == HWPMU_IN_REMEDY ? err->remedy : err->message;

	for (size_t i = HWP_LENGTH(err->mentions); i--;)
		if (err->mentions[i].text == which)
			drop_mention(err, i);
	for (char *at = text; (at = strchr(at, *HWP_MARK)); at++) {
		enum hwpmu_term term = term_at(at);
		size_t length;

		if (!term)
			continue;
		length = strlen(terms[term]) - strlen(HWP_MARKED(""));
		drop_byte(at);
		drop_byte(at + length);
		add_mention(err, (struct hwpmu_mention){ (uint16_t)term, (uint16_t)which,
							 (uint16_t)(at - text), (uint16_t)length });
	}
}

void hwp_shift_mentions(struct hwpmu_error *err, size_t by)
{
	for (size_t i = HWP_LENGTH(err->mentions); i--;) {
		struct hwpmu_mention *mention = &err->mentions[i];

		if (mention->text != HWPMU_IN_MESSAGE)
			continue;
		mention->start = (uint16_t)(mention->start + by);
		if (mention->start + mention->length >= sizeof(err->message))
			drop_mention(err, i);
	}
}
