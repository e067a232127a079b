-- Branch records: their options, their flags, and the layout of their registers.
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

local lbr = {}

lbr.OPTIONS = options.merge(target.LIVE_OPTIONS, {
  event = options.plain,
  kinds = options.mask(names.set("HWPMU_LBR_", [[
    any calls returns indirect_calls conditional call_stack indirect_jumps direct_calls]])),
  types = options.unless("HWPMU_LBR_NO_TYPES", "options"),
})

lbr.MODES = names.set("HWPMU_MODE_", "kernel user hypervisor guest_kernel guest_user")

local BRANCH_FLAGS = names.set("HWPMU_BRANCH_", "in_transaction abort")
local SPECULATIONS = names.set("HWPMU_SPECULATION_", "wrong_path none right_path")
local MISPREDICTED = {
  [native.HWPMU_PREDICTION_RIGHT] = false,
  [native.HWPMU_PREDICTION_WRONG] = true,
}

function lbr.branches(items, count)
  local info = options.allocated(native.hwpmu_branch_info())
  return convert.array(native.hwpmu_branch_at, items, count, function(struct)
    handle.raise(native.hwpmu_branch_decode(struct, info))
    local cycles, kind = info.cycles, info.type
    return BRANCH_FLAGS:spread({
      source = struct.from,
      target = struct.to,
      flags = struct.flags,
      mispredicted = MISPREDICTED[info.prediction],
      cycles = cycles ~= 0 and cycles or nil,
      type = kind ~= native.HWPMU_BRANCH_UNKNOWN and native.hwpmu_branch_type_name(kind) or nil,
      speculation = SPECULATIONS.names[info.speculation],
      mode = lbr.MODES.names[info.mode],
    }, info.flags)
  end)
end

local KINDS = names.set("HWPMU_LBR_KIND_", "legacy arch amd_v2 amd_brs")
local SOURCES = names.set("HWPMU_LBR_SOURCE_", "module model")
local LAYOUT_FLAGS = names.set("HWPMU_LBR_", [[
  has_call_stack format_expected simulated repeats_aborts lacks_prediction lacks_type]])
local layout_numbers =
  convert.fields "depth stride tos_msr? from_msr? to_msr? info_msr? select_msr?"

local Layout = {}
local LAYOUT = { __name = "hwpmu.LbrLayout", __index = Layout }

function lbr.layout(struct)
  local layout = LAYOUT_FLAGS:spread(layout_numbers(struct), struct.flags)
  layout.kind, layout.source = KINDS.names[struct.kind], SOURCES.names[struct.source]
  layout.format = names.has(struct.flags, native.HWPMU_LBR_HAS_FORMAT) and struct.format or nil
  return setmetatable(layout, LAYOUT)
end

local LAYOUT_OPTIONS = {
  kind = options.choice(KINDS),
  source = options.choice(SOURCES),
  format = function(struct, format)
    struct.format = format
    options.set_bit(struct, "flags", native.HWPMU_LBR_HAS_FORMAT)
  end,
}
for _, name in ipairs(names.split "depth stride tos_msr from_msr to_msr info_msr select_msr") do
  LAYOUT_OPTIONS[name] = options.plain
end
for name, bit in pairs(LAYOUT_FLAGS.numbers) do
  LAYOUT_OPTIONS[name] = options.bit(bit)
end

local function struct_of(layout)
  return options.fill("LbrLayout", native.hwpmu_lbr_layout(), LAYOUT_OPTIONS, layout)
end

function lbr.new_layout(given)
  return lbr.layout(struct_of(given))
end

local function register_list(field)
  return function(struct, values, _, keep)
    local array = options.array(native.hwpmu_u64_array, values, native.hwpmu_u64_put)
    if #values == 0 or (struct.count ~= 0 and struct.count ~= #values) then
      error("each list of registers needs a value for every entry", 0)
    end
    keep[#keep + 1] = array
    struct[field], struct.count = array.items, #values
  end
end

local REGISTER_OPTIONS = {
  tos = options.plain,
  select = options.plain,
  sources = register_list "from",
  targets = register_list "to",
  infos = register_list "info",
}

function Layout:decode(given)
  local layout = struct_of(self)
  local registers = options.fill("decode", native.hwpmu_lbr_registers(), REGISTER_OPTIONS, given)
  local room = options.allocated(native.hwpmu_branch_array(registers.count))
  local count, err =
    native.hwpmu_lbr_decode_registers(layout, registers, room.items, registers.count)
  if not count then
    return nil, err
  end
  return lbr.branches(room.items, count)
end

return lbr
