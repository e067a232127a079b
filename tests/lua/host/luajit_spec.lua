local hwpmu = require "hwpmu"
local h = require "support.helpers"

if not jit then
  it("option luajit says that it needs LuaJIT", function()
    h.raises("needs LuaJIT; this is Lua 5.4", hwpmu.profile, { luajit = true })
    h.raises("needs LuaJIT", hwpmu.jit, { luajit = true })
  end)
  return
end

local ffi = require "ffi"
local util = require "jit.util"

-- A function with one loop, on line 2 of a file with this name.
local function loop_in(file)
  return loadstring("local x = 0\nfor i = 1, ... do x = x * 0.999 + 1 end return x", "@" .. file)
end

local function address_of_trace(registry, name)
  for trace = 1, 1000 do
    local _, address = util.tracemc(trace)
    local found = address and registry:find(address)
    if found and found.name:find(name) then
      return address, found
    end
  end
end

describe("LuaJIT", function()
  -- Its own profiler has merged two hot traces into one. Here they are told apart by line, although
  -- a flush in the middle moves their code.
  it("shows the example's two loops as 3 to 1, across a flush", function()
    local path = "examples/luajit_hot_loops.lua"
    local lines, number = {}, 0
    for line in io.lines(path) do
      number = number + 1
      lines[#lines + 1] = line:find "for _ = 1, .*STEPS" and number or nil
    end
    local output = h.shell("luajit " .. path)
    local function share(line)
      return tonumber(output:match("([%d.]+)%%  " .. path .. ":" .. line .. "\n"))
    end
    local often, seldom = share(lines[1]), share(lines[2])
    assert.is_true(often + seldom > 85 and math.abs(often / seldom - 3) < 0.6, output)
  end)

  it("registers traces by source and line, and retires them at a flush", function()
    local loop = loop_in "hot.lua"
    loop(1000)
    local registry = assert(hwpmu.jit { luajit = true, trace_numbers = true })
    loop(1000)
    local address, found = address_of_trace(registry, "^hot%.lua:2 %(trace %d+%)$")
    assert.same({ "hot.lua", 2 }, { found.file, found.line })
    jit.off()
    jit.flush()
    local after = registry:find(address)
    jit.on()
    assert.is_nil(after)
    registry:close()
  end)

  it("keeps old samples' names when new code takes their address", function()
    local p = assert(hwpmu.profile { event = "cpu-clock", luajit = true })
    for _, file in ipairs { "first.lua", "second.lua" } do
      local loop, stop = loop_in(file), os.clock() + 0.15
      jit.flush()
      repeat
        loop(1e6)
      until os.clock() > stop
    end
    local top, lines = assert(p:stop():top()), tostring(p:lines())
    p:close()
    assert.is_truthy(lines:find "%d  first%.lua:2 +%[jit%]", lines)
    assert.is_true(h.find(top, "symbol", "first.lua:2").share > 0.25)
    assert.is_true(h.find(top, "symbol", "second.lua:2").share > 0.25)
  end)

  it("compiles no loop over pairs() of the binding's, in which it could hang", function()
    local output = h.shell(h.script [[
      local hwpmu, util = require "hwpmu", require "jit.util"
      local registry, compiled = hwpmu.jit(), {}
      jit.attach(function(event, _, fn)
        if event == "start" then compiled[util.funcinfo(fn).source or ""] = true end
      end, "trace")
      for i = 1, 2000 do assert(registry:add("code", i * 16, 16, { file = "a", lines = {} })) end
      for source in pairs(compiled) do print(source) end]])
    assert.is_nil(output:find "hwpmu/options.lua", output)
  end)

  it("serves several registries, and lets go of the compiler after the last", function()
    local first, second = hwpmu.jit { luajit = true }, hwpmu.jit { luajit = true }
    first:close()
    loop_in "both.lua"(1000)
    assert.is_number((address_of_trace(second, "^both%.lua:2$")))
    second:close()
    assert.is_nil(next(debug.getregistry()._VMEVENTS))
  end)

  it("makes an array or a struct of the FFI a data object, but not a pointer", function()
    local objects = hwpmu.objects()
    local array, struct = ffi.new("double[?]", 100), ffi.new "struct { int a, b; }"
    assert(objects:add("array", array, { element_size = 8 }))
    assert(objects:add("struct", struct))
    local match = objects:find(array + 99)
    assert.same({ "array", 800, 99 }, { match.name, match.length, match.element })
    assert.equal(8, objects:find(ffi.cast("char *", struct)).length)
    h.raises("use add_range", objects.add, objects, "pointer", array + 1)
    h.raises("use add_range", objects.add, objects, "pointer", ffi.typeof("$ *", struct)(struct))
    assert(objects:retire(array))
    assert.is_nil(objects:find(array + 0))
  end)
end)
