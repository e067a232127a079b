-- Cache monitoring: monitors, their groups, and surveys.
local convert = require "hwpmu.convert"
local handle = require "hwpmu.handle"
local names = require "hwpmu.names"
local native = require "hwpmu.native"
local options = require "hwpmu.options"
local reading = require "hwpmu.reading"
local target = require "hwpmu.target"

local calls = {}

local Group, group_properties = handle.class "CqmGroup"

function group_properties:name()
  return native.hwpmu_cqm_name(self:_raw())
end

local QUANTITIES = names.split [[
  occupancy settled_occupancy residue total_bytes total_delta total_rate local_bytes local_delta
  local_rate]]
local NOTES =
  names.set("HWPMU_CQM_NOTE_", "unavailable error unassigned gone gap members waiting crowded")

local function usage(struct)
  local record = {
    domain = struct.domain ~= native.HWPMU_CQM_ALL_DOMAINS and struct.domain or nil,
    members = struct.members,
    missed = struct.missed,
    notes = NOTES:list(struct.notes),
    domains = {},
  }
  for _, name in ipairs(QUANTITIES) do
    record[name] = reading.value(struct[name])
  end
  return record
end

function Group:read()
  return self:_get(function(struct)
    local total = usage(struct)
    total.domains = convert.all(native.hwpmu_cqm_domain, self:_raw(), usage)
    return total
  end, native.hwpmu_cqm_read)
end

local MEMBER_SCOPES = {
  pid = native.HWPMU_SCOPE_PROCESS,
  tid = native.HWPMU_SCOPE_THREAD,
  cpu = native.HWPMU_SCOPE_CPUS,
}

local function member(call, given)
  local kind, id = next(options.table(call, given))
  if not MEMBER_SCOPES[kind] or next(given, kind) then
    options.misuse("%s takes one of pid, tid and cpu", call)
  end
  return MEMBER_SCOPES[kind], id
end

function Group:add(given)
  return self:_do(native.hwpmu_cqm_add, member("add", given))
end

function Group:remove(given)
  return self:_do(native.hwpmu_cqm_remove, member("remove", given))
end

local Monitor = handle.class "CqmMonitor"

local GROUP_OPTIONS = options.merge(target.OPTIONS, {
  existing = options.plain,
  name = options.plain,
  take = options.flag "HWPMU_CQM_TAKE",
})

local function group_opts(call, given)
  return options.fill(call, native.hwpmu_cqm_opts(), GROUP_OPTIONS, given)
end

function Monitor:group(given)
  return self:_open(Group, native.hwpmu_cqm_group, group_opts("group", given))
end

function Monitor:tick()
  return self:_call(native.hwpmu_cqm_monitor_tick)
end

function Monitor:read()
  return self:_open(reading.Reading, native.hwpmu_cqm_monitor_reading)
end

local SOURCES = names.set("HWPMU_CQM_SOURCE_", "resctrl module")
local FEATURES =
  names.set("HWPMU_CQM_HAS_", "occupancy total_bandwidth local_bandwidth assigned_counters")
local info_fields =
  convert.fields "domains ids ids_in_use ids_held waiting reclaimed descriptors threshold"
local NO_LIMIT = 0xffffffff

local function info(struct)
  return info_fields(struct, {
    source = SOURCES.names[struct.source],
    features = FEATURES:list(struct.features),
    simulated = struct.simulated ~= 0,
    id_budget = struct.id_budget ~= NO_LIMIT and struct.id_budget or nil,
  })
end

function Monitor:info()
  return self:_filled(info, native.hwpmu_cqm_info, native.hwpmu_cqm_monitor_get_info)
end

local OWNERS = names.set("HWPMU_CQM_OWNER_", "other_tool self live dead")
local entry_fields = convert.fields "path pid? pid_namespace?"

function Monitor:entries()
  return self:_walk(function(struct)
    return entry_fields(struct, {
      owner = OWNERS.names[struct.owner],
      is_control = struct.is_control ~= 0,
    })
  end, native.hwpmu_cqm_monitor_iter)
end

function Monitor:set_threshold(bytes)
  return self:_do(native.hwpmu_cqm_monitor_set_threshold, options.non_negative(bytes))
end

local MONITOR_OPTIONS = {
  rotate = options.flag "HWPMU_CQM_ROTATE",
  tick_thread = options.flag "HWPMU_CQM_TICK_THREAD",
  max_ids = options.plain,
  max_descriptors = options.plain,
  turn = options.seconds "turn_ms",
  warmup = options.seconds "warmup_ms",
  tick = options.seconds "tick_ms",
  lock_timeout = options.seconds "lock_timeout_ms",
}

function calls.cqm_monitor(context, given)
  local opts = options.fill("cqm_monitor", native.hwpmu_cqm_monitor_opts(), MONITOR_OPTIONS, given)
  return context:_open(Monitor, native.hwpmu_cqm_monitor_open, opts)
end

-- A context keeps one monitor for these groups. One that came through a fork is the parent's.
function calls.cqm_group(context, given)
  local opts = group_opts("cqm_group", given)
  if context._monitor then
    local group, err = context._monitor:_open(Group, native.hwpmu_cqm_group, opts)
    if group or err.reason ~= "forked" then
      return group, err
    end
  end
  local monitor, err = calls.cqm_monitor(context)
  if not monitor then
    return nil, err
  end
  context._monitor = monitor
  return monitor:_open(Group, native.hwpmu_cqm_group, opts)
end

local Survey = handle.class "CqmSurvey"

function Survey:read()
  return self:_open(reading.Reading, native.hwpmu_cqm_survey_reading)
end

local KINDS = names.set("HWPMU_CQM_KIND_", "cgroup container process group machine")
local tenant_fields = convert.fields "name cgroup command existing problem remedy"

function Survey:tenants()
  local tenants = convert.all(native.hwpmu_cqm_survey_tenant, self:_raw(), function(struct)
    return tenant_fields(struct, { kind = KINDS.names[struct.kind], usage = usage(struct.usage) })
  end)
  for rank, tenant in ipairs(tenants) do
    tenant.usage.domains = convert.all(function(survey, index)
      return native.hwpmu_cqm_survey_domain(survey, rank - 1, index)
    end, self:_raw(), usage)
  end
  return tenants
end

function Survey:text(domain)
  return self:_get(nil, native.hwpmu_cqm_survey_text, domain or native.HWPMU_CQM_ALL_DOMAINS)
end

local SURVEY_OPTIONS = {
  cgroups = options.joined "\n",
  pid = options.joined(",", "pids"),
  max_ids = options.plain,
}

function calls.cqm_survey(context, ...)
  local given = options.of_call("cqm_survey", "cgroups", ...)
  local opts = options.fill("cqm_survey", native.hwpmu_cqm_survey_opts(), SURVEY_OPTIONS, given)
  return context:_open(Survey, native.hwpmu_cqm_survey_open, opts)
end

return { calls = calls }
