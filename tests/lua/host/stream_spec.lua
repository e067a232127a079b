local hwpmu = require "hwpmu"
local h = require "support.helpers"
local recording = require "support.recording"
local system = require "hwpmu_test_system"

local function replay(bytes, options)
  return assert(hwpmu.replay(h.file(bytes), options))
end

local function all_samples(stream)
  local samples = {}
  for s in stream:samples() do
    samples[#samples + 1] = s
  end
  return samples
end

local function ignore() end

describe("a table of samples", function()
  it("refuses an unknown option", function()
    local stream = replay(recording.of {})
    h.raises("no option 'rows'", stream.table, stream, "ip", { rows = 5 })
  end)
end)

describe("64-bit values", function()
  local AWKWARD = {
    "1fffffffffffff", "20000000000000", "20000000000001", "7fffffffffffffff", "8000000000000001",
    "ffffffff81234567",
  }

  it("are exact in samples, chains and branches", function()
    for _, digits in ipairs(AWKWARD) do
      local s = all_samples(replay(recording.of { recording.sample {
        ip = digits, time = digits, addr = digits, period = digits,
        callchain = { "ffffffffffffff80", digits, "fffffffffffffe00", 5 },
        branches = { { digits, digits, 0 } },
      } }))[1]
      assert.equal(2, #s.callchain)
      local branch = s.branches[1]
      for _, got in ipairs { s.ip, s.time, s.addr, s.period, s.callchain[1], branch.source } do
        assert.equal(digits, h.hex(got))
        assert.is_true(got == h.u64(digits))
      end
    end
  end)

  it("work as keys of a table", function()
    local records, counts = {}, {}
    for i = 1, 3000 do
      records[i] = recording.sample { ip = "ffffffff8123456" .. i % 2, time = i }
    end
    for s in replay(recording.of(records)):samples() do
      counts[s.ip] = (counts[s.ip] or 0) + 1
    end
    local by_digits = {}
    for ip, count in pairs(counts) do
      by_digits[h.hex(ip)] = count
    end
    assert.same({ ffffffff81234560 = 1500, ffffffff81234561 = 1500 }, by_digits)
  end)

  it("are exact on the way in", function()
    local registry = hwpmu.jit()
    assert(registry:add("f", h.u64 "ffffffff81234567", 2))
    assert.equal("ffffffff81234567", h.hex(registry:find(h.u64 "ffffffff81234568").address))
    assert.is_nil(registry:find(h.u64 "ffffffff81234566"))
    assert.is_nil(registry:find(h.u64 "ffffffff81234569"))
  end)
end)

describe("a recording", function()
  it("gives samples that outlive it, with nil for what is absent", function()
    local stream = replay(recording.of {
      recording.sample { ip = 0x10, tid = 9, branches = { { 1, 2, 0x51 }, { 3, 4, 0 } } },
    })
    local s = all_samples(stream)[1]
    stream:close()
    h.collect()
    assert.same({ 0x10, 7, 9, "cpu-clock", "user", 1000 },
      { s.ip, s.pid, s.tid, s.event:match "^[^:]*", s.mode, s.origin.period })
    assert.same({}, { s.cpu, s.weight, s.raw, s.ibs, s.ibs_fetch, s.ibs_registers, s.memory })
    assert.same({ true, 5 }, { s.branches[1].mispredicted, s.branches[1].cycles })
    assert.same({}, { s.branches[2].mispredicted, s.branches[2].cycles })
    h.contains(s, "tid=9 ip=0x10")
  end)

  it("comes in time order, unless asked for the order of arrival", function()
    local bytes = recording.of { recording.sample { time = 2 }, recording.sample { time = 1 } }
    assert.same({ 1, 2 }, h.pluck(all_samples(replay(bytes)), "time"))
    assert.same({ 2, 1 }, h.pluck(all_samples(replay(bytes, { order = "arrival" })), "time"))
  end)

  it("loses nothing to a break, a false, a wake or an error", function()
    local stream, seen, mine = replay(recording.counting(1000)), {}, {}
    local function until_(ip, action)
      return function(s)
        seen[#seen + 1] = s.ip
        if s.ip == ip then
          return action()
        end
      end
    end
    for s in stream:samples() do
      seen[#seen + 1] = s.ip
      if s.ip == 3 then
        break
      end
    end
    assert.equal(7, stream:run(until_(10, function() return false end)))
    assert.equal(10, stream:stats().samples)
    assert.equal(290, stream:run(until_(300, function() stream:wake() end)))
    local _, raised = pcall(stream.run, stream, until_(310, function() error(mine) end))
    assert.equal(mine, raised)
    assert.equal(512, stream:poll(until_()))
    assert.is_false(stream.ended)
    assert.equal(178, stream:run(until_()))
    assert.is_true(stream.ended)
    for i = 1, 1000 do
      assert.equal(i, seen[i])
    end
  end)

  it("lets a callback yield", function()
    local stream = replay(recording.counting(2))
    local resume = coroutine.wrap(function()
      return stream:run(coroutine.yield)
    end)
    assert.same({ 1, 2, 2 }, { resume().ip, resume().ip, resume() })
  end)

  it("lets a callback close it", function()
    for _, method in ipairs { "run", "poll" } do
      local stream = replay(recording.counting(600))
      assert.equal(1, stream[method](stream, function() stream:close() end))
      h.raises("this Stream is closed", stream[method], stream, ignore)
    end
  end)

  it("gives what it has before it reports that it is cut short", function()
    local cut, count = recording.counting(300):sub(1, -10), 0
    h.fails("truncated", replay(cut):run(function() count = count + 1 end))
    assert.equal(299, count)
    assert.equal("truncated", select(2, pcall(all_samples, replay(cut))).reason)
    assert.equal(299, select(3, replay(cut):table "ip").n)
  end)

  it("puts records between the samples", function()
    local stream = replay(recording.of {
      recording.sample { ip = 1 }, recording.rename "worker", recording.sample { ip = 2 },
    }, { order = "arrival" })
    local seen = {}
    function stream.on_record(record)
      seen[#seen + 1] = record.kind .. " " .. record.name .. " " .. record.tid
    end
    stream:run(function(s) seen[#seen + 1] = s.ip end)
    assert.same({ 1, "name worker 7", 2 }, seen)
  end)

  it("becomes a table of columns", function()
    local t = replay(recording.counting(3)):table()
    assert.same({ 3, { 1, 2, 3 }, { 7, 7, 7 }, 0 }, { t.n, t.ip, t.tid, t.metadata.lost })
    assert.is_nil(t.cpu)
    assert.same({}, replay(recording.counting(3)):table("ip", "cpu").cpu)
    local stream = replay(recording.counting(1))
    h.raises("no field 'pi'", stream.table, stream, "pi")
  end)

  it("comes through a pipe", function()
    local output = h.shell(("cat %s | %s"):format(h.quote(h.file(recording.counting(2000))),
      h.script [[print(require("hwpmu").replay(0):run(function() end))]]))
    assert.equal("2000\n", output)
  end)

  it("of a real machine has its manifest's counts", h.with_data(pending, function(data)
    local checked = 0
    for _, row in ipairs(h.tsv(data .. "/recordings/MANIFEST.tsv")) do
      if row.file:find "%.data$" and not row.file:find "with%-elf" then
        local stream = assert(hwpmu.replay(data .. "/recordings/" .. row.file))
        local branches = 0
        local count = assert(stream:run(function(s) branches = branches + #s.branches end))
        assert.same({ row.file, tonumber(row.samples), tonumber(row["branch entries"]) },
          { row.file, count, branches })
        assert.equal(tonumber(row.lost:match "%d+"), stream:stats().lost)
        checked = checked + 1
      end
    end
    assert.is_true(checked > 30)
  end))

  it("of a real machine describes it, and its memory accesses", h.with_data(pending, function(data)
    local stream = assert(hwpmu.replay(data .. "/recordings/mem-weightstruct-skylakex-5.17.data"))
    assert.same({ "intel", "x86_64" }, { stream.info.machine.vendor, stream.info.machine.arch })
    assert.equal(4, h.find(stream.pmus, "name", "cpu").type)
    assert.matches("^%x+$", select(2, next(stream.build_ids)))
    local samples = all_samples(stream)
    assert.equal(14, #samples)
    for _, s in ipairs(samples) do
      -- It was recorded with a threshold of 64 cycles.
      assert.is_true(s.memory.is_load and s.memory.latency >= 64 and s.memory.address == s.addr)
    end
  end))
end)

describe("a live stream", function()
  local function faults_in(address, pages, found)
    return function(s)
      local page = (s.addr - address) / system.page_size()
      found[#found + 1] = page >= 0 and page < pages and page or nil
    end
  end

  local function fault_stream(options)
    return assert(hwpmu.open_sampler("page-faults", { period = 1, fields = "addr, CPU" }, options))
  end

  it("gives each page fault once", function()
    local stream, found = fault_stream { order = "time" }, {}
    local address = h.fault(700)
    stream:stop()
    assert(stream:run(faults_in(address, 700, found)))
    assert.equal(700, #found)
    assert.equal(699, found[700])
    assert.same({ 0, "process" }, { stream:stats().lost, stream.info.scope })
    assert.is_table(stream.notes)
    stream:close()
  end)

  it("polls all that is there, and ends though its callback is sampled too", function()
    local stream, found = fault_stream { ring_bytes = 65536, tid = 0 }, {}
    local count = faults_in(h.fault(300), 300, found)
    assert(stream:poll(function(s)
      count(s)
      h.fault(1)
    end))
    assert.equal(300, #found)
    stream:close()
  end)

  it("gives nothing before its start", function()
    local stream = fault_stream { start = false }
    h.fault(10)
    assert.equal(0, stream:poll(ignore, 0.01))
    stream:start()
    h.fault(10)
    assert.is_true(stream:table().n >= 10)
    stream:close()
  end)

  it("calls an event loop back for what a callback left", function()
    local stream = fault_stream()
    h.fault(10)
    assert.equal(1, stream:poll(function() return false end))
    assert.is_true(system.is_readable(stream:fileno()))
    stream:close()
  end)

  it("saves what it delivers", function()
    local stream, path, found = fault_stream(), h.scratch "saved.data", {}
    local address = stream:saving(path, function()
      local touched = h.fault(50)
      stream:stop():run(ignore)
      return touched
    end)
    stream:close()
    assert(hwpmu.replay(path)):run(faults_in(address, 50, found))
    assert.equal(50, #found)
  end)

  it("names its samples, also after it is closed", function()
    local stream = fault_stream { user_only = true }
    local symbols = assert(stream:symbols { lines = true })
    local address, named = h.fault(1), nil
    stream:stop():run(function(s)
      if s.addr == address then
        local symbol = assert(symbols:resolve(s.ip, s.pid, s.time))
        assert.same({ "touch", "hwpmu_test_system.so" }, { symbol.name, symbol.module.name })
        h.contains(symbols:stack(s).frames[1], "support/system.c:")
        named = s
      end
    end)
    stream:close()
    assert.equal("touch", symbols:stack(named).frames[1].name)
    assert.is_table(symbols.notes)
  end)

  it("lets Ctrl-C end a wait", function()
    local output = h.shell("timeout 60 " .. h.script [[
      local stream = assert(require("hwpmu").open_sampler("page-faults", { period = 1e12 }))
      local pid = require("hwpmu_test_system").pid()
      io.popen("sleep 0.2; kill -INT " .. pid)
      stream:run(function() end)]], 1)
    h.contains(output, "interrupted")
  end)
end)
