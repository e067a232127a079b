-- Samples and records. A sample is a table of numbers; its other fields are made on first use.
local convert = require "hwpmu.convert"
local ibs = require "hwpmu.ibs"
local lbr = require "hwpmu.lbr"
local names = require "hwpmu.names"
local native = require "hwpmu.native"
local target = require "hwpmu.target"

local sample = {}

local VENDORS = names.set("HWPMU_VENDOR_", "intel amd hygon arm ibm")
local machine_fields = convert.fields "family model stepping arch cpu_id cpu_name kernel"

function sample.machine(struct)
  return machine_fields(struct, { vendor = VENDORS.names[struct.vendor] })
end

local ORIGIN_FLAGS =
  names.set("HWPMU_ORIGIN_", "simulated no_user no_kernel other_endian monotonic no_samples")
local origin_fields = convert.fields [[
  name pmu index type precise config config1 config2 config3 period? frequency? branch_filter
  user_regs_mask intr_regs_mask]]

function sample.origin(struct)
  local origin = ORIGIN_FLAGS:spread(origin_fields(struct), struct.flags)
  origin.fields = target.FIELDS:list(struct.fields)
  return origin
end

local MEMORY_FLAGS = names.set("HWPMU_MEMORY_",
  "is_load=LOAD is_store=STORE is_prefetch=PREFETCH locked modified")
local LOCALITIES = names.set("HWPMU_LOCALITY_", "local remote")
local TLB_OUTCOMES = names.set("HWPMU_TLB_", "hit l1_hit l2_hit miss")
local memory_numbers = convert.fields "address? physical_address? latency? width?"

local function level_name(level)
  return level ~= native.HWPMU_LEVEL_UNKNOWN and native.hwpmu_memory_level_name(level) or nil
end

local function memory_access(struct)
  local access = MEMORY_FLAGS:spread(memory_numbers(struct), struct.flags)
  access.level, access.missed = level_name(struct.level), level_name(struct.missed)
  access.locality, access.tlb = LOCALITIES.names[struct.locality], TLB_OUTCOMES.names[struct.tlb]
  return access
end

-- For each field, a function of the C sample.
local lazy = {}

-- A field that exists only if the sample has this bit.
local function given(bit_name, make)
  local bit = target.FIELDS:number(bit_name)
  return function(struct)
    return names.has(struct.fields, bit) and make(struct) or nil
  end
end

-- A list, which is empty unless the sample has this bit.
local function list_given(bit_name, make)
  local field = given(bit_name, make)
  return function(struct)
    return field(struct) or {}
  end
end

local function words(items, count)
  return items and convert.array(native.hwpmu_u64_at, items, count)
end

local function raising(decode)
  return function(struct)
    local decoded, err = decode(struct)
    return err and error(err) or decoded
  end
end

function lazy.event(struct)
  return struct.origin.name
end

function lazy.origin(struct)
  return sample.origin(struct.origin)
end

function lazy.simulated(struct)
  return names.has(struct.origin.flags, native.HWPMU_ORIGIN_SIMULATED)
end

function lazy.mode(struct)
  return lbr.MODES.names[struct.misc % (native.HWPMU_MISC_MODE + 1)]
end

function lazy.exact_ip(struct)
  return names.has(struct.misc, native.HWPMU_MISC_EXACT_IP)
end

lazy.callchain = list_given("callchain", function(struct)
  local addresses = {}
  for _, entry in ipairs(words(struct.callchain, struct.callchain_count) or {}) do
    if native.is_chain_marker(entry) == 0 then
      addresses[#addresses + 1] = entry
    end
  end
  return addresses
end)

lazy.branches = list_given("branches", function(struct)
  return lbr.branches(struct.branches, struct.branch_count)
end)

lazy.branch_counters = list_given("branches", function(struct)
  return words(struct.branch_counters, struct.branch_count)
end)

local count_fields = convert.fields "value id lost"
lazy.counts = list_given("read", function(struct)
  return convert.array(native.hwpmu_sample_count_at, struct.counts, struct.count_count,
    count_fields)
end)

for _, name in ipairs { "user_regs", "intr_regs" } do
  lazy[name] = list_given(name, function(struct)
    return words(struct[name], struct[name .. "_count"])
  end)
end

for _, name in ipairs { "raw", "user_stack", "aux" } do
  lazy[name] = given(name, function(struct)
    return native.bytes(struct[name], struct[name .. "_size"])
  end)
end

lazy.ibs = raising(ibs.op)
lazy.ibs_fetch = raising(ibs.fetch)
lazy.ibs_registers = raising(ibs.registers)
lazy.memory =
  raising(convert.decoder(native.hwpmu_memory_decode, native.hwpmu_memory_access, memory_access))

sample.metatable = { __name = "hwpmu.Sample" }

function sample.metatable:__index(key)
  if lazy[key] then
    local value = lazy[key](native.view(self._handle))
    self[key] = value
    return value
  end
end

function sample.metatable:__tostring()
  local parts = { self.event }
  for _, name in ipairs { "time", "pid", "tid", "cpu", "ip", "addr" } do
    local format = (name == "ip" or name == "addr") and "%s=0x%x" or "%s=%d"
    parts[#parts + 1] = self[name] and format:format(name, self[name])
  end
  return "hwpmu.Sample(" .. table.concat(parts, " ") .. ")"
end

-- The fields that C puts in the table, when they are present.
local NUMBERS = names.split [[
  ip pid tid time addr period id stream_id cpu weight weight2 weight3 data_src transaction cgroup
  phys_addr data_page_size code_page_size time_enabled time_running branch_index]]

function sample.is_field(name)
  for _, number in ipairs(NUMBERS) do
    if number == name then
      return true
    end
  end
  return lazy[name] ~= nil
end

local USUAL_COLUMNS = names.split "time tid cpu ip addr period weight"

-- The event, and the usual numbers that any of these origins gives.
function sample.default_columns(origins)
  local columns, present = { "event" }, {}
  for _, origin in ipairs(origins) do
    for _, field in ipairs(origin.no_samples and {} or origin.fields) do
      present[field == "weight_struct" and "weight" or field] = true
    end
  end
  for _, name in ipairs(USUAL_COLUMNS) do
    columns[#columns + 1] = present[name] and name or nil
  end
  columns[#columns + 1] = present.tid and "pid" or nil
  return columns
end

local RECORD_KINDS =
  names.set("HWPMU_RECORD_", "map name fork exit lost throttle unthrottle switch")
local RECORD_FLAGS = names.set(
  "HWPMU_RECORD_",
  "is_exec is_data is_kernel is_out not_samples is_synthetic is_shared is_inaccessible"
)
local task_fields = convert.fields "parent_pid parent_tid"
local RECORD_FIELDS = {
  map = convert.fields "name address length offset inode?",
  name = convert.fields "name",
  fork = task_fields,
  exit = task_fields,
  lost = convert.fields "count",
}
local NO_TASK = 0xffffffff

function sample.record(raw)
  local struct = native.view(raw)
  local record = RECORD_FLAGS:spread({
    kind = RECORD_KINDS.names[struct.kind] or "unknown",
    time = struct.time,
    pid = struct.pid ~= NO_TASK and struct.pid or nil,
    tid = struct.tid ~= NO_TASK and struct.tid or nil,
    build_id = convert.hex(struct.build_id, struct.build_id_size),
  }, struct.flags)
  local add_fields = RECORD_FIELDS[record.kind]
  return add_fields and add_fields(struct, record) or record
end

return sample
