/* The ids by which an error names calls and options. */
#include "core/error.h"
#include "support/test.h"

static struct hwpmu_error err;

static const char *words_of(size_t index)
{
	const struct hwpmu_mention *mention = &err.mentions[index];
	const char *text = mention->text == HWPMU_IN_REMEDY ? err.remedy : err.message;

	return test_format("%.*s", mention->length, text + mention->start);
}

TEST(mentions_follow_their_words_through_a_prefix_and_a_new_remedy)
{
	hwp_error_set(&err, -EINVAL, HWPMU_REASON_BAD_INPUT,
		      "%s needs " HWP_TERM_IBS_OP " or " HWP_TERM_IBS_FETCH, "HWPMU_IBS_OP");
	hwp_remedy(&err, "try " HWP_TERM_OPEN_LBR);
	hwp_error_prefix(&err, "can't open %s", "it");
	hwp_remedy(&err, "or else " HWP_TERM_OPEN_MEMORY ".");
	ck_assert_str_eq(err.message,
			 "can't open it: HWPMU_IBS_OP needs HWPMU_IBS_OP or HWPMU_IBS_FETCH");
	ck_assert_str_eq(err.remedy, "or else hwpmu_open_memory().");
	ck_assert_uint_eq(err.cause_start, strlen("can't open it: "));
	ck_assert_uint_eq(err.mentions[0].term, HWPMU_TERM_IBS_OP);
	ck_assert_uint_eq(err.mentions[0].start, strlen("can't open it: HWPMU_IBS_OP needs "));
	ck_assert_str_eq(words_of(1), "HWPMU_IBS_FETCH");
	ck_assert_uint_eq(err.mentions[2].term, HWPMU_TERM_OPEN_MEMORY);
	ck_assert_str_eq(words_of(2), "hwpmu_open_memory()");
	ck_assert_uint_eq(err.mentions[3].term, HWPMU_TERM_NONE);
}

TEST(a_mention_never_reaches_past_its_text)
{
	for (int padding = 470; padding < 520; padding++) {
		hwp_error_set(&err, -EINVAL, HWPMU_REASON_BAD_INPUT,
			      "%*s" HWP_TERM_OPEN_SAMPLER " and more", padding, "");
		hwp_error_prefix(&err, "first");
		ck_assert_uint_lt(strnlen(err.message, sizeof(err.message)), sizeof(err.message));
		ck_assert_int_eq(err.mentions[0].term != HWPMU_TERM_NONE,
				 padding + strlen("first: hwpmu_open_sampler()") <
					 sizeof(err.message));
		if (err.mentions[0].term)
			ck_assert_str_eq(words_of(0), "hwpmu_open_sampler()");
	}
}
