local hwpmu = require "hwpmu"
local h = require "support.helpers"
local recording = require "support.recording"
local system = require "hwpmu_test_system"

local function ignore() end

-- One of each kind of object, all of which lean on one context.
local function open_everything()
  local context = hwpmu.Context { log = ignore, log_level = "debug" }
  local jit_registry, objects = context:jit(), context:objects()
  local stream = assert(context:open_sampler "cpu-clock")
  local counters = assert(context:counters "task-clock")
  return {
    context, jit_registry, objects, stream, counters, counters:read(),
    assert(stream:symbols { jit = jit_registry }),
    assert(hwpmu.profile { stream = stream, jit = jit_registry, objects = objects }),
  }
end

describe("objects", function()
  local before
  before_each(function()
    h.collect()
    before = h.descriptors()
  end)

  it("close twice, in any order", function()
    for first = 1, 8 do
      local objects = open_everything()
      assert.is_true(h.descriptors() > before)
      for i = 1, 2 * #objects do
        objects[(first + 3 * i) % #objects + 1]:close()
      end
      assert.is_true(objects[4].closed)
      assert.equal("hwpmu.Stream (closed)", tostring(objects[4]))
      assert.equal(before, h.descriptors())
    end
  end)

  it("are closed by the collector, in any order", function()
    for first = 1, 8 do
      local objects = open_everything()
      for i = 1, 8 do
        objects[(first + 3 * i) % 8 + 1] = false
        h.collect()
      end
      assert.is_false(objects[first])
      assert.equal(before, h.descriptors())
    end
  end)

  it("may be closed by a finalizer that runs after their own", function()
    local output = h.shell(h.script [[
      local hwpmu, stream = require "hwpmu", nil
      local function late() stream:close() print(pcall(stream.stats, stream)) end
      owner = newproxy and newproxy(true) or setmetatable({}, { __gc = late })
      getmetatable(owner).__gc = late
      stream = hwpmu.open_sampler()
      running = hwpmu.profile()]])
    assert.equal("false\thwpmu: this Stream is closed\n", output)
  end)

  if not jit then
    it("close at the end of a <close> block", function()
      local block = "local c <close> = ...; error(c)"
      local _, counters = pcall(load(block), hwpmu.counters "task-clock")
      assert.is_true(counters.closed)
    end)
  end

  it("refuse a forked child, which closes them without harm to the parent", function()
    local counters = assert(hwpmu.counters "page-faults"):start()
    local stream = assert(hwpmu.open_sampler("page-faults", { period = 1 }))
    local others = open_everything()
    assert.is_true(system.in_child(function()
      h.fails("forked", counters:stop())
      h.fails("forked", stream:poll(ignore))
      counters:close()
      stream:close()
      others = nil
      h.collect()
    end))
    stream:poll(ignore)
    local so_far = counters["page-faults"].value
    h.fault(500)
    assert.is_true(counters["page-faults"].value >= so_far + 500)
    assert.is_true(stream:poll(ignore) >= 500)
    assert.is_table(others)
  end)

  it("keep what they borrow under a collector that never rests", function()
    local path = h.file(recording.of { recording.sample { branches = { { 1, 2, 0 } } } })
    local output = h.shell("MALLOC_PERTURB_=165 " .. h.script(([[
      local hwpmu = require "hwpmu"
      collectgarbage("setpause", 0)
      collectgarbage("setstepmul", 400)
      for i = 1, 150 do
        local s = hwpmu.replay(%q):samples()()
        assert(s.branches[1].target == 2 and s.origin.period == 1000)
        local registry = hwpmu.jit()
        assert(registry:add("f" .. i, 16, 8, { lines = { { 0, 1, "file" .. i } } }))
        assert(registry:find(17).file == "file" .. i)
        local reading = hwpmu.counters("page" .. "-faults", { name = "n" .. i }):read()
        assert(reading.rows[1].labels.group == "n" .. i)
      end]]):format(path)))
    assert.equal("", output)
  end)

  it("do not let dropped samples pile up outside Lua's heap", function()
    local chain = {}
    for i = 1, 1000 do
      chain[i] = i
    end
    -- 80 MB of copies.
    local path = h.file(recording.of { recording.sample { callchain = chain }:rep(10000) })
    local growth = h.shell(h.script(([[
      local function peak()
        return tonumber(io.open("/proc/self/status"):read("*a"):match "VmHWM:%%s*(%%d+)")
      end
      local ballast = ("x"):rep(4e6)
      local stream, before = require("hwpmu").replay(%q, { order = "arrival" }), peak()
      assert(stream:run(function() end) == 10000 and ballast)
      print(peak() - before)]]):format(path)))
    os.remove(path)
    assert.is_true(tonumber(growth) < 40000, growth)
  end)
end)

describe("an error inside a walk", function()
  it("is raised after the library has cleaned up", function()
    local native, mine, calls = require "hwpmu.native", {}, 0
    h.collect()
    local before = h.descriptors()
    local _, err = pcall(native.hwpmu_event_iter, nil, nil, function()
      calls = calls + 1
      error(mine)
    end)
    assert.same({ true, 1, before }, { rawequal(mine, err), calls, h.descriptors() })
  end)

  -- LuaJIT does not survive every failure of its own allocator.
  if not jit then
    it("for lack of memory leaks nothing, whichever allocation fails", function()
      local path = h.file(recording.counting(3))
      local output = h.shell(h.script(([[
        local hwpmu, system, lfs = require "hwpmu", require "hwpmu_test_system", require "lfs"
        local function descriptors()
          collectgarbage()
          collectgarbage()
          local count = 0
          for _ in lfs.dir "/proc/self/fd" do count = count + 1 end
          return count
        end
        local function scenario()
          assert(hwpmu.encode "page-faults")
          assert(hwpmu.replay(%q)):run(tostring)
          return tostring(assert(hwpmu.counters "page-faults"):read())
        end
        local before, allowed = descriptors(), 0
        repeat
          local ok, err = system.with_allocations(allowed, scenario)
          assert(ok or err:find "not enough memory", err)
          assert(descriptors() == before)
          allowed = allowed + 1
        until ok
        print(allowed > 100)]]):format(path)))
      assert.equal("true\n", output)
    end)
  end
end)
