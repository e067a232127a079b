-- Builds small recordings in perf.data's pipe format, byte by byte.
local recording = {}

-- A little-endian number of `size` bytes, from a small number or from hexadecimal digits.
local function le(size, number)
  local digits = type(number) == "string" and number or ("%x"):format(number)
  digits = ("0"):rep(2 * size - #digits) .. digits
  return (digits:gsub("..", function(pair)
    return string.char(tonumber(pair, 16))
  end)):reverse()
end

local function record(kind, misc, body)
  return le(4, kind) .. le(2, misc) .. le(2, 8 + #body) .. body
end

local RECORD_COMM, RECORD_SAMPLE, RECORD_ATTR = 3, 9, 64
local MISC_USER = 2
local ATTR_SIZE = 112
-- IP, TID, TIME, ADDR, CALLCHAIN, PERIOD and BRANCH_STACK.
local SAMPLE_TYPE = 0x1 + 0x2 + 0x4 + 0x8 + 0x20 + 0x100 + 0x800

-- The software event cpu-clock, with a period of 1,000.
local function header(sample_type)
  local attr = le(4, 1) .. le(4, ATTR_SIZE) .. le(8, 0) .. le(8, 1000) .. le(8, sample_type)
  attr = attr .. ("\0"):rep(ATTR_SIZE - #attr)
  return "PERFILE2" .. le(8, 16) .. record(RECORD_ATTR, 0, attr .. le(8, 1))
end

function recording.sample(s)
  local parts = {
    le(8, s.ip or 0), le(4, s.pid or 7), le(4, s.tid or 7), le(8, s.time or 1), le(8, s.addr or 0),
    le(8, s.period or 1000), le(8, #(s.callchain or {})),
  }
  for _, address in ipairs(s.callchain or {}) do
    parts[#parts + 1] = le(8, address)
  end
  parts[#parts + 1] = le(8, #(s.branches or {}))
  for _, branch in ipairs(s.branches or {}) do
    parts[#parts + 1] = le(8, branch[1]) .. le(8, branch[2]) .. le(8, branch[3])
  end
  return record(RECORD_SAMPLE, MISC_USER, table.concat(parts))
end

-- Thread 7 takes a name of up to seven bytes.
function recording.rename(name)
  return record(RECORD_COMM, 0, le(4, 7) .. le(4, 7) .. name .. ("\0"):rep(8 - #name))
end

function recording.of(records)
  return header(SAMPLE_TYPE) .. table.concat(records)
end

-- IP, TID, ADDR, WEIGHT and DATA_SRC; and a load that found its line modified in L3.
local ACCESS_TYPE, MODIFIED_LOAD = 0x1 + 0x2 + 0x8 + 0x4000 + 0x8000, 0x800842

-- Each load is { thread, address, latency }.
function recording.of_modified_loads(loads)
  local records = {}
  for i, load in ipairs(loads) do
    local body = le(8, 1) .. le(4, 7) .. le(4, load[1]) .. le(8, load[2]) .. le(8, load[3])
    records[i] = record(RECORD_SAMPLE, MISC_USER, body .. le(8, MODIFIED_LOAD))
  end
  return header(ACCESS_TYPE) .. table.concat(records)
end

-- Samples whose ip and time are 1, 2, 3, ...
function recording.counting(count)
  local records = {}
  for i = 1, count do
    records[i] = recording.sample { ip = i, time = i }
  end
  return recording.of(records)
end

return recording
