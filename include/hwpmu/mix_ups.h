/**
 * @file
 * Lets #HWPMU_OPTS warn of a constant in the wrong field. Programs use nothing here.
 *
 * Many masks share bits, and fields of the enums' types would make correct programs warn. So the
 * compiler compares how each argument's text starts, which leaves no code behind.
 */
#ifndef HWPMU_MIX_UPS_H
#define HWPMU_MIX_UPS_H

#include <stddef.h>

/** @cond */
#if (defined(__clang__) && __clang_major__ >= 14 && !defined(__clang_analyzer__)) || \
	(defined(__GNUC__) && __GNUC__ >= 12)

/* The structs that are checked. A rule is true if the argument `a` is wrong. */
#define HWPMU_ROW_hwpmu_sampler_opts , HWPMU_LIVE_RULE_
#define HWPMU_ROW_hwpmu_memory_opts , HWPMU_LIVE_RULE_
#define HWPMU_ROW_hwpmu_ibs_opts , HWPMU_IBS_RULE_
#define HWPMU_ROW_hwpmu_lbr_opts , HWPMU_LBR_RULE_
#define HWPMU_ROW_hwpmu_replay_opts , HWPMU_REPLAY_RULE_
#define HWPMU_ROW_hwpmu_profile_opts , HWPMU_PROFILE_RULE_
#define HWPMU_ROW_hwpmu_counters_opts , HWPMU_COUNTERS_RULE_
#define HWPMU_ROW_hwpmu_cqm_opts , HWPMU_CQM_RULE_
#define HWPMU_ROW_hwpmu_cqm_monitor_opts , HWPMU_MONITOR_RULE_

#define HWPMU_LIVE_RULE_(a) (HWPMU_FLAGS_(a, "LIVE_") || HWPMU_NOT_(a, "fields", "FIELD_"))
#define HWPMU_IBS_RULE_(a)                                                                \
	(HWPMU_LIVE_RULE_(a) || HWPMU_NOT_(a, "options", "IBS_") ||                       \
	 HWPMU_SETS_(a, "options", "IBS_OP") || HWPMU_SETS_(a, "options", "IBS_FETCH") || \
	 (HWPMU_NOT_(a, "units", "IBS_OP") && !HWPMU_SETS_(a, "units", "IBS_FETCH")))
#define HWPMU_LBR_RULE_(a)                                                  \
	(HWPMU_LIVE_RULE_(a) || HWPMU_NOT_(a, "options", "LBR_NO_TYPES") || \
	 HWPMU_NOT_(a, "kinds", "LBR_") || HWPMU_SETS_(a, "kinds", "LBR_NO_TYPES"))
#define HWPMU_REPLAY_RULE_(a) \
	(HWPMU_NOT_(a, "flags", "REPLAY_") || HWPMU_NOT_(a, "order", "ORDER_"))
#define HWPMU_PROFILE_RULE_(a) HWPMU_FLAGS_(a, "PROFILE_")
#define HWPMU_COUNTERS_RULE_(a) HWPMU_FLAGS_(a, "COUNTERS_")
#define HWPMU_CQM_RULE_(a) HWPMU_FLAGS_(a, "CQM_TAKE")
#define HWPMU_MONITOR_RULE_(a) HWPMU_SETS_(a, "flags", "CQM_TAKE")
#define HWPMU_NO_RULE_(a) 0

#define HWPMU_FLAGS_(a, own) \
	(HWPMU_NOT_(a, "flags", own) || HWPMU_NOT_(a, "target.flags", "TARGET_"))
#define HWPMU_NOT_(a, field, name) (HWPMU_SETS_(a, field, "") && !HWPMU_SETS_(a, field, name))
#define HWPMU_SETS_(arg, field, name)                      \
	(HWPMU_STARTS_(arg, "." field " = HWPMU_" name) || \
	 HWPMU_STARTS_(arg, "." field "=HWPMU_" name))
#define HWPMU_STARTS_(a, start) (__builtin_strncmp(a, start, sizeof(start) - 1) == 0)

/* Commas split `.target = { ... }` too, so the check ends at a brace. A `?` may translate bits. */
#define HWPMU_ONE_(rule, a, rest) \
	(!__builtin_strchr(a, '{') && ((rule(a) && !__builtin_strchr(a, '?')) || rest))
#define HWPMU_FOUR_(rule, a, b, c, d, rest) \
	HWPMU_ONE_(rule, a, HWPMU_ONE_(rule, b, HWPMU_ONE_(rule, c, HWPMU_ONE_(rule, d, rest))))
#define HWPMU_EIGHT_(rule, a, b, c, d, e, f, g, h, ...) \
	HWPMU_FOUR_(rule, #a, #b, #c, #d, HWPMU_FOUR_(rule, #e, #f, #g, #h, 0))

/* A row starts with a comma, which makes its rule the second item. */
#define HWPMU_SECOND_(a, b, ...) b
#define HWPMU_IS_MIXED_UP_(row, ...) \
	HWPMU_EIGHT_(HWPMU_SECOND_(row, HWPMU_NO_RULE_, ), __VA_ARGS__, , , , , , , , )
#define HWPMU_SIZE_(type, ...) \
	HWPMU_WARN_IF_(HWPMU_IS_MIXED_UP_(HWPMU_ROW_##type, __VA_ARGS__), sizeof(struct type))

#define HWPMU_MIXED_UP_                                                                            \
	"a constant is in the wrong field. HWPMU_IBS_OP and HWPMU_IBS_FETCH go in .units, other "  \
	"HWPMU_IBS_* and HWPMU_LBR_NO_TYPES in .options, other HWPMU_LBR_* in .kinds, "            \
	"HWPMU_FIELD_* in .fields, HWPMU_TARGET_* in .target.flags, and HWPMU_ORDER_* in .order. " \
	"The .flags of each struct has constants of its own"

#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wgcc-compat"
char hwpmu_mixed_up_(int wrong) __attribute__((diagnose_if(wrong, HWPMU_MIXED_UP_, "warning")));
#pragma clang diagnostic pop
#define HWPMU_WARN_IF_(wrong, size) (sizeof(hwpmu_mixed_up_(wrong)) ? size : 0)
#else
/* GCC warns only of a call that it emits. This one returns its argument. */
size_t hwpmu_mixed_up_(size_t size) __asm__("labs") __attribute__((warning(HWPMU_MIXED_UP_)));
#define HWPMU_WARN_IF_(wrong, size) (wrong ? hwpmu_mixed_up_(size) : size)
#endif

#else
#define HWPMU_SIZE_(type, ...) sizeof(struct type)
#endif
/** @endcond */

#endif
