-- The five simulated units, under a real kernel. Each is scripted, so the answers are known.
local hwpmu = require "hwpmu"
local h = require "support.helpers"

local function sim(unit, commands)
  h.write("/sys/kernel/debug/hwpmu_sim/" .. unit .. "/control", commands .. "\n")
end

-- Works until the stream has a sample that `wanted` accepts.
local function await(stream, wanted)
  local found
  for _ = 1, 500 do
    h.spin(0.01)
    assert(stream:poll(function(s)
      found = found or wanted(s) and s
    end))
    if found then
      stream:close()
      return found
    end
  end
  error "no such sample came"
end

local function iommu_events(count, modifier)
  local events = {}
  for i = 1, count do
    events[i] = ("amd_iommu_0/mem_trans_total,name=e%d/%s"):format(i, modifier or "")
  end
  return assert(hwpmu.counters(events, { scope = "machine" }))
end

describe("on the simulated units,", function()
  it("the doctor finds all five, and says that they are simulated", function()
    local findings = assert(hwpmu.doctor("ibs", "lbr", "cqm", "iommu", "24x7"))
    assert.same({ true, true, true, true, true }, h.pluck(findings, "available"))
    assert.same({ true, true, true, true, true }, h.pluck(findings, "simulated"))
  end)

  it("IBS gives a load with its address and latency", function()
    sim("ibs", "clear\nop data=0x70003 data3=0x12300020081 linear=0xffff888012345679")
    local s = await(assert(hwpmu.open_ibs { period = 65536 }), function(s) return s.ibs end)
    assert.same({ true, false, 0x123, 7, "ffff888012345679", true },
      { s.ibs.is_load, s.ibs.is_store, s.ibs.miss_latency, s.ibs.tag_to_retire,
        h.hex(s.ibs.data_address), s.simulated })
    assert.is_nil(s.ibs.physical_address)
    assert.same(s.ibs, s.ibs_registers:decode_op())
    s = await(assert(hwpmu.open_memory { period = 65536 }), function(m) return m.memory end)
    assert.same({ true, 0x123 }, { s.memory.is_load, s.memory.latency })
  end)

  it("IBS gives fetches", function()
    local s = await(assert(hwpmu.open_ibs("fetch", { period = 65536 })), function(s)
      return s.ibs_fetch
    end)
    assert.same({ 65536, false }, { s.ibs_fetch.period, s.ibs_fetch.l1_miss })
    assert.is_nil(s.ibs)
  end)

  it("LBR gives its layout and its branches", function()
    local layout = assert(hwpmu.lbr_stack())
    assert.same({ "legacy", 32, 5, 0x680, true },
      { layout.kind, layout.depth, layout.format, layout.from_msr, layout.simulated })
    sim("lbr", "clear\nbranch cond 0x1000 0x2000 cycles=9 mispredicted=1")
    local stream = assert(hwpmu.open_lbr { period = 100000, types = false })
    local b = await(stream, function(s) return s.branches[1] end).branches[1]
    assert.same({ 0x1000, 0x2000, 9, true }, { b.source, b.target, b.cycles, b.mispredicted })
  end)

  it("an IOMMU counts one device", function()
    local e = hwpmu.encode("amd_iommu_0/mem_trans_total,devid=0x10,devid_mask=0xffff/")[1]
    assert.same({ "amd_iommu_0", 0x1005, 0xffff }, { e.pmu, e.config, e.config1 })
    assert.equal(2, #hwpmu.iommus())
    local c = assert(hwpmu.counters_iommu("mem_trans_total", {
      iommu = 1, filter = { devid = 0x310 },
    }))
    c:measure(sim, "iommu", "dma 1 mem_trans_total 1000 devid=0x310\ndma 1 mem_trans_total 7")
    assert.same({ 1000, true }, { c.mem_trans_total.value, c.mem_trans_total.simulated })
    c:close()
  end)

  it("an event that never got a counter is nil", function()
    local pinned, starved = iommu_events(8, "D"), iommu_events(1)
    pinned:measure(starved.measure, starved, sim, "iommu", "dma 0 mem_trans_total 1000")
    local value = starved.e1
    pinned:close()
    starved:close()
    assert.is_nil(value.value)
    assert.equal("not_measured", value.status)
    assert.matches("^not measured: an event got no turn", tostring(value))
  end)

  it("twelve events on eight counters are estimated from the bursts that each saw", function()
    local c, seen = iommu_events(12), 0
    c:measure(function()
      for _ = 1, 100 do
        sim("iommu", "dma 0 mem_trans_total 1000")
        h.spin(0.005)
      end
    end)
    local totals = c:totals()
    c:close()
    for _, value in pairs(totals) do
      assert.equal("estimated", value.status)
      assert.is_true(value.coverage > 0 and value.coverage < 1)
      local bursts = value.value * value.coverage / 1000
      assert.near(math.floor(bursts + 0.5), bursts, 0.01)
      seen = seen + math.floor(bursts + 0.5)
    end
    assert.is_true(seen > 0 and seen <= 8 * 100, seen)
  end)

  it("24x7 has a catalog, and a count beyond a double's reach is exact", function()
    local names = {}
    for e in hwpmu.catalog_24x7() do
      names[e.name] = e.offset
    end
    assert.equal(0x20, names.SIM_MEMORY_READS)
    local c = assert(hwpmu.counters_24x7("SIM_MEMORY_READS", { indexes = { 0, 1 } }))
    c:measure(sim, "24x7", "add chip 0 0x20 0x20000000000000\nadd chip 1 0x20 1")
    assert.equal("20000000000001", h.hex(c.SIM_MEMORY_READS.value))
    h.contains(c.SIM_MEMORY_READS, "9007199254740993 (exact, chip, simulated)")
    c:close()
  end)

  it("the module's cache monitoring sees what this process loads", function()
    h.write("/sys/bus/event_source/devices/hwpmu_cqm/warmup_ms", "0\n")
    local group = assert(hwpmu.cqm_group())
    sim("cqm", ("fill %d 3145728"):format(jit and 1 or 0))
    local occupancy = assert(group:read()).occupancy
    assert.same({ 3145728, true }, { occupancy.value, occupancy.simulated })
    group:close()
  end)
end)
