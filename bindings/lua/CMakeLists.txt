# Builds the module for each interpreter, in bindings/lua/NAME/hwpmu/native.so.
set(HWPMU_LUA_INCLUDE_DIR "" CACHE PATH
  "The folder with lua.h of the one Lua to build for; by default Lua 5.4 and LuaJIT, if found")
set(HWPMU_LUA_LIBDIR "" CACHE PATH "Where that Lua's C modules are installed")
set(HWPMU_LUA_LUADIR "" CACHE PATH "Where that Lua's Lua modules are installed")

file(GLOB interface_parts CONFIGURE_DEPENDS native/*.i)
file(GLOB_RECURSE native_sources CONFIGURE_DEPENDS native/*.c)
hwpmu_swig(OUTPUT wrap.c INTERFACE native/lua.i DEPENDS ${interface_parts}
  FLAGS -lua -nomoduleglobal -no-old-metatable-bindings)
# One owner for the generated file, so that two modules do not make it at once.
add_custom_target(hwpmu_lua_wrapper DEPENDS wrap.c)
add_custom_target(hwpmu_lua)

# The interpreter supplies Lua's symbols, so no Lua library is linked.
function(hwpmu_lua_module name include_dirs libdir luadir)
  set(target hwpmu_lua_${name})
  add_library(${target} MODULE wrap.c ${native_sources})
  add_dependencies(${target} hwpmu_lua_wrapper)
  add_dependencies(hwpmu_lua ${target})
  target_include_directories(${target} PRIVATE native ${PROJECT_SOURCE_DIR}/libhwpmu)
  target_include_directories(${target} SYSTEM PRIVATE ${include_dirs})
  target_link_libraries(${target} PRIVATE hwpmu_static ${CMAKE_DL_LIBS})
  # Closing a Lua state unloads its modules, while another state's threads may still run our code.
  target_link_options(${target} PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME native C_VISIBILITY_PRESET hidden
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${name}/hwpmu)
  install(TARGETS ${target} LIBRARY DESTINATION ${libdir}/hwpmu COMPONENT lua)
  install(FILES hwpmu.lua DESTINATION ${luadir} COMPONENT lua)
  install(DIRECTORY hwpmu DESTINATION ${luadir} COMPONENT lua)

  if(HWPMU_BUILD_TESTS)
    add_library(${target}_test MODULE ${PROJECT_SOURCE_DIR}/tests/lua/support/system.c)
    add_dependencies(hwpmu_lua ${target}_test)
    target_include_directories(${target}_test SYSTEM PRIVATE ${include_dirs})
    set_target_properties(${target}_test PROPERTIES PREFIX "" OUTPUT_NAME hwpmu_test_system
      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${name})
  endif()
endfunction()

if(HWPMU_LUA_INCLUDE_DIR)
  if(NOT HWPMU_LUA_LIBDIR OR NOT HWPMU_LUA_LUADIR)
    message(FATAL_ERROR "HWPMU_LUA_INCLUDE_DIR needs HWPMU_LUA_LIBDIR and HWPMU_LUA_LUADIR too.")
  endif()
  hwpmu_lua_module(custom ${HWPMU_LUA_INCLUDE_DIR} ${HWPMU_LUA_LIBDIR} ${HWPMU_LUA_LUADIR})
  return()
endif()

if(HWPMU_LUA54_FOUND)
  hwpmu_lua_module(lua5.4 "${HWPMU_LUA54_INCLUDE_DIRS}"
    ${CMAKE_INSTALL_LIBDIR}/lua/5.4 ${CMAKE_INSTALL_DATADIR}/lua/5.4)
endif()
if(HWPMU_LUAJIT_FOUND)
  hwpmu_lua_module(luajit "${HWPMU_LUAJIT_INCLUDE_DIRS}"
    ${CMAKE_INSTALL_LIBDIR}/lua/5.1 ${CMAKE_INSTALL_DATADIR}/lua/5.1)
endif()
