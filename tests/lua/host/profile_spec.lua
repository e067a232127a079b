local hwpmu = require "hwpmu"
local h = require "support.helpers"
local system = require "hwpmu_test_system"

local function fault_profile(options)
  return assert(hwpmu.profile("page-faults", { period = 1, user_only = true }, options))
end

describe("a profile", function()
  it("samples this process with the best source here", function()
    local p = assert(hwpmu.profile())
    h.spin(0.1)
    assert(p:stop())
    assert.is_true(p.samples > 0 and #p.source > 0)
    assert.is_number(p.lost)
    assert.is_table(p.notes)
    p:close()
  end)

  it("ranks functions, lines and regions", function()
    local p = fault_profile { start = false }
    h.fault(500)
    p:measure(function()
      p:region("outer", function()
        h.fault(1000)
        p:region("inner", h.fault, 2000)
      end)
    end)
    local top = assert(p:top(1))
    assert.same({ 1, "touch", "hwpmu_test_system.so", 3000, p.samples },
      { #top, top[1].symbol, top[1].module, top[1].samples, top.summary.samples })
    h.contains(top, "touch")
    h.contains(p:lines(1)[1].file, "support/system.c")
    assert.equal(2000, p:top(1, { region = "inner" })[1].samples)
    assert.same({ "outer/inner", "outer" }, h.pluck(p:regions(2), "symbol"))
    h.fails("empty", p:branches())
    p:close()
  end)

  it("ranks and annotates instructions", function()
    local p = fault_profile { flat = true }
    h.fault(1000)
    p:stop()
    local store = assert(p:instructions(1))[1]
    assert.same({ "touch", 1000 }, { store.function_name, store.samples })
    local rows, sampled = assert(p:annotate("touch", { whole = true })), {}
    for _, row in ipairs(rows) do
      assert.is_string(row.assembly)
      sampled[#sampled + 1] = row.samples > 0 and row.code.address or nil
    end
    assert.same({ store.code.address }, sampled)
    h.contains(rows, "touch in hwpmu_test_system.so: 1,000 samples")
    h.fails("not_found", p:annotate "tuoch")
    p:close()
  end)

  it("ranks processes, threads and modules", function()
    local p = fault_profile { frame_pointers = true }
    h.fault(1000)
    p:stop()
    local pid, name = h.read("/proc/self/stat"):match "^(%d+) %((.*)%)"
    local process, thread = p:processes(1)[1], p:threads(1)[1]
    assert.same({ name, tonumber(pid) }, { process.symbol, process.pid, process.tid })
    assert.same({ name, tonumber(pid) }, { thread.process, thread.tid })
    assert.equal("hwpmu_test_system.so", p:modules(1)[1].symbol)
    assert.equal(0, p:summary().unsampled_events)
    assert.is_nil(p:threads().caveat)
    p:close()
  end)

  it("leaves a region when its function fails", function()
    local p = fault_profile()
    h.raises("mine", p.region, p, "failing", error, "mine")
    h.fault(1000)
    assert.equal("[none]", p:stop():regions(1)[1].symbol)
    p:close()
  end)

  it("gives snapshots while it runs", function()
    local p = fault_profile()
    h.fault(700)
    local first = assert(p:snapshot { reset = true })
    h.fault(900)
    local second = assert(p:snapshot())
    p:close()
    assert.equal(700, h.find(first:top(), "symbol", "touch").samples)
    assert.equal(900, h.find(second:top(), "symbol", "touch").samples)
  end)

  it("writes a recording that gives the same stacks", function()
    local path = h.scratch "perf.data"
    local p = fault_profile { record = path }
    p:region("work", h.fault, 400)
    assert(p:stop())
    local read = assert(hwpmu.profile { stream = hwpmu.replay(path) })
    assert.equal(400, h.find(read:top(), "symbol", "touch").samples)
    assert.equal(p:export "folded", read:export "folded")
    assert.equal("work", read:regions()[1].symbol)
    p:close()
  end)

  it("takes a list of processes", function()
    h.fails("not_found", hwpmu.profile { pid = { 1, 2147483647 }, children = true })
  end)

  it("saves and exports", function()
    local p = fault_profile { flat = true }
    h.fault(400)
    p:stop()
    local starts = { ["pb.gz"] = "\31\139", svg = "<", folded = "" }
    for extension, start in pairs(starts) do
      local path = h.scratch("work." .. extension)
      assert(p:save(path))
      assert.equal(start, h.read(path):sub(1, #start))
    end
    h.contains(p:export "folded", "touch 400\n")
    h.contains(p:export("svg", { title = "a<b" }), "a&lt;b")
    local gzipped = h.file(p:export "pprof")
    h.shell("gzip -t < " .. h.quote(gzipped))
    h.fails("not_found", p:save "/no/such/folder/work.svg")
    p:close()
  end)

  it("ranks data objects and their fields", function()
    local page, objects = system.page_size(), hwpmu.objects()
    local address = system.map(60)
    assert(objects:add_range("rows", address, 60 * page, {
      element_size = 3 * page,
      fields = { key = { 0, page }, payload = { page, 2 * page } },
    }))
    local match = objects:find(address + 4 * page)
    assert.same({ "rows", 1, "payload" }, { match.name, match.element, match.field })
    local p = fault_profile { objects = objects }
    system.touch(address, 60)
    p:stop()
    assert(objects:retire(address))
    assert.is_nil(objects:find(address))
    local row = h.find(p:objects(), "object", "rows")
    assert.same({ 60, "touch" }, { row.samples, row.code.symbol })
    assert.same({}, { row.l1, row.tlb_misses, row.latency_p50 })
    assert.equal(40, h.find(p:fields(), "field", "payload").samples)
    assert.equal(20, h.find(p:accesses(), "field", "key").samples)
    p:close()
  end)

  it("keeps others from the stream that it is reading", function()
    local stream = assert(hwpmu.open_sampler())
    local symbols = stream:symbols()
    local p = assert(hwpmu.profile { stream = stream })
    h.raises("a profile is reading this stream", stream.poll, stream, print)
    h.raises("a profile is reading this stream", symbols.resolve, symbols, 1, system.pid())
    p:stop()
    assert.equal(symbols, symbols:forget(1))
    assert.is_nil(assert(symbols:resolve(1, system.pid())).name)
    p:close()
    stream:close()
  end)

  -- perf script shows two samples in the kernel, both at ffffffffa4c01250.
  it("names another machine's kernel from its kallsyms", h.with_data(pending, function(data)
    local path = os.tmpname()
    local file = assert(io.open(path, "w"))
    file:write("ffffffffa4c01200 T far_fault\nffffffffa4c01300 T _etext\n")
    file:close()
    local stream = hwpmu.replay(data .. "/recordings/plain-skylakex-5.6.data")
    local samples = {}
    for _, row in ipairs(assert(hwpmu.profile { stream = stream, kallsyms = path }):top(1000)) do
      samples[row.symbol] = row.samples
    end
    os.remove(path)
    assert.equal(2, samples.far_fault)
  end))

  it("ranks a real recording's branches", h.with_data(pending, function(data)
    local stream = hwpmu.replay(data .. "/recordings/lbr-any-skylake-4.14.data")
    local p = assert(hwpmu.profile { stream = stream })
    local summary, total = p:summary(), 0
    for _, row in ipairs(assert(p:branches())) do
      total = total + row.count
      assert.is_string(row.source.module .. row.target.module)
    end
    assert.equal(13, p.samples)
    assert.equal(416, total + summary.empty_branches + summary.unmapped_branches)
    assert.is_true(#p:ranges { by = "count" } > 0)
  end))
end)

describe("a registry of code", function()
  it("adds, moves and retires, and remembers when", function()
    local registry = hwpmu.jit()
    assert(registry:add("f", 0x1000, 64, {
      file = "f.lua", time = 10, lines = { { 0, 3 }, { 32, 4, "g.lua" } },
    }))
    assert(registry:move(0x1000, 0x2000, 20))
    assert(registry:retire(0x2000, 30))
    assert.same({ name = "f", address = 0x1000, length = 64, file = "f.lua", line = 3 },
      registry:find(0x1001, 15))
    assert.equal("g.lua", registry:find(0x2020, 25).file)
    assert.is_nil(registry:find(0x2020))
    h.fails("not_found", registry:retire(0x3000))
  end)

  it("writes a perf map, and loads one", function()
    local folder = h.tree { ["./empty"] = "" }
    local registry = assert(hwpmu.jit { perf_map = true, folder = folder })
    assert(registry:add("my function", 0x1000, 0x40)):close()
    local path = ("%s/perf-%d.map"):format(folder, system.pid())
    assert.equal("1000 40 my function\n", h.read(path))
    assert.equal(1, hwpmu.jit():load(path))
  end)
end)
