file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
file(GLOB portable_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernel/portable/*.c)

# The code that runs up to the first count is linked in one piece. The kernel maps code 64 KiB at a
# time, and each such page fault takes about as long as the opening of an event, or longer.
set(first_count
  core/alloc core/array core/context core/names core/opts core/parse core/text
  counter/audit counter/build counter/clocks counter/control counter/evaluate counter/group
  counter/guards counter/open counter/tripwire
  event/breakpoint event/generic event/leaders event/open event/parse event/resolve event/target
  hardware/unit os/held os/owner os/perf os/sys)
list(TRANSFORM first_count PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
list(TRANSFORM first_count APPEND .c)
list(PREPEND sources ${first_count})
list(REMOVE_DUPLICATES sources)

# What the library's own sources, and tests of its insides, compile with.
add_library(hwpmu_internal INTERFACE)
target_include_directories(hwpmu_internal INTERFACE
  ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/kernel)
target_compile_definitions(hwpmu_internal INTERFACE ${hwpmu_features})
target_link_libraries(hwpmu_internal INTERFACE ${hwpmu_libraries})

add_library(hwpmu_objects OBJECT ${sources} ${portable_sources})
target_link_libraries(hwpmu_objects PRIVATE hwpmu_internal)
target_compile_options(hwpmu_objects PRIVATE -fno-semantic-interposition -fno-plt)
set_target_properties(hwpmu_objects PROPERTIES
  POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
if(HWPMU_WITH_LIBPFM)
  target_include_directories(hwpmu_objects SYSTEM PRIVATE ${HWPMU_LIBPFM_INCLUDE_DIR})
  set_source_files_properties(event/libpfm.c PROPERTIES
    COMPILE_DEFINITIONS HWP_LIBPFM_FILE="${HWPMU_LIBPFM_FILE}")
endif()

add_library(hwpmu SHARED $<TARGET_OBJECTS:hwpmu_objects>)
add_library(hwpmu_static STATIC $<TARGET_OBJECTS:hwpmu_objects>)
foreach(library hwpmu hwpmu_static)
  target_include_directories(${library} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${library} PRIVATE ${hwpmu_libraries})
  set_target_properties(${library} PROPERTIES OUTPUT_NAME hwpmu)
  add_library(hwpmu::${library} ALIAS ${library})
endforeach()

set(version_script ${CMAKE_CURRENT_SOURCE_DIR}/hwpmu.map)
set_target_properties(hwpmu PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION 1 LINK_DEPENDS ${version_script})
target_link_options(hwpmu PRIVATE
  LINKER:--version-script=${version_script} LINKER:-Bsymbolic-functions)
# This puts the tables and the short strings that the first count reads ahead of the long messages.
target_link_options(hwpmu PRIVATE LINKER:--sort-section=name)

if(HWPMU_COVERAGE)
  target_compile_options(hwpmu_objects PRIVATE -O0 --coverage -fprofile-update=atomic)
  target_link_options(hwpmu PRIVATE --coverage)
  target_link_options(hwpmu_static INTERFACE --coverage)
endif()
