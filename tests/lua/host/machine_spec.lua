local hwpmu = require "hwpmu"
local h = require "support.helpers"

local IOMMU = "sys/bus/event_source/devices/amd_iommu_0/"

local function amd_machine()
  return assert(hwpmu.Context {
    root = h.tree {
      [IOMMU .. "type"] = "11",
      [IOMMU .. "cpumask"] = "0",
      [IOMMU .. "format/csource"] = "config:0-7",
      [IOMMU .. "format/devid"] = "config:8-23",
      [IOMMU .. "format/devid_mask"] = "config1:0-15",
      [IOMMU .. "format/wide"] = "config2:0-63",
      [IOMMU .. "events/mem_trans_total"] = "csource=0x05",
      ["sys/devices/system/cpu/online"] = "0-1",
    },
  })
end

describe("a context", function()
  it("encodes events by its own machine's formats", function()
    local list = amd_machine():encode "amd_iommu_0/mem_trans_total,devid=0x10,devid_mask=0xffff/"
    local e = list[1]
    assert.same({ 1, "amd_iommu_0", 11, 0x1005, 0xffff, 0 },
      { #list, e.pmu, e.type, e.config, e.config1, e.config2 })
  end)

  it("keeps every bit of an encoding", function()
    local list = assert(amd_machine():encode "amd_iommu_0/csource=1,wide=0xfedcba9876543211/")
    assert.equal("fedcba9876543211", h.hex(list[1].config2))
  end)

  it("lists its PMUs, events and IOMMUs", function()
    local machine = amd_machine()
    local pmu = machine:pmus()[1]
    assert.same({ "amd_iommu_0", 11, "0", "config:8-23" },
      { pmu.name, pmu.type, pmu.cpus, pmu.fields.devid })
    assert.same({ "amd_iommu_0/mem_trans_total/" }, h.pluck(machine:events "amd_iommu", "name"))
    assert.same({ { name = "amd_iommu_0", number = 0, cpu = 0, simulated = false } },
      machine:iommus())
    h.fails("not_found", machine:find_iommu "0000:41:00.0")
  end)

  it("takes whole floats in lists of numbers", function()
    local _, err = hwpmu.counters("task-clock", { cpus = { 8000 / 2 } })
    h.contains(err, "CPU 4000 is not online")
  end)

  it("says why a unit is missing, as the doctor does", function()
    local machine = amd_machine()
    local _, err = machine:open_ibs { period = 65536 }
    local finding = machine:doctor("ibs")[1]
    assert.same({ "ibs", false, err.reason, err.remedy },
      { finding.feature, finding.available, finding.reason, finding.remedy })
    assert.is_nil((machine:lbr_stack()))
    assert.is_nil((machine:open_lbr()))
    assert.is_nil((machine:open_memory()))
    assert.is_nil((machine:counters_24x7 "PM_X"))
    assert.is_nil((machine:cqm_group()))
  end)

  it("logs to a Lua function", function()
    local lines = {}
    local context = hwpmu.Context {
      log_level = "debug",
      log = function(level, text)
        lines[#lines + 1] = level .. " " .. text
      end,
    }
    assert(context:counters "page-faults"):close()
    assert.matches("debug [^\n]*type=1", table.concat(lines, "\n"))
  end)

  it("may be closed before what it opened, but not used after", function()
    local context = hwpmu.Context()
    local counters = context:counters "page-faults"
    context:close()
    counters:measure(h.fault, 5)
    assert.is_true(counters["page-faults"].value >= 5)
    h.raises("this Context is closed", context.doctor, context)
  end)
end)

describe("the doctor", function()
  it("finds the timer here, and gives a reason for whatever is missing", function()
    local findings = assert(hwpmu.doctor())
    assert.is_true(h.find(findings, "feature", "timer").available)
    for _, finding in ipairs(findings) do
      assert.equal(finding.available, finding.reason == nil)
    end
    assert.same({ "timer", "24x7" }, h.pluck(hwpmu.doctor("timer", "24X7"), "feature"))
  end)

  it("prints its findings", function()
    local findings = amd_machine():doctor "24x7"
    local row = findings[1]
    assert.equal("24x7     no   " .. row.message .. "\n              " .. row.remedy,
      tostring(findings))
  end)
end)

describe("saved registers", function()
  it("of IBS decode as perf decodes them", h.with_data(pending, function(data)
    local checked = 0
    local published = require("dkjson").decode(h.read(data .. "/ibs-vectors.json"))
    for _, vector in ipairs(published.vectors) do
      local saved = vector.registers
      if vector.kind == "fetch" and saved.IbsFetchPhysAd and vector.decoded_by_perf_6_1 then
        local values = {}
        for i, name in ipairs { "ibs_fetch_ctl", "IbsFetchLinAd", "IbsFetchPhysAd" } do
          values[i] = h.u64(saved[name]:sub(3))
        end
        local registers = hwpmu.IbsRegisters { values = values, caps = 0xff, family = 0x17 }
        local fetch = registers:decode_fetch()
        local perf = vector.decoded_by_perf_6_1.fields.ibs_fetch_ctl
        assert.same({ h.hex(values[2]), perf.MaxCnt, perf.Comp == 1, perf.L1TlbMiss == 1 },
          { h.hex(fetch.address), fetch.period, fetch.completed, fetch.l1_tlb_miss })
        checked = checked + 1
      end
    end
    assert.is_true(checked > 0)
  end))

  it("of IBS leave out what has no valid bit", function()
    local function op(data3)
      local kernel = h.u64 "ffff888012345679"
      local values = { 0x61000, 0x401000, 7 * 0x10000 + 3, 0, h.u64(data3), kernel, 0x5000 }
      return hwpmu.IbsRegisters({ values = values, caps = 0xff, family = 0x17 }):decode_op()
    end
    -- A load that missed for 0x123 cycles; then the same without its linear address's valid bit.
    local valid, invalid = op "12300020081", op "12300000081"
    assert.same({ true, false, 0x123, 7, "ffff888012345679" },
      { valid.is_load, valid.is_store, valid.miss_latency, valid.tag_to_retire,
        h.hex(valid.data_address) })
    assert.is_nil(valid.physical_address)
    assert.is_nil(invalid.data_address)
  end)

  it("of LBR come out newest first", function()
    local layout = hwpmu.LbrLayout { kind = "legacy", depth = 4, format = 3 }
    local mispredicted = h.u64 "8000000000000020"
    local branches = assert(layout:decode {
      sources = { 0x10, mispredicted, 0x30, 0x40 },
      targets = { 0x11, 0x21, 0x31, 0x41 },
      tos = 1,
    })
    assert.same({ 0x20, 0x10, 0x40, 0x30 }, h.pluck(branches, "source"))
    assert.same({ true, false, false, false }, h.pluck(branches, "mispredicted"))
    h.raises("every entry", layout.decode, layout, { sources = { 1, 2 }, targets = { 1 } })
  end)
end)

describe("a 24x7 catalog", function()
  local STEM = "/catalogs/power8-2015-08-rebuilt"

  it("gives its usable events in a loop", h.with_data(pending, function(data)
    local expected, found = {}, {}
    for _, row in ipairs(h.tsv(data .. STEM .. ".events.tsv")) do
      if row.status == "ok" then
        table.insert(expected, { tonumber(row.index), tonumber(row.domain), tonumber(row.offset) })
      end
    end
    for e in hwpmu.catalog_24x7(data .. STEM .. ".bin") do
      found[#found + 1] = { e.index, e.domain, e.offset }
    end
    assert.equal(337, #expected)
    assert.same(expected, found)
  end))

  it("finds, expands, lists and evaluates", h.with_data(pending, function(data)
    local catalog = assert(hwpmu.catalog_24x7 { data = h.read(data .. STEM .. ".bin") })
    local header = catalog.header
    assert.same({ 8, "20150810113440", 64 }, { header.version, header.timestamp, header.pages })
    assert.equal(0xe0, catalog:find("hpm_0thrd_non_idle_ccyc").offset)
    assert.same({ 0xe0 }, { catalog.HPM_0THRD_NON_IDLE_CCYC.offset, catalog.HPM_NOTHING })
    assert.equal(5, #catalog:expand "HPM_0THRD_NON_IDLE_CCYC")
    local formula, event = (table.unpack or unpack)(catalog:search "read mc1")
    assert.same({ "TOTAL_MC1_READ_BW", "chip" }, { formula.name, event.domain })
    local counts = { 337, 1330, 139, 36 }
    assert.same(counts,
      { header.usable_count, header.event_count, header.group_count, header.formula_count })
    assert.same(counts, { #catalog:events(), #catalog:events { skipped = true }, #catalog:groups(),
      #catalog:formulas() })
    assert.is_true(#catalog:schemas()[1].fields > 0)
    assert.equal(3.5, catalog:evaluate("(a + b) / 2", { a = 3, b = 4 }))
    h.fails("not_found", catalog:find "HPM_NOTHING")
    assert.equal(catalog, catalog:check())
  end))

  it("raises in a loop that reaches damage", h.with_data(pending, function(data)
    local bytes = h.read(data .. STEM .. ".bin")
    local at = bytes:find("HPM_4THRD_NON_IDLE_CCYC", 1, true)
    local damaged = bytes:sub(1, at - 40) .. ("\255"):rep(4096) .. bytes:sub(at - 39 + 4096)
    local count = 0
    local ok, err = pcall(function()
      for _ in assert(hwpmu.catalog_24x7 { data = damaged }) do
        count = count + 1
      end
    end)
    assert.same({ false, "bad_data" }, { ok, err.reason })
    assert.is_true(count > 0)
  end))
end)
