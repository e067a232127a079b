-- The library's texts name its C calls and constants; these are Lua's words for them.
local IN_LUA = {
  ["hwpmu_event_iter%(%)"] = "hwpmu.events()",
  ["hwpmu_(open_%l+)%(%)"] = "hwpmu.%s()",
  ["HWPMU_CQM_([%u_]+)"] = "%s = true",
  ["HWPMU_PROFILE_([%u_]+)"] = "%s = true",
  ["HWPMU_LIVE_(STACKS)"] = "%s = true",
  ["HWPMU_TARGET_([%u_]+)"] = "%s = true",
  ["HWPMU_FIELD_([%u_]+)"] = 'the field "%s"',
  ["HWPMU_IBS_(%u+)"] = '"%s"',
  ["HWPMU_LOG_(DEBUG)"] = 'the level "%s"',
}

return function(text)
  for pattern, words in pairs(IN_LUA) do
    text = text:gsub(pattern, function(name)
      return words:format(name:lower())
    end)
  end
  return text
end
