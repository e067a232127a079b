-- Performance-monitoring hardware, from inside your own process. See doc/lua.md.
--
-- Only this module is public: those named hwpmu.* can change in any release.
local native = require "hwpmu.native"

require "hwpmu.boxing"()
native.set_wording((require "hwpmu.wording"))

local context = require "hwpmu.context"

local hwpmu = {
  version = native.hwpmu_version(),
  Error = native.error_metatable(),
  Context = context.open,
  IbsRegisters = require("hwpmu.ibs").new_registers,
  LbrLayout = require("hwpmu.lbr").new_layout,
  prometheus = require("hwpmu.reading").prometheus,
  topdown = require("hwpmu.reading").topdown,
}

for name, call in pairs(context.calls) do
  hwpmu[name] = function(...)
    return call(context.default, ...)
  end
end

return hwpmu
