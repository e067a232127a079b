-- Contexts: where the library reads the machine from, and where it logs.
local handle = require "hwpmu.handle"
local names = require "hwpmu.names"
local native = require "hwpmu.native"
local options = require "hwpmu.options"

-- See hwpmu/luajit.lua.
if jit then
  jit.off(true, true)
end

local context = { calls = {} }

local Context = handle.class "Context"

local TOPICS = "counters cqm diff events hv24x7 iommu profile registry stream"
for _, topic in ipairs(names.split(TOPICS)) do
  for name, call in pairs(require("hwpmu." .. topic).calls) do
    context.calls[name], Context[name] = call, call
  end
end

function Context:_closing()
  if self._monitor then
    self._monitor:close()
  end
end

local LEVELS = names.set("HWPMU_LOG_", "warning debug")

-- Lines wait in a buffer until the next call returns, since any thread may write them.
local Log = {}
Log.__index = Log

function Log:deliver()
  local lines, dropped = native.log_take(self.buffer)
  local start = 1
  while lines and start <= #lines do
    local stop = lines:find("\0", start, true)
    self.receive(LEVELS.names[tonumber(lines:sub(start, start))], lines:sub(start + 1, stop - 1))
    start = stop + 1
  end
  if lines and dropped > 0 then
    self.receive("warning", ("%d lines did not fit in the log's buffer"):format(dropped))
  end
end

local OPTIONS = {
  root = options.plain,
  log = options.own "function",
  log_level = options.choice(LEVELS),
}

function context.open(...)
  local given = options.of_call("Context", "root", ...)
  local opts = options.fill("Context", native.hwpmu_context_opts(), OPTIONS, given)
  local log = given.log and setmetatable({ receive = given.log }, Log)
  if log then
    log.buffer = native.log_attach(opts)
  end
  local opened, raw = native.hwpmu_context_open(opts)
  if not opened then
    return nil, raw
  end
  return handle.new(Context, raw, log)
end

-- The library's default context, which is NULL and so never closes.
context.default = setmetatable({ _raw = function() end }, Context._metatable)

return context
