# Builds for another machine with Debian's cross compiler for it, such as
#   cmake -B build-arm64 --toolchain cmake/toolchain-debian.cmake -DHWPMU_TRIPLET=aarch64-linux-gnu
# HWPMU_SYSROOT may name a folder into which the target's library packages were unpacked.
if(NOT HWPMU_TRIPLET)
  message(FATAL_ERROR "Name the target, as in -DHWPMU_TRIPLET=aarch64-linux-gnu.")
endif()
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES HWPMU_TRIPLET HWPMU_SYSROOT)

set(CMAKE_SYSTEM_NAME Linux)
string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR ${HWPMU_TRIPLET})
set(CMAKE_C_COMPILER ${HWPMU_TRIPLET}-gcc)
set(ENV{PKG_CONFIG_LIBDIR}
  ${HWPMU_SYSROOT}/usr/lib/${HWPMU_TRIPLET}/pkgconfig:${HWPMU_SYSROOT}/usr/share/pkgconfig)
if(HWPMU_SYSROOT)
  set(ENV{PKG_CONFIG_SYSROOT_DIR} ${HWPMU_SYSROOT})
  # Not every .pc file names the folder of its library.
  set(CMAKE_LIBRARY_PATH ${HWPMU_SYSROOT}/usr/lib/${HWPMU_TRIPLET})
  set(folders ${HWPMU_SYSROOT}/lib/${HWPMU_TRIPLET}:${HWPMU_SYSROOT}/usr/lib/${HWPMU_TRIPLET})
  set(CMAKE_EXE_LINKER_FLAGS_INIT -Wl,-rpath-link,${folders})
endif()
