local hwpmu = require "hwpmu"
local h = require "support.helpers"
local recording = require "support.recording"

describe("data that nothing registered", function()
  it("is named by its mapping", function()
    local p = assert(hwpmu.profile("page-faults", { period = 1, user_only = true, memory = true }))
    h.fault(3000)
    assert(p:stop())
    local row = assert(p:objects(1))[1]
    assert.same({ "[anonymous]", "touch" }, { row.object, row.code.symbol })
    assert.is_true(row.samples >= 3000 and not p:summary().memory)
    p:close()
  end)

  it("has its cache lines, with their offsets and verdicts", function()
    local loads = { { 1, 0x1000, 80 }, { 2, 0x1008, 100 }, { 2, 0x1008, 120 }, { 3, 0x2000, 70 } }
    local stream = assert(hwpmu.replay(h.file(recording.of_modified_loads(loads))))
    local p = assert(hwpmu.profile { stream = stream })
    local lines = assert(p:cache_lines())
    local first, offset = lines[1], lines[1].offsets[2]
    assert.same({ 2, "1000", "false" }, { #lines, h.hex(first.address), first.sharing })
    assert.same({ 3, 100, { 1, 2 } }, { first.modified_loads, first.latency_mean, first.threads })
    assert.same({ 8, 220, { 2 } }, { offset.offset, offset.latency_total, offset.threads })
    assert.is_nil(lines[2].sharing)
    h.contains(tostring(lines), "0x1000")
    p:close()
  end)
end)
