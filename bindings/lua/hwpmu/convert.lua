-- From the library's borrowed structs to plain tables, which users may keep.
local native = require "hwpmu.native"
local names = require "hwpmu.names"
local options = require "hwpmu.options"

local unpack = table.unpack or unpack

local convert = {}

-- Makes a function that copies these fields to a new table, or to the one given. Each word is
-- "name" or "name=c_name". A NaN is left out; with "?" after the word, a zero or an empty text too.
function convert.fields(words)
  local fields = {}
  for i, word in ipairs(names.split(words)) do
    local name, source, mark = word:match "^([%w_]+)=?([%w_]*)(%??)$"
    fields[i] = { name = name, source = source == "" and name or source, optional = mark == "?" }
  end
  return function(struct, record)
    record = record or {}
    for _, field in ipairs(fields) do
      local value = struct[field.source]
      if value == value and not (field.optional and (value == 0 or value == "")) then
        record[field.name] = value
      end
    end
    return record
  end
end

local function same(item)
  return item
end

-- The list of make(at(owner, 0)), make(at(owner, 1)), ..., up to the first nil.
function convert.all(at, owner, make)
  local list = {}
  local item = at(owner, 0)
  while item do
    list[#list + 1] = (make or same)(item)
    item = at(owner, #list)
  end
  return list
end

-- The same for one of the library's static lists, which have no owner.
function convert.static(at)
  return convert.all(function(_, index)
    return at(index)
  end)
end

-- The same for a C array of known length.
function convert.array(at, items, count, make)
  local list = {}
  for i = 1, count do
    list[i] = (make or same)(at(items, i - 1))
  end
  return list
end

-- "a=1,b=2" as a table, where `separator` is the comma.
function convert.settings(text, separator)
  local settings = {}
  for name, value in text:gmatch(("([^%s=]+)=([^%s]*)"):format(separator, separator)) do
    settings[name] = value
  end
  return settings
end

-- Makes a function for a C call that fills in a new() struct and returns 1, or else 0 for nothing.
-- The function gives make(struct); nil; or nil and an error.
function convert.decoder(decode, new, make)
  return function(...)
    local struct = options.allocated(new())
    local arguments = { ... }
    arguments[#arguments + 1] = struct
    local found, err = decode(unpack(arguments))
    if found == 1 then
      return make(struct)
    end
    return nil, err
  end
end

function convert.lines(text)
  local lines = {}
  for line in text:gmatch "[^\n]+" do
    lines[#lines + 1] = line
  end
  return lines
end

-- Hexadecimal digits, or nil for no bytes.
function convert.hex(bytes, count)
  if count == 0 then
    return nil
  end
  return (native.bytes(bytes, count):gsub(".", function(byte)
    return ("%02x"):format(byte:byte())
  end))
end

return convert
