-- From a table of options to a C struct. An unknown name or a wrong value raises an error.
--
-- A description maps each option's name to a function(struct, value, name, keep) that sets it.
local native = require "hwpmu.native"
local names = require "hwpmu.names"

-- See hwpmu/luajit.lua.
if jit then
  jit.off(true, true)
end

local options = {}

-- A struct only borrows its texts, arrays and handles; this keeps them for as long as it lives.
local kept = setmetatable({}, { __mode = "k" })

function options.keep(struct, borrowed)
  kept[struct] = borrowed
  return borrowed
end

function options.allocated(struct)
  return struct or error("not enough memory", 0)
end

function options.merge(...)
  local merged = {}
  for i = 1, select("#", ...) do
    for name, value in pairs((select(i, ...)) or {}) do
      merged[name] = value
    end
  end
  return merged
end

function options.misuse(format, ...)
  error("hwpmu: " .. format:format(...), 0)
end

function options.expect(value, wanted)
  if type(value) ~= wanted then
    error(("%s expected, got %s"):format(wanted, type(value)), 0)
  end
  return value
end

-- `given` as a table: nil is an empty one.
function options.table(call, given)
  if given ~= nil and type(given) ~= "table" then
    options.misuse("%s takes a table of options, not a %s", call, type(given))
  end
  return given or {}
end

-- The options of a call f(A, B, ..., { ... }) or f { A, B, ..., ... }, with the leading arguments
-- under `name`: as they are if there is one, else as a list.
function options.of_call(call, name, ...)
  local leading, given, count = {}, {}, select("#", ...)
  for i = 1, count do
    local argument = select(i, ...)
    if type(argument) == "table" then
      given = options.merge(given, argument)
      for j, item in ipairs(argument) do
        leading[#leading + 1], given[j] = item, nil
      end
    else
      leading[#leading + 1] = argument
    end
  end
  if #leading > 0 then
    if given[name] ~= nil then
      options.misuse("%s got '%s' twice", call, name)
    end
    given[name] = #leading == 1 and leading[1] or leading
  end
  return given
end

local function sorted_keys(map)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = tostring(key)
  end
  table.sort(keys)
  return keys
end

function options.fill(call, struct, description, given)
  local keep = options.keep(options.allocated(struct), {})
  for name, value in pairs(options.table(call, given)) do
    if not description[name] then
      local known = table.concat(sorted_keys(description), ", ")
      options.misuse("%s has no option '%s'; it has %s", call, tostring(name), known)
    end
    keep[#keep + 1] = value
    local ok, problem = pcall(description[name], struct, value, name, keep)
    if not ok then
      options.misuse("option '%s' of %s: %s", name, call, (tostring(problem):gsub("^hwpmu: ", "")))
    end
  end
  return struct
end

-- Sets a field to make(value); `field` is needed only if its name is not the option's.
function options.mapped(make, field)
  return function(struct, value, name, keep)
    value = make(value)
    keep[#keep + 1] = value
    struct[field or name] = value
  end
end

local function same(value)
  return value
end

-- A text, or any 64 bits.
options.plain = options.mapped(same)

function options.renamed(field)
  return options.mapped(same, field)
end

function options.non_negative(value)
  if type(value) == "number" and value < 0 then
    error("at least 0 expected, got " .. value, 0)
  end
  return value
end

options.count = options.mapped(options.non_negative)

-- Lua 5.4 would write the result of 4 / 2 as "2.0".
local function word(value)
  if type(value) ~= "number" then
    return value
  end
  return tostring(value % 1 == 0 and math.floor(value) or value)
end

-- A text, or a list of texts or numbers, as one text with this between its items.
function options.joined(separator, field)
  return options.mapped(function(value)
    if type(value) == "table" then
      if #value == 0 then
        error("the list is empty", 0)
      end
      local words = {}
      for i = 1, #value do
        words[i] = word(value[i])
      end
      return table.concat(words, separator, 1, #value)
    end
    return word(value)
  end, field)
end

-- A text, or a table of numbers by name, as "a=1,b=2".
options.settings = options.mapped(function(value)
  if type(value) ~= "table" then
    return value
  end
  local settings = {}
  for i, name in ipairs(sorted_keys(value)) do
    -- The host's locale may have a decimal comma.
    local number = ("%.17g"):format(options.expect(value[name], "number")):gsub(",", ".")
    settings[i] = name .. "=" .. number
  end
  return table.concat(settings, ",")
end)

-- Seconds as milliseconds, rounded up so that a short time does not become none.
function options.milliseconds(seconds)
  return math.ceil(options.non_negative(options.expect(seconds, "number")) * 1000)
end

function options.seconds(field)
  return options.mapped(options.milliseconds, field)
end

function options.choice(set, field)
  return options.mapped(function(name)
    return set:number(name)
  end, field)
end

function options.mask(set, field)
  return options.mapped(function(list)
    return set:mask(list)
  end, field)
end

function options.set_bit(struct, field, bit)
  if not names.has(struct[field], bit) then
    struct[field] = struct[field] + bit
  end
end

-- A boolean that sets a bit of `field`, "flags" by default, when it equals `when`.
local function boolean(when, bit, field)
  return function(struct, value)
    if options.expect(value, "boolean") == when then
      options.set_bit(struct, field or "flags", bit)
    end
  end
end

function options.bit(bit)
  return boolean(true, bit)
end

function options.flag(constant, field)
  return boolean(true, assert(native[constant], constant), field)
end

function options.unless(constant, field)
  return boolean(false, assert(native[constant], constant), field)
end

-- An option that the caller deals with itself; only its type is checked.
function options.own(wanted)
  return function(_, value)
    options.expect(value, wanted)
  end
end

-- A C array of make(items, index, element) for each element of a list.
function options.array(new, list, put)
  local array = options.allocated(new(#options.expect(list, "table")))
  for i, element in ipairs(list) do
    put(array.items, i - 1, element)
  end
  return array
end

-- Points struct[name] to an array of structs, each filled from one table of the list.
function options.set_structs(struct, name, type_name, description, list, keep)
  local at = native[type_name .. "_at"]
  local array = options.array(native[type_name .. "_array"], list, function(items, index, element)
    keep[#keep + 1] = options.fill(name, at(items, index), description, element)
  end)
  keep[#keep + 1] = array
  struct[name] = array.items
end

return options
