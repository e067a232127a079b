-- Tells registries of each trace that LuaJIT compiles, and of each flush.
local native = require "hwpmu.native"
local options = require "hwpmu.options"

-- Builds from 2021 to 2023 can loop for ever in a compiled pairs() that runs in a handler or a
-- finalizer. So no module of ours that has such a loop is compiled.
if jit then
  jit.off(true, true)
end

local luajit = {}

-- For each registry that follows: { numbered = boolean, addresses = { ... }, failure = error }.
local followers = setmetatable({}, { __mode = "k" })

-- Where the trace that is being recorded began, and where each finished one did.
local recording
local places = {}

local function place_of(fn, pc, parent)
  local info = require("jit.util").funcinfo(fn, pc)
  if not info.currentline then
    -- It begins inside a built-in function, which its parent called.
    return places[parent] or { label = "[builtin]" }
  end
  return {
    file = info.source:match "^[@=](.*)" or info.loc:match "^(.*):",
    line = info.currentline,
    label = info.loc:match "^(.*):" .. ":" .. info.currentline,
  }
end

local function register(registry, follower, trace)
  local code, address = require("jit.util").tracemc(trace)
  local place = places[trace] or { label = "[trace]" }
  local name = follower.numbered and ("%s (trace %d)"):format(place.label, trace) or place.label
  local added, err = registry:add(name, address, #code, {
    file = place.file,
    lines = { { 0, place.line } },
  })
  follower.addresses[#follower.addresses + 1] = added and address or nil
  return added, err
end

local function retire_all(registry, follower)
  for _, address in ipairs(follower.addresses) do
    native.hwpmu_jit_retire(registry:_raw(), address, 0)
  end
  follower.addresses = {}
  return true
end

-- LuaJIT would print an error that left this handler, so a failure is kept for the registry's user.
local function tell_all(action, trace)
  for registry, follower in pairs(followers) do
    if registry:_is_open() then
      local ok, result, err = pcall(action, registry, follower, trace)
      if not (ok and result) then
        follower.failure = follower.failure or err or result
      end
    end
  end
end

local function on_trace(event, trace, fn, pc, parent)
  if event == "start" then
    recording = place_of(fn, pc, parent)
  elseif event == "stop" then
    places[trace], recording = recording, nil
    tell_all(register, trace)
  elseif event == "flush" then
    places = {}
    tell_all(retire_all)
  end
  if next(followers) == nil then
    jit.attach(on_trace)
  end
end

function luajit.check(call)
  if not (jit and pcall(require, "jit.util")) then
    options.misuse("option 'luajit' of %s needs LuaJIT; this is %s", call, _VERSION)
  end
end

function luajit.follow(registry, numbered)
  -- LuaJIT can't say where its older traces began, so they are compiled again.
  jit.flush()
  followers[registry] = { numbered = numbered, addresses = {} }
  jit.attach(on_trace, "trace")
end

-- The first error in registering a trace, if there was one.
function luajit.failure(registry)
  return followers[registry] and followers[registry].failure
end

function luajit.unfollow(registry)
  if followers[registry] then
    followers[registry] = nil
    if next(followers) == nil then
      jit.attach(on_trace)
    end
  end
end

return luajit
