-- Comparisons of two profiles, with the rankings and exports of their change.
local convert = require "hwpmu.convert"
local handle = require "hwpmu.handle"
local names = require "hwpmu.names"
local native = require "hwpmu.native"
local options = require "hwpmu.options"
local profile = require "hwpmu.profile"
local ranking = require "hwpmu.ranking"

local Diff = {}
local Table = handle.class "Changes"

local SHOWN_ROWS = 20
local FLAGS = names.set("HWPMU_CHANGE_", "within_noise with_libraries")

local place = convert.fields "symbol module file? line? address?"
local fields = convert.fields [[
  symbol change margin before after unit before_share after_share before_samples after_samples
  process?]]

local function change(struct)
  local row = fields(struct, place(struct.code))
  if struct.code.symbol ~= "" and struct.code.symbol ~= row.symbol then
    row.accessor = struct.code.symbol
  end
  row.target = struct.to.symbol ~= "" and place(struct.to) or nil
  return FLAGS:spread(row, struct.flags)
end

local function rank(diff, opts)
  local ranked, err = diff.before:_open(Table, native.hwpmu_diff_open, diff.after:_raw(), opts)
  if not ranked then
    return nil, err
  end
  local list = convert.all(native.hwpmu_diff_at, ranked:_raw(), change)
  local total = change(native.hwpmu_diff_total(ranked:_raw()))
  local notes = convert.all(native.hwpmu_diff_note, ranked:_raw())
  local text, text_err = ranked:_get(nil, native.hwpmu_diff_text)
  ranked:close()
  if not text then
    return nil, text_err
  end
  return setmetatable(list, {
    __name = "hwpmu.Changes",
    __index = { total = total, notes = notes },
    __tostring = function()
      return (text:gsub("\n$", ""))
    end,
  })
end

for _, kind in ipairs(convert.static(native.hwpmu_profile_table_kind_at)) do
  local call = ranking.call_of(kind)
  Diff[call] = function(self, ...)
    return rank(self, ranking.opts(call, kind, ...))
  end
end

function Diff:export(...)
  local opts = profile.export_opts("export", ...)
  return self.before:_get(nil, native.hwpmu_diff_export, self.after:_raw(), opts)
end

function Diff:save(path, ...)
  options.expect(path, "string")
  local opts = profile.export_opts("save", ...)
  local saved, err = self.before:_do(native.hwpmu_diff_save, self.after:_raw(), path, opts)
  if not saved then
    return nil, err
  end
  return self
end

local metatable = {
  __name = "hwpmu.Diff",
  __index = Diff,
  __tostring = function(self)
    if self.before.closed or self.after.closed then
      return "hwpmu.Diff (of a closed profile)"
    end
    return tostring(handle.raise(self:top(SHOWN_ROWS)))
  end,
}

local calls = {}

function calls.diff(_, before, after)
  handle.of("Profile", before)
  handle.of("Profile", after)
  local diff = setmetatable({ before = before, after = after }, metatable)
  -- Profiles that can't be compared fail here, and not at their first use.
  local first, err = diff:top(1)
  if not first then
    return nil, err
  end
  return diff
end

return { calls = calls }
