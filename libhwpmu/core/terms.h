/* Calls and options in an error's texts, which each binding has its own words for. */
#ifndef HWP_CORE_TERMS_H
#define HWP_CORE_TERMS_H

#include <hwpmu/base.h>

#define HWP_MARK "\036"
#define HWP_MARKED(words) HWP_MARK words HWP_MARK

/* Each hwpmu_term, as a part of the literal of a message or a remedy. */
#define HWP_TERM_EVENT_LIST HWP_MARKED("hwpmu_event_iter()")
#define HWP_TERM_OPEN_SAMPLER HWP_MARKED("hwpmu_open_sampler()")
#define HWP_TERM_OPEN_LBR HWP_MARKED("hwpmu_open_lbr()")
#define HWP_TERM_OPEN_MEMORY HWP_MARKED("hwpmu_open_memory()")
#define HWP_TERM_DEBUG_LOG HWP_MARKED("a log at HWPMU_LOG_DEBUG")
#define HWP_TERM_EVENT HWP_MARKED("the option `event`")
#define HWP_TERM_FORMAT HWP_MARKED("the option `format`")
#define HWP_TERM_SEARCH_PATH HWP_MARKED("the option `search_path`")
#define HWP_TERM_USER_ONLY HWP_MARKED("HWPMU_PROFILE_USER_ONLY")
#define HWP_TERM_STACKS HWP_MARKED("HWPMU_LIVE_STACKS")
#define HWP_TERM_FIELD_ADDR HWP_MARKED("HWPMU_FIELD_ADDR")
#define HWP_TERM_FIELD_CALLCHAIN HWP_MARKED("HWPMU_FIELD_CALLCHAIN")
#define HWP_TERM_FIELD_USER_REGS HWP_MARKED("HWPMU_FIELD_USER_REGS")
#define HWP_TERM_FIELD_USER_STACK HWP_MARKED("HWPMU_FIELD_USER_STACK")
#define HWP_TERM_IBS_OP HWP_MARKED("HWPMU_IBS_OP")
#define HWP_TERM_IBS_FETCH HWP_MARKED("HWPMU_IBS_FETCH")
#define HWP_TERM_LBR_CALLS HWP_MARKED("HWPMU_LBR_CALLS")
#define HWP_TERM_CQM_ROTATE HWP_MARKED("HWPMU_CQM_ROTATE")
#define HWP_TERM_CQM_TAKE HWP_MARKED("HWPMU_CQM_TAKE")
#define HWP_TERM_METRIC_LIST HWP_MARKED("hwpmu_metric_iter()")

/* Turns the marks in a text that was just set into mentions. */
void hwp_note_mentions(struct hwpmu_error *err, enum hwpmu_error_text which);

/* After `by` bytes were put before the message. */
void hwp_shift_mentions(struct hwpmu_error *err, size_t by);

#endif
