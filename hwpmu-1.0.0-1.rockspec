rockspec_format = "3.0"
package = "hwpmu"
version = "1.0.0-1"

-- For `luarocks make` in a checkout.
source = { url = "file://." }

description = {
  summary = "Performance-monitoring hardware from inside your own process",
  detailed = [[
    Counters, samples and profiles for Lua 5.4 and LuaJIT, with AMD IBS, branch records, cache
    monitoring, IOMMU counters and POWER 24x7 counters. The C library is built into the module.
  ]],
  license = "MIT",
  labels = { "linux", "profiling" },
}

supported_platforms = { "linux" }

-- LuaJIT calls itself 5.1.
dependencies = { "lua >= 5.1, < 5.5" }

build = {
  type = "command",
  build_command = [[
    cmake -S . -B build/luarocks -DCMAKE_BUILD_TYPE=Release -DHWPMU_BUILD_EXAMPLES=OFF \
      -DHWPMU_BUILD_LUA=ON -DHWPMU_LUA_INCLUDE_DIR="$(LUA_INCDIR)" \
      -DHWPMU_LUA_LIBDIR="$(LIBDIR)" -DHWPMU_LUA_LUADIR="$(LUADIR)" &&
    cmake --build build/luarocks --target hwpmu_lua --parallel `nproc`]],
  install_command = "cmake --install build/luarocks --component lua",
  copy_directories = {},
}
