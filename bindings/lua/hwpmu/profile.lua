-- Profiles: samples added up by stack, with rankings and exports.
local convert = require "hwpmu.convert"
local handle = require "hwpmu.handle"
local luajit = require "hwpmu.luajit"
local names = require "hwpmu.names"
local native = require "hwpmu.native"
local options = require "hwpmu.options"
local ranking = require "hwpmu.ranking"
local registry = require "hwpmu.registry"
local target = require "hwpmu.target"

-- See hwpmu/luajit.lua.
if jit then
  jit.off(true, true)
end

local calls = {}

local Profile, properties = handle.class "Profile"

-- A stream knows which profiles are reading it, and keeps them alive meanwhile.
function Profile:_set_running(is_running)
  local stream = self._lent.stream
  if stream and self._is_live then
    stream._profiles = stream._profiles or {}
    stream._profiles[self] = is_running or nil
  end
end

function Profile:start()
  local started, err = self:_do(native.hwpmu_profile_start)
  if started then
    self:_set_running(true)
  end
  return started, err
end

function Profile:stop()
  local stopped, err = self:_do(native.hwpmu_profile_stop)
  self:_set_running(false)
  return stopped, err
end

function Profile:_closing()
  self:_set_running(false)
  if self._own_jit then
    self._own_jit:close()
  end
end

Profile.measure = handle.measure

local SNAPSHOT_OPTIONS = { reset = options.flag "HWPMU_SNAPSHOT_RESET" }

function Profile:snapshot(given)
  local flags = options.fill("snapshot", { flags = 0 }, SNAPSHOT_OPTIONS, given).flags
  local snapshot, err = self:_open(Profile, native.hwpmu_profile_snapshot, flags)
  if snapshot then
    snapshot._lent = self._lent
  end
  return snapshot, err
end

-- The library hears of each region until a coroutine yields in one; see native/frames/regions.h.
function Profile:region(name, fn, ...)
  options.expect(name, "string")
  local region, is_told = nil, true
  if self:_raw() and self._runtime then
    region, is_told = native.region_enter(self._runtime, name)
    handle.raise(region, is_told)
  end
  if is_told then
    local begun, err = self:_do(native.hwpmu_profile_region_begin, name)
    if not begun then
      native.region_leave(region)
      error(err)
    end
  end
  return handle.bracket(function()
    -- A sample may move the thread out of the region meanwhile, so a failure means nothing.
    if native.region_leave(region) and not self.closed then
      self:_do(native.hwpmu_profile_region_end)
    end
    return true
  end, fn, ...)
end

local SUMMARY_FLAGS = names.set(
  "HWPMU_SUMMARY_",
  "simulated user_only precise page_faults truncated lost_at_least wall memory"
)
local summary_fields = convert.fields [[
  source unit samples events unsampled_events lost throttles lost_records other_samples cut_stacks
  duration_ns data_samples branches empty_branches unmapped_branches wrong_path_branches ranges
  reversed_ranges cross_module_ranges repeated_branches]]

local function summary(struct)
  return SUMMARY_FLAGS:spread(summary_fields(struct), struct.flags)
end

function Profile:summary()
  return self:_filled(summary, native.hwpmu_profile_summary, native.hwpmu_profile_get_summary)
end

for _, name in ipairs { "source", "samples", "lost" } do
  properties[name] = function(self)
    return handle.raise(self:summary())[name]
  end
end

function properties:notes()
  local notes = handle.raise(self:_get(convert.lines, native.hwpmu_profile_notes))
  local failure = luajit.failure(self._lent.jit or false)
  notes[#notes + 1] = failure and "a trace of LuaJIT could not be registered: " .. failure
  return notes
end

for _, kind in ipairs(convert.static(native.hwpmu_profile_table_kind_at)) do
  local call = ranking.call_of(kind)
  Profile[call] = function(self, ...)
    return ranking.rank(self, call, kind, ...)
  end
end

Profile.annotate = ranking.annotate

local EXPORT_OPTIONS = {
  format = options.choice(names.of(convert.static(native.hwpmu_profile_format_at), "format")),
  weight = options.choice(names.all "HWPMU_WEIGHT_"),
  region = options.plain,
  title = options.plain,
  module = options.plain,
}

local function export_opts(call, ...)
  local given = options.of_call(call, "format", ...)
  return options.fill(call, native.hwpmu_export_opts(), EXPORT_OPTIONS, given)
end

function Profile:export(...)
  return self:_get(nil, native.hwpmu_profile_export, export_opts("export", ...))
end

function Profile:save(path, ...)
  options.expect(path, "string")
  return self:_do(native.hwpmu_profile_save, path, export_opts("save", ...))
end

local OPTIONS = options.merge(target.OPTIONS, {
  event = options.plain,
  period = options.count,
  frequency = options.count,
  ring_bytes = options.plain,
  stack_bytes = options.plain,
  search_path = options.joined ":",
  kallsyms = options.plain,
  record = options.plain,
  start = options.unless "HWPMU_PROFILE_STOPPED",
  user_only = options.flag "HWPMU_PROFILE_USER_ONLY",
  flat = options.flag "HWPMU_PROFILE_FLAT",
  unwind = options.flag "HWPMU_PROFILE_UNWIND",
  frame_pointers = options.flag "HWPMU_PROFILE_FRAME_POINTERS",
  wall = options.flag "HWPMU_PROFILE_WALL",
  parked = options.flag "HWPMU_PROFILE_PARKED",
  memory = options.flag "HWPMU_PROFILE_MEMORY",
  lua = options.own "boolean",
  stream = handle.option "Stream",
  jit = handle.option "Jit",
  objects = handle.option "Objects",
  luajit = options.own "boolean",
})

local function is_live(given)
  return not given.stream or given.stream:_is_live()
end

local function open(context, opts, given, own_jit)
  local gives_frames = given.lua ~= false and not given.pid
  local runtime = is_live(given) and native.runtime_attach(opts, gives_frames) or nil
  local lent = { stream = given.stream, jit = own_jit or given.jit, objects = given.objects }
  local profile, err = context:_open(Profile, native.hwpmu_profile_open, opts)
  if not profile then
    return nil, err
  end
  for _, other in pairs(lent) do
    handle.share_logs(profile, other)
  end
  profile._lent, profile._own_jit, profile._runtime = lent, own_jit, runtime
  profile._is_live = is_live(given)
  profile:_set_running(given.start ~= false)
  return profile
end

local function open_for_luajit(context, opts, given)
  luajit.check "profile"
  if given.jit then
    options.misuse "give profile either luajit, or a jit that was opened with luajit"
  end
  local traces, err = registry.calls.jit(context, { luajit = true })
  if not traces then
    return nil, err
  end
  opts.jit = traces:_raw()
  -- Traces keep no frame pointer, so without Lua's frames their callers would be made up.
  if given.lua == false and given.flat == nil and not given.unwind and not given.frame_pointers then
    options.set_bit(opts, "flags", native.HWPMU_PROFILE_FLAT)
  end
  local profile, open_err = open(context, opts, given, traces)
  if not profile then
    traces:close()
  end
  return profile, open_err
end

function calls.profile(context, ...)
  local given = options.of_call("profile", "event", ...)
  local opts = options.fill("profile", native.hwpmu_profile_opts(), OPTIONS, given)
  return (given.luajit and open_for_luajit or open)(context, opts, given)
end

return { calls = calls, export_opts = export_opts }
