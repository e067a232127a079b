local hwpmu = require "hwpmu"
local h = require "support.helpers"

-- The interpreter's own page faults come on top.
local function assert_faults(expected, value)
  assert.is_true(value >= expected and value < expected + 200, tostring(value))
end

describe("counters", function()
  local c
  before_each(function()
    c = assert(hwpmu.counters("task-clock", "page-faults"))
  end)
  after_each(function()
    c:close()
  end)

  -- A counter that never ran must not look like one that counted nothing.
  it("are not measured, and never zero, before they run", function()
    assert.is_nil(c["page-faults"].value)
    assert.equal("not_measured", c["page-faults"].status)
    assert.equal("not measured", tostring(c["page-faults"]))
  end)

  it("are the usual ones for any user, and say why some are left out", function()
    h.shell(h.ordinary_script [[
      local usual = assert(require("hwpmu").counters())
      usual:measure(string.rep, "x", 1000000)
      assert(#usual.names == 8 and usual["task-clock"].value > 0)
      for name, value in pairs(usual:totals()) do
        local refusal = usual.refusals[name]
        assert((refusal ~= nil) == (value.cause == "the kernel refused the event"), name)
        assert(not refusal or refusal.message:find(name, 1, true) and value.value == nil, name)
      end]])
  end)

  it("estimate a clock's time in user space, and say so", function()
    local clock = assert(hwpmu.counters { "task-clock:u", skip_refused = true })
    clock:measure(h.fault, 20000)
    assert.equal("estimated", clock["task-clock:u"].status)
    h.contains(tostring(clock["task-clock:u"]), "ignore modifiers")
    clock:close()
  end)

  it("count a function, from zero each time", function()
    c:measure(h.fault, 3000)
    c:measure(h.fault, 1000)
    h.fault(1000)
    local faults = c["page-faults"]
    assert_faults(1000, faults.value)
    assert.same({ "exact", "process", "" }, { faults.status, faults.scope, faults.unit })
    assert.matches("^1%d%d%d %(exact, process", tostring(faults))
    assert.equal(math.type and "integer", math.type and math.type(faults.value))
    assert.is_true(c:totals()["task-clock"].value > 0)
  end)

  it("print in the same words as in C and Python", function()
    local cases = 0
    for line in h.read("tests/support/status_words.tsv"):gmatch "\n([^\n]+)" do
      local status, coverage, age, flags, words = line:match "^(.-)\t(.-)\t(.-)\t(.-)\t(.*)$"
      local value = setmetatable({
        value = status ~= "not_measured" and 10 or nil,
        unit = "",
        status = status,
        coverage = tonumber(coverage),
        age_ns = tonumber(age),
      }, getmetatable(c["page-faults"]))
      for flag in flags:gmatch "[%w_]+" do
        value[flag] = true
      end
      assert.equal(value.value and "10 (" .. words .. ")" or words, tostring(value))
      cases = cases + 1
    end
    assert.is_true(cases > 10)
  end)

  it("count calls that nest as one", function()
    c:measure(function()
      h.fault(1000)
      c:measure(h.fault, 100)
      h.fault(1000)
    end)
    h.fault(1000)
    assert_faults(2100, c["page-faults"].value)
  end)

  it("pass results and errors through, and stop either way", function()
    assert.same({ "a", nil, "b" }, { c:measure(select, 1, "a", nil, "b") })
    local mine = {}
    assert.equal(mine, select(2, pcall(c.measure, c, error, mine)))
    h.fault(1000)
    assert_faults(0, c["page-faults"].value)
  end)

  it("measure a waiting command from its exec", function()
    local go = h.quote(h.scratch "go")
    h.shell("mkfifo " .. go)
    local work = h.script [[require("support.helpers").fault(5000)]]
    local command = io.popen(("echo $$; read line <%s; exec %s"):format(go, work))
    local its = assert(hwpmu.counters("page-faults", { pid = command:read "*n", on_exec = true }))
    h.shell("echo >" .. go)
    command:close()
    assert.is_true(its["page-faults"].value >= 5000)
    its:close()
  end)

  it("name their events for a wrong key", function()
    assert.same({ "task-clock", "page-faults" }, c.names)
    h.raises("there are: task-clock, page-faults", function()
      return c.cycles
    end)
  end)

  it("give readings, as rows, as a table and for Prometheus", function()
    local named = assert(hwpmu.counters({ "page-faults" }, { name = 'a "b"' }))
    named:measure(h.fault, 500)
    local reading = assert(named:read())
    named:close()
    local row = reading["page-faults"]
    assert_faults(500, row.value.value)
    assert.equal('a "b"', row.labels.group)
    assert.equal("page-faults", reading.rows[1].name)
    assert.is_true(reading.time > 0)
    h.contains(reading, "page-faults")
    h.contains(hwpmu.prometheus(reading), 'group="a \\"b\\""')
    h.contains(hwpmu.prometheus(reading), "} " .. row.value.value .. "\n")
  end)
end)
