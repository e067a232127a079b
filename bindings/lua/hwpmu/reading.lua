-- Values that say how far to trust them, and readings: the rows of one source at one time.
local convert = require "hwpmu.convert"
local handle = require "hwpmu.handle"
local names = require "hwpmu.names"
local native = require "hwpmu.native"
local options = require "hwpmu.options"
local target = require "hwpmu.target"

-- See hwpmu/luajit.lua.
if jit then
  jit.off(true, true)
end

local reading = {}

local VALUE_FLAGS = names.set("HWPMU_VALUE_", "simulated user_only gap lower_bound")
local ROW_FLAGS = names.set("HWPMU_ROW_", "part gauge")

local STATUSES = names.all "HWPMU_STATUS_"
local SCOPES = names.all "HWPMU_SCOPE_"

local Value = { __name = "hwpmu.Value" }

local function status_text(value)
  local array = options.allocated(native.hwpmu_value_array(1))
  local struct = array.items
  struct.status = STATUSES:number(value.status)
  struct.scope = SCOPES.numbers[value.scope] or 0
  struct.coverage = value.coverage or 0 / 0
  struct.age_ns = value.age_ns
  for name, bit in pairs(VALUE_FLAGS.numbers) do
    struct.flags = struct.flags + (value[name] and bit or 0)
  end
  local result, output = native.hwpmu_status_text(struct)
  handle.raise(result, output)
  return output
end

function Value:__tostring()
  local words = status_text(self) .. (self.cause and ": " .. self.cause or "")
  if not self.value then
    return words
  end
  local is_integer = type(self.value) == "cdata" or math.type and math.type(self.value) == "integer"
  local number = (is_integer and "%u" or "%.16g"):format(self.value)
  local unit = self.unit == "" and "" or " " .. self.unit
  return ("%s%s (%s)"):format(number, unit, words)
end

-- The exact count where the value is one, since a double would round a large count.
local function amount(struct)
  if struct.status == native.HWPMU_STATUS_NOT_MEASURED then
    return nil
  end
  local number, count = struct.value, struct.count
  local rounded = tonumber(count) + 0.0
  return (rounded < 0 and rounded + 2 ^ 64 or rounded) == number and count or number
end

function reading.value(struct)
  local coverage = struct.coverage
  local value = {
    value = amount(struct),
    status = native.hwpmu_status_name(struct.status),
    scope = target.scope_name(struct.scope),
    unit = struct.unit or "",
    coverage = coverage == coverage and coverage or nil,
    age_ns = struct.age_ns,
    cause = native.hwpmu_value_cause(struct.flags),
  }
  return setmetatable(VALUE_FLAGS:spread(value, struct.flags), Value)
end

local function row(struct)
  local labels = {}
  for i = 0, struct.label_count - 1 do
    local label = native.hwpmu_label_at(struct.labels, i)
    labels[label.name] = label.value
  end
  return ROW_FLAGS:spread({
    name = struct.name,
    labels = labels,
    value = reading.value(struct.value),
    rate = reading.value(struct.rate),
  }, struct.flags)
end

local Reading, properties = handle.class("Reading", function(self, name)
  local struct = type(name) == "string" and native.hwpmu_reading_find(self:_raw(), name)
  return struct and row(struct) or nil
end)
reading.Reading = Reading

function properties:time()
  return native.hwpmu_reading_time(self:_raw())
end

function properties:rows()
  self.rows = convert.all(native.hwpmu_reading_row, self:_raw(), row)
  return self.rows
end

local function text(readings, format)
  local array = options.array(native.hwpmu_reading_array, readings, function(items, index, item)
    native.hwpmu_reading_put(items, index, handle.of("Reading", item))
  end)
  options.keep(array, readings)
  local result, output = native.hwpmu_reading_text(array.items, #readings, format)
  if not result then
    return nil, output
  end
  return output
end

function Reading:_text()
  return (handle.raise(text({ self }, native.HWPMU_READING_TABLE)):gsub("\n$", ""))
end

function Reading:rates()
  return text({ self }, native.HWPMU_READING_RATES)
end

function reading.prometheus(...)
  return text({ ... }, native.HWPMU_READING_PROMETHEUS)
end

function reading.topdown(...)
  local line, err = text({ ... }, native.HWPMU_READING_TOPDOWN)
  if not line then
    return nil, err
  end
  return (line:gsub("\n$", ""))
end

return reading
