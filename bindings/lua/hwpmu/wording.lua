-- Lua's words for the calls and options that the library's errors mention.
-- A term that has no entry keeps the library's words.
local native = require "hwpmu.native"

return {
  [native.HWPMU_TERM_EVENT_LIST] = "hwpmu.events()",
  [native.HWPMU_TERM_METRIC_LIST] = "hwpmu.metrics()",
  [native.HWPMU_TERM_OPEN_SAMPLER] = "hwpmu.open_sampler()",
  [native.HWPMU_TERM_OPEN_LBR] = "hwpmu.open_lbr()",
  [native.HWPMU_TERM_OPEN_MEMORY] = "hwpmu.open_memory()",
  [native.HWPMU_TERM_DEBUG_LOG] = 'a log at the level "debug"',
  [native.HWPMU_TERM_USER_ONLY] = "user_only = true",
  [native.HWPMU_TERM_STACKS] = "stacks = true",
  [native.HWPMU_TERM_FIELD_ADDR] = 'the field "addr"',
  [native.HWPMU_TERM_FIELD_CALLCHAIN] = 'the field "callchain"',
  [native.HWPMU_TERM_FIELD_USER_REGS] = 'the field "user_regs"',
  [native.HWPMU_TERM_FIELD_USER_STACK] = 'the field "user_stack"',
  [native.HWPMU_TERM_IBS_OP] = '"op"',
  [native.HWPMU_TERM_IBS_FETCH] = '"fetch"',
  [native.HWPMU_TERM_LBR_CALLS] = 'the kind "calls"',
  [native.HWPMU_TERM_CQM_ROTATE] = "rotate = true",
  [native.HWPMU_TERM_CQM_TAKE] = "take = true",
}
