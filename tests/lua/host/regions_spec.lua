local hwpmu = require "hwpmu"
local h = require "support.helpers"

-- As schedulers keep it, so that replacing coroutine.yield would not do.
local yield = coroutine.yield

local function fault_profile(options)
  return assert(hwpmu.profile("page-faults", { period = 1, user_only = true }, options))
end

-- Reading the profile takes the samples in before the coroutines can change.
local function fault(p, pages)
  h.fault(pages)
  assert(p:summary())
end

local function faults_in(p, region)
  local row = h.find(assert(p:top(100, { region = region })), "symbol", "touch")
  return row and row.samples or 0
end

-- The first samples after a switch keep the old regions if the thread was blocked just then.
local function has_about(p, expected)
  for region, pages in pairs(expected) do
    assert.near(pages, faults_in(p, region), 250, region .. "\n" .. tostring(p:regions()))
  end
end

describe("a region in a coroutine", function()
  for _, options in ipairs { {}, { lua = false } } do
    it("is off while that has yielded" .. (next(options) and ", without frames" or ""), function()
      local p = fault_profile(options)
      local request = coroutine.wrap(p.region)
      request(p, "request", function()
        fault(p, 1000)
        yield()
        fault(p, 1000)
      end)
      fault(p, 3000)
      request()
      fault(p, 1000)
      has_about(p:stop(), { request = 2000 })
      h.contains(table.concat(p.notes), "regions are approximate")
      p:close()
    end)
  end

  it("is exact if nothing yields", function()
    local p = fault_profile()
    coroutine.wrap(p.region)(p, "request", h.fault, 700)
    h.fault(500)
    assert.equal(700, faults_in(p:stop(), "request"))
    assert.is_nil(table.concat(p.notes):find "regions are approximate")
    p:close()
  end)

  it("nests in the main program's, and not in those of suspended coroutines", function()
    local p = fault_profile()
    local requests = {}
    for i = 1, 200 do
      requests[i] = coroutine.wrap(p.region)
      requests[i](p, "request " .. i, function()
        fault(p, yield())
      end)
    end
    p:region("serve", function()
      requests[150](2000)
      requests[7](1000)
      fault(p, 1000)
    end)
    has_about(p:stop(), { ["serve/request 150"] = 2000, ["serve/request 7"] = 1000, serve = 4000 })
    p:close()
  end)

  it("ends with a coroutine that is dropped or closed", function()
    local p = fault_profile()
    local closed = coroutine.create(p.region)
    coroutine.wrap(p.region)(p, "dropped", yield)
    coroutine.resume(closed, p, "closed", yield)
    local close = rawget(coroutine, "close") -- LuaJIT has none
    if close then
      close(closed)
    end
    collectgarbage()
    collectgarbage()
    p:region("later", fault, p, 1000)
    assert.equal("later", p:stop():regions(1)[1].symbol)
    has_about(p, { later = 1000 })
    p:close()
  end)

  it("refuses a bad name, and may outlive its profile", function()
    local p = fault_profile()
    local request = coroutine.wrap(p.region)
    request(p, "request", yield)
    h.raises("needs a name", p.region, p, "", print)
    p:close()
    assert.equal("done", request "done")
  end)
end)
