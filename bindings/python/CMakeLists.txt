hwpmu_swig(OUTPUT native_wrap.c INTERFACE native.i FLAGS -python -builtin
  DEPENDS waits.i presenting.i ${PROJECT_SOURCE_DIR}/libhwpmu/profile/export/flame.h)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS native/*.c)
Python_add_library(hwpmu_python MODULE WITH_SOABI native_wrap.c ${sources})
target_include_directories(hwpmu_python PRIVATE native ${PROJECT_SOURCE_DIR}/libhwpmu)
target_link_libraries(hwpmu_python PRIVATE hwpmu_static ${CMAKE_DL_LIBS})
# The library inside stays private, in a process that may load libhwpmu.so as well.
target_link_options(hwpmu_python PRIVATE LINKER:--exclude-libs,ALL)
# Binding a call late would take kilobytes of a signal handler's stack.
target_link_options(hwpmu_python PRIVATE LINKER:-z,now)

# With PYTHONPATH=BUILD/python the package is imported from the build tree.
set(package ${PROJECT_BINARY_DIR}/python/hwpmu)
set_target_properties(hwpmu_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package} C_VISIBILITY_PRESET hidden)
file(MAKE_DIRECTORY ${package})
file(WRITE ${PROJECT_BINARY_DIR}/python/interpreter "${Python_EXECUTABLE}\n")
file(GLOB entries CONFIGURE_DEPENDS hwpmu/*)
list(FILTER entries EXCLUDE REGEX "/__pycache__$")
foreach(entry ${entries})
  get_filename_component(name ${entry} NAME)
  file(CREATE_LINK ${entry} ${package}/${name} SYMBOLIC)
endforeach()

install(TARGETS hwpmu_python LIBRARY DESTINATION hwpmu COMPONENT python EXCLUDE_FROM_ALL)
