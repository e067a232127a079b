local hwpmu = require "hwpmu"
local h = require "support.helpers"
local lfs = require "lfs"

local function files(folder, pattern)
  local texts = {}
  for name in lfs.dir(folder) do
    texts[#texts + 1] = name:find(pattern) and h.read(folder .. "/" .. name) or nil
  end
  return table.concat(texts, "\n")
end

local NOT_BOUND = {
  hwpmu_short_name = "a ranking prints as the library renders it, with short names",
  hwpmu_stream_run = "run is a loop in Lua, so that callbacks never run inside the library",
  hwpmu_stream_background_begin = "a Lua state belongs to one thread",
  hwpmu_stream_background_end = "a Lua state belongs to one thread",
}

-- The names of the C functions that the Lua files or the hand-written C use.
local function bound_functions()
  local bound = {}
  local lua = files("bindings/lua/hwpmu", "%.lua$") .. h.read "bindings/lua/hwpmu.lua"
  for name in lua:gmatch "native%.(hwpmu_[%w_]+)" do
    bound[name] = true
  end
  for name in files("bindings/lua/native", "%.c$"):gmatch "(hwpmu_[%w_]+)%(" do
    bound[name] = true
  end
  for name in h.read("bindings/hwpmu.i"):gmatch "\nHWPMU_HANDLE%(([%w_]+)%)" do
    bound[name .. "_close"] = true
  end
  bound.hwpmu_free = h.read("bindings/lua/native/handles.i"):find "hwpmu_free" ~= nil
  return bound
end

describe("the module", function()
  it("binds every public C function, or says why not", function()
    local bound, wrong, declared = bound_functions(), {}, {}
    for name in files("include/hwpmu", "%.h$"):gmatch "\nHWPMU_API[^(;]-(hwpmu_[%w_]+)%(" do
      declared[name] = true
      if (bound[name] or false) == (NOT_BOUND[name] ~= nil) then
        wrong[#wrong + 1] = name
      end
    end
    assert.same({}, wrong)
    assert.is_true(declared.hwpmu_open_ibs and declared.hwpmu_24x7_catalog_header)
    for name in pairs(NOT_BOUND) do
      assert.is_true(declared[name], name)
    end
  end)

  it("uses no C name that does not exist", function()
    local native, used = require "hwpmu.native", {}
    for name in files("bindings/lua/hwpmu", "%.lua$"):gmatch "[^.]native%.([%w_]+)" do
      assert.is_not_nil(native[name], name)
      used[name] = true
    end
    assert.is_true(used.hwpmu_open_sampler)
  end)

  it("finds events by words in their descriptions", function()
    local found = assert(hwpmu.Context(h.tree {}):find_events "FAULTS waited")
    assert.equal(1, #found)
    assert.equal("major-faults", found[1].name)
    h.contains(found[1].description, "disk")
  end)

  it("names Lua's calls and options in its errors, and not C's", function()
    h.contains(h.fails("not_found", hwpmu.encode "no-such-event").remedy, "hwpmu.events() lists")
    local stream = assert(hwpmu.open_sampler())
    local err = h.fails("bad_input", hwpmu.profile { stream = stream, user_only = true })
    h.contains(err.message, "user_only = true can't be set")
    stream:close()
    local intel = h.tree { ["proc/cpuinfo"] = "processor : 0\nvendor_id : GenuineIntel" }
    h.contains(hwpmu.Context(intel):doctor("ibs")[1].remedy, "hwpmu.open_sampler()")
  end)

  it("takes Python's keywords for leading arguments", function()
    h.contains(h.fails("not_found", hwpmu.replay { path = "missing.data" }), "missing.data")
    h.contains(h.fails("not_found", hwpmu.events { pmu = "missing" }), "missing")
  end)

  it("exports these names and no others", function()
    local exported = {}
    for name in pairs(hwpmu) do
      exported[#exported + 1] = name
    end
    table.sort(exported)
    assert.equal(
      "Context Error IbsRegisters LbrLayout catalog_24x7 counters counters_24x7 counters_iommu "
        .. "cqm_group cqm_monitor cqm_survey "
        .. "diff doctor encode events find_events find_iommu iommus jit lbr_stack metrics "
        .. "objects open_ibs open_lbr open_memory open_sampler pmus profile prometheus replay "
        .. "topdown version",
      table.concat(exported, " "))
    for _, name in ipairs(exported) do
      h.contains(h.read "doc/lua.md", "hwpmu." .. name)
    end
  end)

  it("sets no global, and prints nothing", function()
    local output = h.shell(h.script [[
      local before = {}
      for name in pairs(_G) do before[name] = true end
      local hwpmu = require "hwpmu"
      hwpmu.doctor()
      hwpmu.profile():close()
      for name in pairs(_G) do assert(before[name], name) end]])
    assert.equal("", output)
  end)

  it("has the headers' version, and so has the rockspec", function()
    local version = h.read("include/hwpmu/base.h"):match 'HWPMU_VERSION "(.-)"'
    assert.equal(version, hwpmu.version)
    h.contains(h.read("hwpmu-" .. version .. "-1.rockspec"), 'version = "' .. version .. '-1"')
  end)

  it("runs the programs in its manual, also for an ordinary user", function()
    local count = 0
    for program in h.read("doc/lua.md"):gmatch "```lua\n(.-)```" do
      if jit or not program:find "luajit" then
        local folder = h.tree { ["./empty"] = "" }
        h.shell(("cd %s && %s"):format(h.quote(folder), h.script(program)))
        h.shell(h.ordinary_script(program))
        count = count + 1
      end
    end
    assert.is_true(count >= 2)
  end)
end)

describe("an expected failure", function()
  it("is nil and an error with a reason, an errno and a message", function()
    local err = h.fails("not_found", hwpmu.replay "/no/such/recording")
    assert.equal(hwpmu.Error, getmetatable(err))
    assert.equal(2, err.errno)
    h.contains(err.message, "/no/such/recording")
    h.contains("failed: " .. err, "failed: " .. err.message)
  end)

  it("shows its message when it is asserted", function()
    local output = h.shell(h.script [[assert(require("hwpmu").counters "task-clok")]], 1)
    h.contains(output, "task-clok")
    h.contains(output, "task-clock")
  end)
end)

describe("misuse", function()
  local cases = {
    { "no option 'peroid'; it has", hwpmu.open_sampler, { peroid = 1 } },
    { "option 'period' of open_sampler: at least 0", hwpmu.open_sampler, { period = -1 } },
    { "whole number expected, got 1.5", hwpmu.open_sampler, { period = 1.5 } },
    { "whole number expected, got string", hwpmu.open_sampler, { period = "1" } },
    { "exact whole number expected", hwpmu.open_sampler, { period = 2 ^ 60 } },
    { "at most 4294967295", hwpmu.open_sampler, { ring_bytes = 2 ^ 32 } },
    { "boolean expected, got number", hwpmu.open_sampler, { user_only = 0 } },
    { "'adr' is not one of: ip, tid", hwpmu.open_sampler, { fields = { "adr" } } },
    { "a list of names expected", hwpmu.open_sampler, { fields = { addr = true } } },
    { "different targets", hwpmu.counters, { "task-clock", pid = 1, tid = 1 } },
    { "the list is empty", hwpmu.counters, { "task-clock", cpus = {} } },
    { "NUL byte", hwpmu.replay, "perf.data\0x" },
    { "got 'path' twice", hwpmu.replay, { "a", path = "b" } },
    { "hwpmu.Stream expected", hwpmu.profile, { stream = {} } },
    { "takes a table of options", hwpmu.jit, "x" },
  }
  for _, case in ipairs(cases) do
    it("raises: " .. case[1], function()
      h.raises(case[1], case[2], case[3])
    end)
  end
end)
