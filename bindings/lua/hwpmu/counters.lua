-- Counters of events, of IOMMUs and of POWER's 24x7 facility, which are all used alike.
local convert = require "hwpmu.convert"
local handle = require "hwpmu.handle"
local flags = require "hwpmu.names"
local native = require "hwpmu.native"
local options = require "hwpmu.options"
local reading = require "hwpmu.reading"
local target = require "hwpmu.target"

local counters = { calls = {} }

local Counters, properties = handle.class("Counters", function(self, name)
  local value = handle.raise(self:totals())[name]
  if not value then
    options.misuse("no counter '%s'; there are: %s", tostring(name), table.concat(self.names, ", "))
  end
  return value
end)
counters.Counters = Counters

function properties:names()
  return convert.all(native.hwpmu_counters_name, self:_raw())
end

function properties:refusals()
  local refusals = {}
  for i, name in ipairs(self.names) do
    local _, err = self:_do(native.hwpmu_counters_check, i - 1)
    refusals[name] = refusals[name] or err
  end
  return refusals
end

function Counters:start()
  return self:_do(native.hwpmu_counters_start)
end

function Counters:stop()
  return self:_do(native.hwpmu_counters_stop)
end

Counters.measure = handle.measure

function Counters:totals()
  local names = self.names
  local array = options.allocated(native.hwpmu_value_array(#names))
  return self:_get(function()
    local totals = {}
    for i, name in ipairs(names) do
      totals[name] = totals[name] or reading.value(native.hwpmu_value_at(array.items, i - 1))
    end
    return totals
  end, native.hwpmu_counters_read, array.items, #names)
end

function Counters:read()
  return self:_open(reading.Reading, native.hwpmu_counters_reading)
end

local OPTIONS = options.merge(target.OPTIONS, {
  events = options.joined ",",
  name = options.plain,
  rdpmc = options.unless "HWPMU_COUNTERS_NO_RDPMC",
  skip_refused = options.flag "HWPMU_COUNTERS_SKIP_REFUSED",
  usual_metrics = options.flag "HWPMU_COUNTERS_USUAL_METRICS",
})

function counters.calls.counters(context, ...)
  local given = options.of_call("counters", "events", ...)
  local opts = options.fill("counters", native.hwpmu_counters_opts(), OPTIONS, given)
  return context:_open(Counters, native.hwpmu_counters_open, opts)
end

local METRIC_FLAGS = flags.set("HWPMU_METRIC_", "available shared topdown")
local metric_fields = convert.fields "name unit description formula"

local function metric(struct)
  local record = METRIC_FLAGS:spread(metric_fields(struct), struct.flags)
  record.events = {}
  for event in (struct.events .. ", "):gmatch "(.-), " do
    record.events[#record.events + 1] = event
  end
  return record
end

function counters.calls.metrics(context)
  return context:_walk(metric, native.hwpmu_metric_iter)
end

return counters
