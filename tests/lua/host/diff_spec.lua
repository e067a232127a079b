local hwpmu = require "hwpmu"
local h = require "support.helpers"

local function faults(pages, period)
  local p = assert(hwpmu.profile("page-faults", { period = period, user_only = true }))
  h.fault(pages)
  return assert(p:stop())
end

describe("a diff", function()
  it("ranks the change between profiles of different rates", function()
    local before, after = faults(1000, 1), faults(4000, 4)
    local diff = assert(hwpmu.diff(before, after))
    local rows = assert(diff:top(1))
    assert.same({ 1, "touch", "events", 1000, false },
      { #rows, rows[1].symbol, rows[1].unit, rows[1].before, rows[1].within_noise })
    assert.is_near(3000, rows[1].change, 16)
    assert.equal("[all]", rows.total.symbol)
    assert.is_table(rows.notes)
    h.contains(diff, "touch")
    h.contains(diff:lines(1)[1].file, "support/system.c")
    h.contains(diff:export "svg", "within sampling noise")
    local path = h.scratch "diff.folded"
    assert.equal(diff, diff:save(path))
    assert.matches(";touch %d+ %d+\n", h.read(path))
    h.fails("empty", diff:branches())
    assert.is_true(hwpmu.diff(before, before):top()[1].within_noise)
    after:close()
    h.raises("closed", diff.top, diff)
    before:close()
  end)

  it("refuses what is not two profiles of one event", function()
    local before, after = faults(10, 1), assert(hwpmu.profile "cpu-clock")
    h.fails("bad_input", hwpmu.diff(before, after))
    h.raises("hwpmu.Profile expected", hwpmu.diff, before, "perf.data")
    before:close()
    after:close()
  end)
end)
