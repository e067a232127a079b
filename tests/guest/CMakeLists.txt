# Programs that scripts/vm runs in the guest, so ctest does not know them. Every test_NAME.c here
# is one; the other C files are shared among them.

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(GUEST_CHECK REQUIRED IMPORTED_TARGET check)

file(GLOB guest_tests CONFIGURE_DEPENDS test_*.c)
file(GLOB guest_support CONFIGURE_DEPENDS *.c)
list(FILTER guest_support EXCLUDE REGEX "/test_[^/]*$")

add_library(guest_support STATIC ${guest_support})
target_compile_definitions(guest_support PUBLIC _GNU_SOURCE)
target_link_libraries(guest_support PUBLIC hwpmu hwpmu_builders PkgConfig::GUEST_CHECK Threads::Threads)

add_custom_target(guest_tests)
foreach(source IN LISTS guest_tests)
  get_filename_component(name "${source}" NAME_WE)
  add_executable(guest_${name} "${source}")
  target_link_libraries(guest_${name} PRIVATE guest_support)
  set_target_properties(guest_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/guest")
  add_dependencies(guest_tests guest_${name})
endforeach()

# A program of the manual, which test_manual.sh runs.
function(hwpmu_add_manual_program name page text)
  add_custom_command(OUTPUT ${name}.c
    COMMAND sh -c "\"$0\" $1 $2 >$3.new && mv $3.new $3"
      "${PROJECT_SOURCE_DIR}/scripts/manual-block" ${page} ${text} ${name}.c
    DEPENDS "${PROJECT_SOURCE_DIR}/${page}" VERBATIM)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE hwpmu)
  add_dependencies(guest_tests ${name})
endfunction()

hwpmu_add_manual_program(test_manual_catalog doc/24x7.md "hwpmu_24x7_catalog_iter")
hwpmu_add_manual_program(test_manual_cycles doc/24x7.md "hwpmu_24x7_counters_open")
