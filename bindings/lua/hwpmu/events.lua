-- What a machine has: its PMUs, their events, and what works here.
local convert = require "hwpmu.convert"
local lbr = require "hwpmu.lbr"
local names = require "hwpmu.names"
local native = require "hwpmu.native"
local options = require "hwpmu.options"

local calls = {}

local FEATURES = names.of_bits(native.hwpmu_feature_name)
local FINDING_FLAGS = names.set("HWPMU_FINDING_", "available simulated user_only")

local function finding(struct)
  local texts = struct.error or struct
  local record = FINDING_FLAGS:spread({
    feature = struct.name,
    message = texts.message,
    remedy = texts.remedy,
  }, struct.flags)
  record.reason = not record.available and native.hwpmu_reason_name(struct.reason) or nil
  return record
end

local Findings = { __name = "hwpmu.Findings" }

function Findings:__tostring()
  local lines = {}
  for _, row in ipairs(self) do
    lines[#lines + 1] =
      ("%-8s %-4s %s"):format(row.feature, row.available and "yes" or "no", row.message)
    lines[#lines + 1] = row.remedy ~= "" and (" "):rep(14) .. row.remedy or nil
  end
  return table.concat(lines, "\n")
end

local DOCTOR_OPTIONS = { features = options.mask(FEATURES) }

function calls.doctor(context, ...)
  local given = options.of_call("doctor", "features", ...)
  local opts = options.fill("doctor", native.hwpmu_doctor_opts(), DOCTOR_OPTIONS, given)
  local findings, err, so_far = context:_walk(finding, native.hwpmu_doctor, opts)
  if not findings then
    return nil, err, so_far
  end
  return setmetatable(findings, Findings)
end

local PMU_FLAGS = names.set("HWPMU_PMU_", "shared simulated")
local pmu_fields = convert.fields "name type cpus? feature?"

local function pmu(struct)
  local record = PMU_FLAGS:spread(pmu_fields(struct), struct.flags)
  record.caps = convert.settings(struct.caps, ",")
  record.fields = convert.settings(struct.fields, " ")
  return record
end

function calls.pmus(context)
  return context:_walk(pmu, native.hwpmu_pmu_iter)
end

local event = convert.fields "name pmu terms unit scale description"

function calls.events(context, ...)
  local given = options.of_call("events", "pmu", ...)
  options.fill("events", {}, { pmu = options.own "string" }, given)
  return context:_walk(event, native.hwpmu_event_iter, given.pmu)
end

function calls.find_events(context, ...)
  local given = options.of_call("find_events", "words", ...)
  options.fill("find_events", {}, { words = options.own "string" }, given)
  return context:_walk(event, native.hwpmu_event_search, given.words)
end

local encoding_fields =
  convert.fields "name pmu type config config1 config2 config3 cpus? leader? unit scale attribute"

local function encoding(struct)
  return PMU_FLAGS:spread(encoding_fields(struct), struct.flags)
end

function calls.encode(context, ...)
  local list = options.of_call("encode", "events", ...)
  local text = options.fill("encode", {}, { events = options.joined "," }, list).events
  return context:_walk(encoding, native.hwpmu_event_encode, text or "")
end

function calls.lbr_stack(context)
  return context:_filled(lbr.layout, native.hwpmu_lbr_layout, native.hwpmu_lbr_stack)
end

return { calls = calls }
