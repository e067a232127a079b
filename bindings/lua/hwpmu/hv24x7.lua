-- POWER's 24x7 counters, and the catalog that names them.
local convert = require "hwpmu.convert"
local counters = require "hwpmu.counters"
local handle = require "hwpmu.handle"
local names = require "hwpmu.names"
local native = require "hwpmu.native"
local options = require "hwpmu.options"

-- See hwpmu/luajit.lua.
if jit then
  jit.off(true, true)
end

local calls = {}

local Catalog, properties = handle.class("Catalog", function(self, name)
  return type(name) == "string" and self:find(name) or nil
end)

local function index_or_nil(index)
  return index ~= native.HWPMU_24X7_NONE and index or nil
end

local event_fields =
  convert.fields "name domain offset description long_description index duplicate flags"

local function event(struct)
  local skipped = struct.skipped
  return event_fields(struct, {
    domain_name = native.hwpmu_24x7_domain_name(struct.domain),
    group = index_or_nil(struct.group),
    skipped = skipped ~= native.HWPMU_24X7_USABLE and native.hwpmu_24x7_skip_name(skipped) or nil,
  })
end

local header_fields = convert.fields [[
  version timestamp pages event_count usable_count group_count schema_count formula_count]]

function properties:header()
  local struct = native.hwpmu_24x7_catalog_header(self:_raw())
  return header_fields(struct, { simulated = struct.simulated ~= 0 })
end

local EVENT_OPTIONS = {
  skipped = options.flag "HWPMU_24X7_ITER_SKIPPED",
  expand = options.flag "HWPMU_24X7_ITER_EXPAND",
}

function Catalog:events(given)
  local flags = options.fill("events", { flags = 0 }, EVENT_OPTIONS, given).flags
  return self:_walk(event, native.hwpmu_24x7_catalog_iter, flags)
end

-- It is its own iterator, as in: for event in hwpmu.catalog_24x7(path) do
function Catalog._metatable.__call(self, _, previous)
  local index = previous and previous.index + 1 or 0
  while true do
    local found = self:event_at(index)
    if not found then
      return handle.raise(self:_check_events()) and nil
    elseif not found.skipped then
      return found
    end
    index = index + 1
  end
end

-- Whether the events ended at damage.
function Catalog:_check_events()
  return self:_do(native.hwpmu_24x7_catalog_iter, 0, function() end)
end

function Catalog:event_at(index)
  local struct = native.hwpmu_24x7_catalog_event(self:_raw(), index)
  return struct and event(struct)
end

function Catalog:find(name)
  return self:_get(event, native.hwpmu_24x7_catalog_find, options.expect(name, "string"))
end

function Catalog:expand(name)
  return self:_walk(event, native.hwpmu_24x7_catalog_expand, options.expect(name, "string"))
end

local match_fields = convert.fields "name description unit expression"

function Catalog:search(words)
  return self:_walk(function(struct)
    local domain = struct.domain ~= 0 and native.hwpmu_24x7_domain_name(struct.domain) or nil
    return match_fields(struct, { domain = domain })
  end, native.hwpmu_24x7_catalog_search, options.expect(words or "", "string"))
end

local group_fields = convert.fields "name domain description record_offset record_length flags"

function Catalog:groups()
  return convert.all(native.hwpmu_24x7_catalog_group, self:_raw(), function(struct)
    return group_fields(struct, {
      schema = index_or_nil(struct.schema),
      events = convert.array(native.hwpmu_u32_at, struct.events, struct.event_count),
    })
  end)
end

local schema_fields = convert.fields "descriptor version"
local field_fields = convert.fields "kind offset length flags"

function Catalog:schemas()
  local schemas = convert.all(native.hwpmu_24x7_catalog_schema, self:_raw(), schema_fields)
  for i, schema in ipairs(schemas) do
    local function field_at(raw, index)
      return native.hwpmu_24x7_catalog_field(raw, i - 1, index)
    end
    schema.fields = convert.all(field_at, self:_raw(), field_fields)
  end
  return schemas
end

local formula_fields = convert.fields "name expression unit description flags"

function Catalog:formulas()
  return convert.all(native.hwpmu_24x7_catalog_formula, self:_raw(), formula_fields)
end

function Catalog:evaluate(formula, inputs)
  local input_names, values = {}, {}
  for name, value in pairs(options.table("evaluate", inputs)) do
    table.insert(input_names, options.expect(name, "string"))
    table.insert(values, options.expect(tonumber(value) or value, "number"))
  end
  local name_array = options.array(native.hwpmu_text_array, input_names, native.hwpmu_text_put)
  local value_array = options.array(native.hwpmu_double_array, values, native.hwpmu_double_put)
  options.keep(name_array, input_names)
  return self:_get(nil, native.hwpmu_24x7_catalog_evaluate, options.expect(formula, "string"),
    name_array.items, value_array.items, #values)
end

function Catalog:check()
  return self:_do(native.hwpmu_24x7_catalog_check)
end

local CATALOG_OPTIONS = {
  path = options.plain,
  data = function(struct, data)
    struct.data, struct.data_size = options.expect(data, "string"), #data
  end,
}

function calls.catalog_24x7(context, ...)
  local given = options.of_call("catalog_24x7", "path", ...)
  local opts =
    options.fill("catalog_24x7", native.hwpmu_24x7_catalog_opts(), CATALOG_OPTIONS, given)
  return context:_open(Catalog, native.hwpmu_24x7_catalog_open, opts)
end

local DOMAINS = names.set("HWPMU_24X7_",
  "chip core vcpu_home_core vcpu_home_chip vcpu_home_node vcpu_remote_node")

local COUNTER_OPTIONS = {
  events = options.joined ",",
  indexes = options.joined ",",
  constants = options.settings,
  name = options.plain,
  domain = options.mapped(function(domain)
    return type(domain) == "number" and domain or DOMAINS:number(domain)
  end),
  partition = options.mapped(function(partition)
    return partition == "this" and native.HWPMU_24X7_THIS_PARTITION or partition
  end),
}

function calls.counters_24x7(context, ...)
  local given = options.of_call("counters_24x7", "events", ...)
  local opts = options.fill("counters_24x7", native.hwpmu_24x7_opts(), COUNTER_OPTIONS, given)
  return context:_open(counters.Counters, native.hwpmu_24x7_counters_open, opts)
end

return { calls = calls }
