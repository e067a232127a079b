# Builders of fixtures, which need neither check nor the library.
file(GLOB builder_sources CONFIGURE_DEPENDS builders/*.c)
add_library(hwpmu_builders STATIC ${builder_sources})
target_include_directories(hwpmu_builders PUBLIC ${PROJECT_SOURCE_DIR}/tests)

if(NOT HWPMU_BUILD_TESTS)
  return()
endif()

if(CMAKE_CROSSCOMPILING)
  add_library(hwpmu_check STATIC ../cross/check.c)
  target_include_directories(hwpmu_check PUBLIC ../cross)
  add_library(PkgConfig::CHECK ALIAS hwpmu_check)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(hwpmu_test_support STATIC ${sources})
target_link_libraries(hwpmu_test_support
  PUBLIC hwpmu_builders hwpmu_static hwpmu_internal PkgConfig::CHECK)
target_compile_options(hwpmu_test_support PRIVATE ${hwpmu_keep_frames})
target_compile_definitions(hwpmu_test_support PUBLIC
  TEST_SOURCE_DIR="${PROJECT_SOURCE_DIR}" TEST_BUILD_DIR="${PROJECT_BINARY_DIR}")

# The library's allocations and system calls pass through fake_sys.c.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS fake_sys.h)
file(STRINGS fake_sys.h call_lines REGEX "^\tX\\(")
string(REGEX MATCHALL "X\\([a-z0-9_]+, [a-z0-9_]+" calls "${call_lines}")
list(TRANSFORM calls REPLACE ".*, " "hwp_sys_")
foreach(name ${calls} hwp_realloc hwp_calloc hwp_free)
  target_link_options(hwpmu_test_support INTERFACE
    LINKER:--wrap=${name} LINKER:--undefined=${name})
endforeach()
target_link_options(hwpmu_test_support INTERFACE LINKER:--undefined=fake_sys)

add_library(hwpmu_test_main STATIC main.c)
target_link_libraries(hwpmu_test_main PUBLIC hwpmu_test_support)

file(GLOB parts CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(part ${parts})
  get_filename_component(folder ${part} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
