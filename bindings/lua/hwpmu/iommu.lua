-- The counters of AMD's and Intel's IOMMUs.
local convert = require "hwpmu.convert"
local counters = require "hwpmu.counters"
local native = require "hwpmu.native"
local options = require "hwpmu.options"

local calls = {}

local iommu_fields = convert.fields "name number cpu pci_address?"

local function iommu(struct)
  local record = iommu_fields(struct, { simulated = struct.simulated ~= 0 })
  record.device_id = record.pci_address and struct.device_id
  return record
end

function calls.iommus(context)
  return context:_walk(iommu, native.hwpmu_iommu_iter)
end

function calls.find_iommu(context, device)
  options.expect(device, "string")
  return context:_filled(iommu, native.hwpmu_iommu, native.hwpmu_iommu_find, device)
end

local OPTIONS = {
  events = options.joined ",",
  iommu = options.joined ",",
  device = options.plain,
  filter = options.settings,
  name = options.plain,
}

function calls.counters_iommu(context, ...)
  local given = options.of_call("counters_iommu", "events", ...)
  local opts = options.fill("counters_iommu", native.hwpmu_iommu_opts(), OPTIONS, given)
  return context:_open(counters.Counters, native.hwpmu_iommu_counters_open, opts)
end

return { calls = calls }
