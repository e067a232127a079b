# Collects the packages that a build lacks, so that one message names them all. It is read before
# project(), which would stop at a missing compiler and say nothing of the rest.

# The Debian package of each switch.
set(hwpmu_package_of_WITH_ELFUTILS libdw-dev)
set(hwpmu_package_of_WITH_LZMA liblzma-dev)
set(hwpmu_package_of_WITH_ZSTD libzstd-dev)
set(hwpmu_package_of_WITH_ZLIB zlib1g-dev)
set(hwpmu_package_of_WITH_LIBCAP libcap-dev)
set(hwpmu_package_of_WITH_LIBPFM libpfm4-dev)
set(hwpmu_package_of_BUILD_PYTHON python3-dev)
set(hwpmu_package_of_BUILD_LUA liblua5.4-dev libluajit-5.1-dev)
set(hwpmu_package_of_BUILD_TESTS check)

set(hwpmu_missing "")
set(hwpmu_switches_off "")

macro(hwpmu_lacks_package_of switch)
  list(APPEND hwpmu_missing ${hwpmu_package_of_${switch}})
  if(${switch} MATCHES "^WITH_")
    list(APPEND hwpmu_switches_off -DHWPMU_${switch}=OFF)
  endif()
endmacro()

function(hwpmu_stop_if_missing)
  if(NOT hwpmu_missing)
    return()
  endif()
  list(JOIN hwpmu_missing " " packages)
  # CMake does not wrap a line that is indented.
  set(text "hwpmu needs packages that it did not find. On Debian or Ubuntu, run:\n"
    "  sudo apt-get install ${packages}\n")
  if(hwpmu_switches_off)
    list(JOIN hwpmu_switches_off " " switches)
    list(APPEND text "These CMake options build without those libraries and their features:\n"
      "  ${switches}\n")
  endif()
  message(FATAL_ERROR ${text})
endfunction()

if(NOT CMAKE_C_COMPILER AND NOT CMAKE_TOOLCHAIN_FILE)
  # pip sets CC to the compiler that built Python, installed or not.
  string(REGEX MATCH "^[^ ]+" chosen_compiler "$ENV{CC}")
  find_program(HWPMU_ANY_COMPILER NAMES ${chosen_compiler} cc gcc clang)
  if(NOT HWPMU_ANY_COMPILER)
    list(APPEND hwpmu_missing gcc libc6-dev)
  endif()
endif()
if(CMAKE_GENERATOR STREQUAL "Unix Makefiles" AND NOT CMAKE_MAKE_PROGRAM)
  find_program(HWPMU_ANY_MAKE NAMES gmake make)
  if(NOT HWPMU_ANY_MAKE)
    list(APPEND hwpmu_missing make)
  endif()
endif()

# Nothing else can be looked for without these, and naming an installed package does no harm.
if(hwpmu_missing)
  list(APPEND hwpmu_missing pkg-config)
  if(HWPMU_BUILD_PYTHON OR HWPMU_BUILD_LUA)
    list(APPEND hwpmu_missing swig)
  endif()
  foreach(switch WITH_ELFUTILS WITH_LZMA WITH_ZSTD WITH_ZLIB WITH_LIBCAP WITH_LIBPFM
      BUILD_PYTHON BUILD_LUA BUILD_TESTS)
    if(HWPMU_${switch})
      hwpmu_lacks_package_of(${switch})
    endif()
  endforeach()
  hwpmu_stop_if_missing()
endif()
