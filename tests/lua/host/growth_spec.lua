local h = require "support.helpers"

describe("a service", function()
  it("does not keep the names that it has looked up", function()
    -- The texts come to 80 MB.
    local growth = h.shell(h.script [[
      local hwpmu = require "hwpmu"
      local function peak()
        return tonumber(io.open("/proc/self/status"):read("*a"):match "VmHWM:%s*(%d+)")
      end
      local code, objects = hwpmu.jit(), hwpmu.objects()
      local profile = assert(hwpmu.profile { jit = code, objects = objects })
      -- It has then had all the samples from the times below.
      assert(profile:stop() and profile:top())
      local function serve(first, last)
        for time = first, last do
          local name, address = ("x"):rep(2000) .. time, time * 64
          assert(code:add(name, address, 64, { time = time }))
          assert(objects:add_range(name, address, 64, { time = time }))
          assert(code:find(address, time).name == name and objects:find(address, time).name == name)
          assert(code:retire(address, time + 1) and objects:retire(address, time + 1))
        end
        return peak()
      end
      local before = serve(1, 2048)
      print(serve(2049, 22528) - before, profile.closed)]])
    assert.is_true(tonumber(growth:match "%d+") < 20000, growth)
  end)

  if jit then
    it("lets go of a buffer that is retired by its address", function()
      -- In a process of its own, since busted keeps whatever is given to ffi.typeof.
      local output = h.shell(h.script [[
        local objects = require("hwpmu").objects()
        local watched = setmetatable({}, { __mode = "v" })
        local function add()
          local buffer = require("ffi").new "char[64]"
          watched[1] = buffer
          assert(objects:add("first name", buffer) and objects:add("second name", buffer))
          return objects:find(buffer).address
        end
        -- Each in a coroutine, so that no stale slot of this stack keeps the buffer alive.
        local function is_kept()
          collectgarbage()
          collectgarbage()
          return coroutine.wrap(function()
            return watched[1] ~= nil
          end)()
        end
        local address = coroutine.wrap(add)()
        print(is_kept(), objects:retire(address) and is_kept())]])
      h.contains(output, "true\tfalse")
    end)
  end
end)
