local hwpmu = require "hwpmu"
local h = require "support.helpers"

local MODEL = os.getenv "HWPMU_BUILD_DIR" .. "/tests/support/resctrl_model/resctrl-model"
local MIB = 1024 * 1024

describe("cache monitoring, on the model of resctrl,", function()
  local root, commands, answers, context

  local function command(line)
    commands:write(line, "\n")
    commands:flush()
    return assert(answers:read():match "^ok ?(.*)")
  end

  local function on_model(name, test)
    it(name, function()
      root = h.tree { ["./.keep"] = "" }
      os.remove(root .. "/.keep")
      local fifo = h.scratch "answers"
      h.shell("mkfifo " .. h.quote(fifo))
      commands = io.popen(("%s %s >%s"):format(h.quote(MODEL), h.quote(root), h.quote(fifo)), "w")
      answers = io.open(fifo)
      context = hwpmu.Context { root = root }
      finally(function()
        context:close()
        h.collect()
        commands:close()
        answers:close()
      end)
      if answers:read() ~= "ready" then
        assert.is_nil(os.getenv "CI", "CI must be able to mount the model")
        return pending "this user may not mount FUSE filesystems"
      end
      command "spawn 100 100 system.slice/db.service"
      command "spawn 200 200 system.slice/web.service"
      command "work 100 0 4M 1G"
      test()
    end)
  end

  on_model("surveys and ranks the cgroups", function()
    local survey = assert(context:cqm_survey())
    command "advance 1000"
    h.contains(assert(survey:read()):rates(), "system.slice/web.service")
    local db, web, machine = (table.unpack or unpack)(survey:tenants())
    assert.same({ "system.slice/db.service", "cgroup" }, { db.name, db.kind })
    assert.near(tonumber(command("truth " .. db.cgroup):match "%S+"),
      tonumber(db.usage.domains[1].occupancy.value), MIB / 100)
    assert.same({ 0, "machine" }, { tonumber(web.usage.occupancy.value), machine.kind })
    h.contains(assert(survey:text(0)), "cache domain 0,")
    survey:close()
    local _, err = context:cqm_survey("system.slice/db.service", "nothing")
    assert.equal("not_found", err.reason)
  end)

  on_model("reads a cgroup's occupancy, and cleans up", function()
    local group = assert(context:cqm_group { cgroup = "system.slice/db.service", name = "db" })
    command "advance 1000"
    local usage = assert(group:read())
    local truth = tonumber(command("truth system.slice/db.service"):match "%d+")
    assert.is_true(truth > 3 * MIB)
    assert.near(truth, usage.occupancy.value, 0.05 * truth)
    assert.same({ "estimated", true, "bytes", true, 1, "db" }, { usage.occupancy.status,
      usage.occupancy.lower_bound, usage.occupancy.unit, usage.occupancy.simulated, usage.members,
      group.name })
    h.contains(tostring(usage.occupancy), "a lower bound")
    assert.equal(0, usage.domains[1].domain)
    group:close()
    assert.equal("", h.shell("ls " .. h.quote(root .. "/sys/fs/resctrl/mon_groups")))
  end)

  on_model("reads another tool's group, and has nil for a counter without a number", function()
    local pod = root .. "/sys/fs/resctrl/mon_groups/pod7"
    assert(require("lfs").mkdir(pod))
    local group = assert(context:cqm_group { existing = "mon_groups/pod7" })
    command "force mon_groups/pod7/mon_data/mon_L3_00/llc_occupancy Unavailable"
    local domain = group:read().domains[1]
    assert.same({ nil, "not_measured" }, { domain.occupancy.value, domain.occupancy.status })
    assert.same({ "unavailable" }, domain.notes)
    group:close()
  end)

  on_model("has a monitor for members, budgets and readings", function()
    local monitor = assert(context:cqm_monitor { max_ids = 1, lock_timeout = 0.5 })
    local group = assert(monitor:group { pid = 100, name = "db" })
    assert.is_nil((monitor:group { pid = 200 }))
    assert.equal(2, assert(group:add { pid = 200 }):read().members)
    assert.equal(1, assert(group:remove { pid = 200 }):read().members)
    h.raises("one of pid, tid and cpu", group.add, group, { pid = 1, cpu = 1 })
    assert.equal(0, monitor:tick())
    local info = assert(monitor:set_threshold(MIB)):info()
    assert.same({ "resctrl", 1, 1 }, { info.source, info.ids_held, info.id_budget })
    assert.near(MIB, info.threshold, MIB / 8)
    assert.is_table(h.find(monitor:entries(), "owner", "self"))
    h.contains(hwpmu.prometheus(monitor:read()), 'group="db"')
    monitor:close()
    group:close()
  end)
end)
