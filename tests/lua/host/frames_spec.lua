local hwpmu = require "hwpmu"
local h = require "support.helpers"

-- Each worker runs for its CPU time. The long line leaves a gap that needs a whole line number.
local SOURCE = [[
local clock = os.clock
local function strings(seconds)
  local stop = clock() + seconds
  repeat
    for i = 1, 200 do string.rep("ab", 200 + i):upper() end
  until clock() > stop
end
local M = {}
]] .. ("\n"):rep(300) .. [[
function M.tables(seconds, ...)
  local stop = clock() + seconds
  repeat
    for i = 1, 2000 do M.kept = { i, ... } end
  until clock() > stop
end
M.resumed = function(seconds)
  strings(seconds)
  return true
end
function M.run()
  strings(0.6)
  M.tables(0.9, "more")
  coroutine.wrap(M.resumed)(0.3)
  return true
end
return M
]]

local ARITHMETIC = [[
return function(count)
  local sum = #tostring(count)
  while count > 0 do
    ]] .. ("sum = sum + count "):rep(30) .. [[

    count = count - 1
  end
end
]]

local function profile_of(options, is_interpreted)
  local work = dofile(h.tree { ["./work.lua"] = SOURCE } .. "/work.lua")
  if jit and is_interpreted then
    jit.off()
    jit.flush()
  end
  local p = assert(hwpmu.profile(options))
  work.run()
  assert(p:stop())
  if jit then
    jit.on()
  end
  return p
end

describe("Lua's frames", function()
  for _, is_interpreted in ipairs(jit and { true, false } or { true }) do
    it("show each function's time" .. (is_interpreted and "" or ", beside traces"), function()
      local p = profile_of({ event = "cpu-clock", luajit = not is_interpreted }, is_interpreted)
      local top, sampled = assert(p:top()), p:summary().events
      for name, share in pairs { strings = 3 / 6, ["M.tables"] = 3 / 6, ["M.resumed"] = 1 / 6 } do
        local row = h.find(top, "symbol", name)
        assert.equal("work.lua", row.module)
        assert.is_true(math.abs(row.total_events / sampled - share) < 0.06, tostring(top))
      end
      h.contains(table.concat(p.notes), "Lua frames are approximate")
      p:close()
    end)
  end

  it("have lines", function()
    local p = profile_of({ event = "cpu-clock" }, true)
    local lines = assert(p:lines(2))
    p:close()
    local low, high = math.min(lines[1].line, lines[2].line), math.max(lines[1].line, lines[2].line)
    assert.same({ 5, 312 }, { low, high })
  end)

  it("have the lines of plain arithmetic", function()
    local add = dofile(h.tree { ["./add.lua"] = ARITHMETIC } .. "/add.lua")
    if jit then
      jit.off(add)
    end
    local p = assert(hwpmu.profile { event = "cpu-clock" })
    local stop = os.clock() + 0.5
    repeat
      add(100000)
    until os.clock() > stop
    local line = assert(p:stop():lines(1))[1]
    p:close()
    assert.same({ "add.lua", 4 }, { line.module, line.line })
  end)

  it("can be left out", function()
    local p = profile_of { event = "cpu-clock", lua = false }
    assert.is_nil(assert(p:export "folded"):find "M.tables")
    p:close()
  end)

  it("show where a script waits", function()
    local p = assert(hwpmu.profile { wall = true })
    local function nap()
      os.execute "sleep 1"
      return true
    end
    nap()
    local row = h.find(assert(p:stop():top()), "symbol", "nap")
    p:close()
    assert.is_true(row.blocked_events > 0.9e9)
  end)
end)
