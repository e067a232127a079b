-- The options that say what to measure, and those that every live stream has.
local names = require "hwpmu.names"
local native = require "hwpmu.native"
local options = require "hwpmu.options"

-- See hwpmu/luajit.lua.
if jit then
  jit.off(true, true)
end

local target = {}

target.FIELDS = names.set("HWPMU_FIELD_", [[
  ip tid time addr read callchain id cpu period stream_id raw branches user_regs user_stack
  weight data_src identifier transaction intr_regs phys_addr aux cgroup data_page_size
  code_page_size weight_struct]])

local SCOPES = names.set("HWPMU_SCOPE_", "thread process cgroup cpus machine")

local function set_scope(struct, scope)
  if struct.scope ~= native.HWPMU_SCOPE_DEFAULT and struct.scope ~= scope then
    error("pid, tid and scope name different targets", 0)
  end
  struct.scope = scope
end

local function task(scope)
  return function(struct, id)
    set_scope(struct, scope)
    struct.id = options.non_negative(id)
  end
end

local set_pid, set_pids = task(native.HWPMU_SCOPE_PROCESS), options.joined(",", "pids")

local TARGET = {
  pid = function(struct, id, ...)
    return (type(id) == "table" and set_pids or set_pid)(struct, id, ...)
  end,
  tid = task(native.HWPMU_SCOPE_THREAD),
  cgroup = options.plain,
  cpus = options.joined ",",
  scope = function(struct, name)
    set_scope(struct, SCOPES:number(name))
  end,
  children = options.flag "HWPMU_TARGET_CHILDREN",
  on_exec = options.flag "HWPMU_TARGET_ON_EXEC",
}

function target.scope_name(scope)
  return scope ~= native.HWPMU_SCOPE_DEFAULT and native.hwpmu_scope_name(scope) or nil
end

target.OPTIONS = {}
for option, set in pairs(TARGET) do
  target.OPTIONS[option] = function(struct, ...)
    set(struct.target, ...)
  end
end

local ORDERS = names.set("HWPMU_ORDER_", "arrival time")
target.ORDERS = ORDERS

target.LIVE_OPTIONS = options.merge(target.OPTIONS, {
  period = options.count,
  frequency = options.count,
  fields = options.mask(target.FIELDS),
  ring_bytes = options.plain,
  max_descriptors = options.plain,
  stack_bytes = options.plain,
  max_callchain = options.plain,
  regs_mask = options.plain,
  start = options.unless "HWPMU_LIVE_STOPPED",
  user_only = options.flag "HWPMU_LIVE_USER_ONLY",
  kernel_only = options.flag "HWPMU_LIVE_KERNEL_ONLY",
  stacks = options.flag "HWPMU_LIVE_STACKS",
  records = options.unless "HWPMU_LIVE_NO_RECORDS",
  data_maps = options.flag "HWPMU_LIVE_DATA_MAPS",
  per_thread = options.flag "HWPMU_LIVE_PER_THREAD",
  order = function(struct, name)
    if ORDERS:number(name) == native.HWPMU_ORDER_TIME then
      options.set_bit(struct, "flags", native.HWPMU_LIVE_TIME_ORDER)
    end
  end,
})

return target
