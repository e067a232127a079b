-- A profile's ranked rows, as a list that prints as a table.
local convert = require "hwpmu.convert"
local handle = require "hwpmu.handle"
local names = require "hwpmu.names"
local native = require "hwpmu.native"
local options = require "hwpmu.options"

local ranking = {}

local Table = handle.class "Ranking"

local place = convert.fields "symbol module file? line? address?"
local code_fields = convert.fields [[
  samples share total_samples total_share events total_events blocked_events queued_events
  pid? tid? process?]]

local function code_row(struct)
  return code_fields(struct, place(struct.code))
end

local data_fields = convert.fields [[
  object object_module? field? samples share events loads stores unknown_level tlb_samples
  latency_samples]]
local level_fields = convert.fields "l1 l2 l3 ram other_level"
local latency_fields = convert.fields "latency_total latency_p50 latency_p90 latency_p99"

local function data_row(struct)
  local row = data_fields(struct, { code = place(struct.code) })
  if struct.l1 + struct.l2 + struct.l3 + struct.ram + struct.other_level > 0 then
    level_fields(struct, row)
  end
  row.tlb_misses = struct.tlb_samples > 0 and struct.tlb_misses or nil
  return latency_fields(struct, row)
end

local branch_fields =
  convert.fields "count share mispredictions misprediction_rate cycles mean_cycles"

local function branch_row(struct)
  return branch_fields(struct, { source = place(struct.from), target = place(struct.to) })
end

local instruction_fields = convert.fields [[
  function_name=c_function function_address?
  samples share events accesses l1_misses l1_miss_rate l2_misses l3_misses
  op_cache_misses l1_tlb_misses tlb_misses latency_total mean_latency branches mispredictions
  misprediction_rate assembly? source? function_share]]

local function instruction_row(struct)
  local row = { code = place(struct.code), is_folded = struct.is_folded ~= 0 }
  return instruction_fields(struct, row)
end

local SHARING = names.set("HWPMU_SHARING_", "false true mixed")
local touch_fields = convert.fields [[
  object samples loads stores modified_loads latency_total latency_mean]]
local offset_fields = convert.fields "offset name field?"
local cache_line_fields = convert.fields "address pid? share remote_loads false_loads true_loads"

-- What a cache line and each of its offsets have in common.
local function touches(struct)
  return touch_fields(struct, {
    sharing = SHARING.names[struct.sharing],
    threads = convert.array(native.hwpmu_u32_at, struct.threads, struct.thread_count),
  })
end

local function line_offset(struct)
  local offset = offset_fields(struct, touches(struct))
  offset.code = place(struct.code)
  return offset
end

local function cache_line_row(struct)
  local row = cache_line_fields(struct, touches(struct))
  row.offsets = convert.all(native.hwpmu_line_offset_at, struct, line_offset)
  return row
end

local ROW_TYPES = {
  [native.HWPMU_ROWS_CODE] = { at = native.hwpmu_profile_table_code, make = code_row },
  [native.HWPMU_ROWS_DATA] = { at = native.hwpmu_profile_table_data, make = data_row },
  [native.HWPMU_ROWS_BRANCH] = { at = native.hwpmu_profile_table_branch, make = branch_row },
  [native.HWPMU_ROWS_INSTRUCTION] = {
    at = native.hwpmu_profile_table_instruction,
    make = instruction_row,
  },
  [native.HWPMU_ROWS_CACHE_LINE] = {
    at = native.hwpmu_profile_table_cache_line,
    make = cache_line_row,
  },
}

local OPTIONS = {
  limit = options.mapped(function(limit)
    return limit ~= 0 and limit or error("at least 1 expected; leave it out for all rows", 0)
  end),
  by = options.choice(names.all "HWPMU_BY_", "order"),
  region = options.plain,
}

-- `kind` is a hwpmu_table_info, and `call` its method's name.
function ranking.call_of(kind)
  return kind.kind == native.HWPMU_TABLE_FUNCTIONS and "top" or (kind.name:gsub("-", "_"))
end

function ranking.opts(call, kind, ...)
  local given = options.of_call(call, "limit", ...)
  local opts = options.fill(call, native.hwpmu_profile_table_opts(), OPTIONS, given)
  opts.kind = kind.kind
  return opts
end

local function list_of(profile, row_type, open, opts)
  local rows = ROW_TYPES[row_type]
  local ranked, err = profile:_open(Table, open, opts)
  if not ranked then
    return nil, err
  end
  local list = convert.all(rows.at, ranked:_raw(), rows.make)
  local text, text_err = ranked:_get(nil, native.hwpmu_profile_table_text)
  local caveat = native.hwpmu_profile_table_caveat(ranked:_raw())
  ranked:close()
  local summary, summary_err = profile:summary()
  if not (text and summary) then
    return nil, text_err or summary_err
  end
  return setmetatable(list, {
    __name = "hwpmu.Ranking",
    __index = { summary = summary, caveat = caveat },
    __tostring = function()
      return (text:gsub("\n$", ""))
    end,
  })
end

function ranking.rank(profile, call, kind, ...)
  local opts = ranking.opts(call, kind, ...)
  return list_of(profile, kind.row_type, native.hwpmu_profile_table_open, opts)
end

local ANNOTATE_OPTIONS = {
  name = options.renamed "c_function",
  region = options.plain,
  source_path = options.joined ":",
  whole = options.flag "HWPMU_ANNOTATE_WHOLE",
  intel_syntax = options.flag "HWPMU_ANNOTATE_INTEL_SYNTAX",
}

function ranking.annotate(profile, ...)
  local given = options.of_call("annotate", "name", ...)
  local opts = options.fill("annotate", native.hwpmu_annotate_opts(), ANNOTATE_OPTIONS, given)
  return list_of(profile, native.HWPMU_ROWS_INSTRUCTION, native.hwpmu_profile_annotate, opts)
end

return ranking
