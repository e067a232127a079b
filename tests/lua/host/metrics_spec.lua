local hwpmu = require "hwpmu"
local h = require "support.helpers"

local function zen5()
  return assert(hwpmu.Context {
    root = h.tree {
      ["proc/cpuinfo"] = "vendor_id: AuthenticAMD\ncpu family: 26\nmodel: 2",
      ["sys/bus/event_source/devices/cpu/type"] = "4",
      ["sys/devices/system/cpu/online"] = "0-1",
    },
  })
end

describe("metrics", function()
  it("are listed with their formulas, and with events that encode", function()
    local machine = zen5()
    local metrics = assert(machine:metrics())
    local retiring = h.find(metrics, "name", "retiring")
    assert.equal("ex_ret_ops / (8 * cycles)", retiring.formula)
    assert.equal("ratio", retiring.unit)
    assert.is_true(retiring.available and retiring.topdown and not retiring.shared)
    local encodings = assert(machine:encode(retiring.events))
    assert.same({ "ex_ret_ops", "cycles" }, h.pluck(encodings, "name"))
    assert.is_false(h.find(metrics, "name", "power").available)
  end)

  it("are counted, or say why not", function()
    local c = assert(hwpmu.counters { "task-clock", "ipc", skip_refused = true })
    c:measure(h.spin, 0.02)
    assert.equal("instructions/cycle", c.ipc.unit)
    assert.is_true(c.ipc.value and c.ipc.value > 0 or c.refusals.ipc.remedy ~= "")
    h.contains(h.fails("bad_input", hwpmu.topdown(c:read())).message, "no backend_bound")
    c:close()
  end)

  it("are suggested for a misspelt name", function()
    h.contains(h.fails("not_found", hwpmu.counters "l2_mis_rate").remedy, "l2_miss_rate")
  end)
end)
