-- The C API's numbers as lower-case names, and back.
local native = require "hwpmu.native"

-- See hwpmu/luajit.lua.
if jit then
  jit.off(true, true)
end

local names = {}

function names.split(text)
  local words = {}
  for word in text:gmatch "%S+" do
    words[#words + 1] = word
  end
  return words
end

-- Whether a word of flags has this bit. It is arithmetic, since LuaJIT has no operator for it.
function names.has(bits, bit)
  return bits % (bit + bit) >= bit
end

local Set = {}
Set.__index = Set

local function new_set()
  return setmetatable({ order = {}, numbers = {}, names = {} }, Set)
end

local function add(set, name, number)
  set.order[#set.order + 1] = name
  set.numbers[name], set.names[number] = number, name
end

-- Each word is a name, or "name=SUFFIX" where the constant is not called PREFIX .. NAME.
function names.set(prefix, words)
  local set = new_set()
  for _, word in ipairs(names.split(words)) do
    local name, suffix = word:match "^([^=]+)=?(.*)$"
    local constant = prefix .. (suffix == "" and name:upper() or suffix)
    add(set, name, assert(native[constant], constant))
  end
  return set
end

-- The lowest bits, for as long as this function of the library has a name for them.
function names.of_bits(name_of)
  local set, bit = new_set(), 1
  while name_of(bit) do
    add(set, name_of(bit), bit)
    bit = bit + bit
  end
  return set
end

-- Every constant with this prefix but DEFAULT, from the lowest number to the highest.
function names.all(prefix)
  local words = {}
  for constant in pairs(native) do
    if constant:sub(1, #prefix) == prefix and constant ~= prefix .. "DEFAULT" then
      words[#words + 1] = constant:sub(#prefix + 1)
    end
  end
  table.sort(words, function(a, b)
    return native[prefix .. a] < native[prefix .. b]
  end)
  return names.set(prefix, table.concat(words, " "):lower())
end

-- From a list of the library's structs, each with a `name` and with its number in `field`.
function names.of(structs, field)
  local set = new_set()
  for _, struct in ipairs(structs) do
    add(set, struct.name, struct[field])
  end
  return set
end

-- The number of a name that a user gave, in any case.
function Set:number(name)
  local number = type(name) == "string" and self.numbers[name:lower()]
  if not number then
    error(("'%s' is not one of: %s"):format(tostring(name), table.concat(self.order, ", ")), 0)
  end
  return number
end

-- The bits of a list of names, or of names between commas or spaces.
function Set:mask(list)
  if type(list) == "string" then
    list = names.split((list:gsub(",", " ")))
  elseif type(list) ~= "table" or (list[1] == nil and next(list) ~= nil) then
    error("a list of names expected, such as { '" .. self.order[1] .. "' }", 0)
  end
  local bits = 0
  for _, name in ipairs(list) do
    local bit = self:number(name)
    bits = names.has(bits, bit) and bits or bits + bit
  end
  return bits
end

-- The names of the bits that are set.
function Set:list(bits)
  local list = {}
  for _, name in ipairs(self.order) do
    if names.has(bits, self.numbers[name]) then
      list[#list + 1] = name
    end
  end
  return list
end

-- Adds a boolean to `record` for each bit; with `known`, only for the bits that are set in that.
function Set:spread(record, bits, known)
  for name, bit in pairs(self.numbers) do
    if not known or names.has(known, bit) then
      record[name] = names.has(bits, bit)
    end
  end
  return record
end

return names
