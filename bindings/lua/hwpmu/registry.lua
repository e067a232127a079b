-- Registries that give names to generated code and to data.
local convert = require "hwpmu.convert"
local handle = require "hwpmu.handle"
local luajit = require "hwpmu.luajit"
local native = require "hwpmu.native"
local options = require "hwpmu.options"

-- See hwpmu/luajit.lua.
if jit then
  jit.off(true, true)
end

local calls = {}

local RANGE_OPTIONS = {
  name = options.plain,
  address = options.plain,
  length = options.count,
  time = options.plain,
}

local function range(call, struct, description, name, address, length, given)
  if name == nil or address == nil or length == nil then
    options.misuse("%s takes a name, an address and a length", call)
  end
  given = options.merge(options.table(call, given), {
    name = name,
    address = address,
    length = length,
  })
  return options.fill(call, struct, description, given)
end

-- A method that copies a match and gives it back, so that the registry need not keep its texts.
local function finder(find, release, new, copy)
  return function(self, address, time)
    local raw, match = self:_raw(), options.allocated(new())
    local found, err = find(raw, address, time or 0, match)
    if found ~= 1 then
      return nil, err
    end
    local result = copy(match)
    release(raw, match)
    return result
  end
end

local Jit = handle.class "Jit"

Jit._closing = luajit.unfollow

local LINE_OPTIONS = { options.renamed "offset", options.renamed "line", options.renamed "file" }

local CODE_OPTIONS = options.merge(RANGE_OPTIONS, {
  file = options.plain,
  lines = function(struct, lines, name, keep)
    options.set_structs(struct, name, "hwpmu_jit_line", LINE_OPTIONS, lines, keep)
    struct.line_count = #lines
  end,
})

function Jit:add(...)
  return self:_do(native.hwpmu_jit_add, range("add", native.hwpmu_jit_code(), CODE_OPTIONS, ...))
end

function Jit:move(old_address, new_address, time)
  return self:_do(native.hwpmu_jit_move, old_address, new_address, time or 0)
end

function Jit:retire(address, time)
  return self:_do(native.hwpmu_jit_retire, address, time or 0)
end

function Jit:load(path)
  return self:_call(native.hwpmu_jit_load, options.expect(path, "string"))
end

Jit.find = finder(native.hwpmu_jit_find, native.hwpmu_jit_release_match, native.hwpmu_jit_match,
  convert.fields "name address length file line?")

local JIT_OPTIONS = {
  perf_map = options.flag "HWPMU_JIT_WRITE_PERF_MAP",
  jitdump = options.flag "HWPMU_JIT_WRITE_JITDUMP",
  folder = options.plain,
  pid = options.plain,
  luajit = options.own "boolean",
  trace_numbers = options.own "boolean",
}

function calls.jit(context, given)
  local opts = options.fill("jit", native.hwpmu_jit_opts(), JIT_OPTIONS, given)
  local follows = given and given.luajit
  if follows then
    luajit.check "jit"
  end
  local registry, err = context:_open(Jit, native.hwpmu_jit_open, opts)
  if registry and follows then
    luajit.follow(registry, given.trace_numbers)
  end
  return registry, err
end

local Objects = handle.class "Objects"

local FIELD_OPTIONS = { options.renamed "offset", options.renamed "length", name = options.plain }

local OBJECT_OPTIONS = options.merge(RANGE_OPTIONS, {
  element_size = options.count,
  fields = function(struct, fields, name, keep)
    local list = {}
    for field, place in pairs(options.expect(fields, "table")) do
      list[#list + 1] = options.merge(options.expect(place, "table"), { name = field })
    end
    options.set_structs(struct, name, "hwpmu_object_field", FIELD_OPTIONS, list, keep)
    struct.field_count = #list
  end,
})

function Objects:add_range(...)
  local object = range("add_range", native.hwpmu_object(), OBJECT_OPTIONS, ...)
  return self:_do(native.hwpmu_objects_add, object)
end

-- The address and length of an array or struct of LuaJIT's FFI; nothing for any other value.
local function extent(buffer)
  if type(buffer) == "cdata" then
    local ffi = require "ffi"
    local kind = tostring(ffi.typeof(buffer))
    local is_array = kind:find "%]>$" and not kind:find "%(%*"
    if is_array or kind:find "^ctype<[%w_ ]*struct [%w_]+ ?&?>$" then
      return ffi.cast("const void *", buffer), ffi.sizeof(buffer)
    end
  end
end

-- The same key for a pointer and for a number.
local function key_of(address)
  return tostring(require("ffi").cast("uintptr_t", address))
end

function Objects:add(name, buffer, given)
  local address, length = extent(buffer)
  if not address then
    options.misuse "add takes an array or a struct of LuaJIT's FFI; for an address use add_range"
  end
  local added, err = self:add_range(name, address, length, given)
  if added then
    -- Other data must not come to lie under this name. Only a longer buffer stays beneath it.
    local outer = self._pinned[key_of(address)]
    while outer and outer.length <= length do
      outer = outer.outer
    end
    self._pinned[key_of(address)] = { buffer = buffer, length = length, outer = outer }
  end
  return added, err
end

function Objects:retire(what, time)
  local address = extent(what) or what
  local retired, err = self:_do(native.hwpmu_objects_retire, address, time or 0)
  local key = next(self._pinned) and key_of(address)
  if key and self._pinned[key] then
    self._pinned[key] = self._pinned[key].outer
  end
  return retired, err
end

function Objects:_closing()
  self._pinned = {}
end

local match_fields = convert.fields "name address length element field"

Objects.find = finder(native.hwpmu_objects_find, native.hwpmu_objects_release_match,
  native.hwpmu_object_match, function(struct)
    return match_fields(struct, { field_offset = struct.field and struct.field_offset })
  end)

local OBJECTS_OPTIONS = { pid = options.plain }

function calls.objects(context, given)
  local opts = options.fill("objects", native.hwpmu_objects_opts(), OBJECTS_OPTIONS, given)
  local registry, err = context:_open(Objects, native.hwpmu_objects_open, opts)
  if registry then
    registry._pinned = {}
  end
  return registry, err
end

return { calls = calls }
