local assert = require "luassert"
local system = require "hwpmu_test_system"

local helpers = {}

local scratch_count = 0

function helpers.scratch(name)
  scratch_count = scratch_count + 1
  return ("%s/%s-%d-%s"):format(os.getenv "HWPMU_LUA_SCRATCH", system.pid(), scratch_count, name)
end

function helpers.read(path)
  local file = assert(io.open(path, "rb"))
  local content = file:read "*a"
  file:close()
  return content
end

function helpers.write(path, content)
  local file = assert(io.open(path, "wb"))
  assert(file:write(content))
  assert(file:close())
  return path
end

function helpers.file(content)
  return helpers.write(helpers.scratch "file", content)
end

function helpers.quote(text)
  return "'" .. text:gsub("'", [['\'']]) .. "'"
end

-- A command's output with its errors. It must exit with this status, or with 0.
function helpers.shell(command, expected_status)
  local pipe = assert(io.popen("(" .. command .. ') 2>&1; echo " $?"'))
  local output, status = pipe:read("*a"):match "^(.*) (%d+)\n$"
  pipe:close()
  assert.equal(expected_status or 0, tonumber(status), output)
  return output
end

-- The command that runs this source in a new interpreter.
function helpers.script(source)
  return os.getenv "HWPMU_LUA" .. " " .. helpers.quote(helpers.file(source))
end

-- The command that runs this source as an ordinary user, in a folder with copies of what it needs.
function helpers.ordinary_script(source)
  local build, lua = os.getenv "HWPMU_BUILD_DIR", os.getenv "HWPMU_LUA"
  local copied = {
    "bindings/lua/hwpmu*",
    helpers.quote(build .. "/bindings/lua/" .. lua .. "/hwpmu"),
    helpers.quote(build .. "/libhwpmu/libhwpmu.so.1"),
  }
  return table.concat({
    [[folder=$(mktemp -d) && trap 'rm -rf "$folder"' EXIT]],
    ([[cp -rL %s "$folder"]]):format(table.concat(copied, " ")),
    ([[cp %s "$folder/main.lua"]]):format(helpers.quote(helpers.file(source))),
    [[cd "$folder" && chmod -R a+rwX .]],
    [[export LUA_PATH='./?.lua' LUA_CPATH='./?.so' LD_LIBRARY_PATH=$folder HOME=$folder]],
    -- Above level 2 only root may open events. For the id, see test_drop_privileges().
    [[if [ "$(id -u)" = 0 ] && [ "$(cat /proc/sys/kernel/perf_event_paranoid)" -le 2 ]; then]]
      .. [[ user=$((61184 + $$ % 4096)) &&]]
      .. [[ set -- setpriv --reuid=$user --regid=$user --clear-groups; fi]],
    [["$@" ]] .. lua .. " main.lua",
  }, " && ")
end

-- A folder with these files, by their paths in it.
function helpers.tree(files)
  local root = helpers.scratch "root"
  for path, content in pairs(files) do
    helpers.shell("mkdir -p " .. helpers.quote(root .. "/" .. path:match "^(.*)/"))
    helpers.write(root .. "/" .. path, content .. "\n")
  end
  return root
end

-- A test that needs the recordings and catalogs of real machines.
function helpers.with_data(pending, test)
  local folder = os.getenv "HWPMU_TEST_DATA"
  return function()
    if not io.open(folder .. "/recordings/MANIFEST.tsv") then
      assert.is_nil(os.getenv "CI", "CI must have HWPMU_TEST_DATA")
      return pending "HWPMU_TEST_DATA is not there"
    end
    test(folder)
  end
end

-- The rows of a file of tab-separated values, by the names in its first line.
function helpers.tsv(path)
  local rows, header = {}, nil
  for line in io.lines(path) do
    local row, column = {}, 0
    for cell in (line .. "\t"):gmatch "([^\t]*)\t" do
      column = column + 1
      row[header and header[column] or column] = cell
    end
    rows[#rows + 1] = header and row
    header = header or row
  end
  return rows
end

-- A 64-bit number from its hexadecimal digits, by the interpreter's own parser.
function helpers.u64(digits)
  return (loadstring or load)("return 0x" .. digits .. (jit and "ULL" or ""))()
end

function helpers.hex(number)
  return ("%x"):format(number)
end

function helpers.pluck(list, key)
  local values = {}
  for i, item in ipairs(list) do
    values[i] = item[key]
  end
  return values
end

function helpers.find(list, key, value)
  for _, item in ipairs(list) do
    if item[key] == value then
      return item
    end
  end
end

-- Uses this much CPU time.
function helpers.spin(seconds)
  local stop, x = os.clock() + seconds, 0
  while os.clock() < stop do
    for _ = 1, 20000 do
      x = x * 0.5 + 1
    end
  end
  return x
end

-- Causes one page fault in each of so many new pages, and gives their address.
function helpers.fault(pages)
  local address = system.map(pages)
  system.touch(address, pages)
  return address
end

function helpers.descriptors()
  local count = 0
  for _ in require("lfs").dir "/proc/self/fd" do
    count = count + 1
  end
  return count
end

function helpers.collect()
  collectgarbage()
  collectgarbage()
end

function helpers.contains(text, part)
  assert.is_truthy(tostring(text):find(part, 1, true), ("no '%s' in: %s"):format(part, text))
end

function helpers.raises(part, fn, ...)
  local ok, err = pcall(fn, ...)
  assert.is_false(ok, "nothing was raised; expected: " .. part)
  helpers.contains(tostring(err), part)
end

-- Checks a call's `nil, error`, and gives the error.
function helpers.fails(reason, result, err)
  assert.is_nil(result)
  assert.equal(reason, err.reason, tostring(err))
  return err
end

return helpers
