# Programs that scripts/stock runs in its guests, so ctest does not know them. Every test_NAME.c
# here is one; the other C files are shared among them.

file(GLOB stock_tests CONFIGURE_DEPENDS test_*.c)
file(GLOB stock_support CONFIGURE_DEPENDS *.c)
list(FILTER stock_support EXCLUDE REGEX "/test_[^/]*$")

add_library(stock_support STATIC EXCLUDE_FROM_ALL ${stock_support})
target_link_libraries(stock_support PUBLIC hwpmu_test_main)
target_compile_options(stock_support PUBLIC -O1 ${hwpmu_keep_frames})

foreach(source IN LISTS stock_tests)
  get_filename_component(name "${source}" NAME_WE)
  add_executable(stock_${name} EXCLUDE_FROM_ALL "${source}")
  target_link_libraries(stock_${name} PRIVATE stock_support)
  set_target_properties(stock_${name} PROPERTIES OUTPUT_NAME ${name})
endforeach()

# Work for the command to measure. These know nothing of hwpmu, and keep their debug data.
file(GLOB stock_programs CONFIGURE_DEPENDS programs/*.c)
# ccache may hand the compiler relative paths.
file(RELATIVE_PATH relative_programs "${CMAKE_BINARY_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}/programs")
foreach(source IN LISTS stock_programs)
  get_filename_component(name "${source}" NAME_WE)
  add_executable(stock_program_${name} EXCLUDE_FROM_ALL "${source}")
  target_compile_options(stock_program_${name} PRIVATE -O1 -g -pthread
    "-fdebug-prefix-map=${CMAKE_CURRENT_SOURCE_DIR}/programs=/src"
    "-fdebug-prefix-map=${relative_programs}=/src")
  target_link_options(stock_program_${name} PRIVATE -pthread)
  set_target_properties(stock_program_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY programs)
endforeach()
