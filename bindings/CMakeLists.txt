file(GLOB shared_interface CONFIGURE_DEPENDS *.i ${PROJECT_SOURCE_DIR}/include/hwpmu/*.h)

# hwpmu_swig(OUTPUT wrap.c INTERFACE language.i FLAGS -language... [DEPENDS file...])
function(hwpmu_swig)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "OUTPUT;INTERFACE" "FLAGS;DEPENDS")
  add_custom_command(OUTPUT ${arg_OUTPUT}
    COMMAND ${SWIG_EXECUTABLE} ${arg_FLAGS} $<$<BOOL:${HWPMU_WERROR}>:-Werror>
      -I${PROJECT_SOURCE_DIR}/bindings -I${PROJECT_SOURCE_DIR}/include
      -o ${CMAKE_CURRENT_BINARY_DIR}/${arg_OUTPUT} ${CMAKE_CURRENT_SOURCE_DIR}/${arg_INTERFACE}
    DEPENDS ${arg_INTERFACE} ${arg_DEPENDS} ${shared_interface}
    COMMAND_EXPAND_LISTS VERBATIM)
  # Generated code is not held to our warnings, and is only glue, so it is optimized lightly.
  set_source_files_properties(${arg_OUTPUT} PROPERTIES COMPILE_OPTIONS "-w;-O1;-g0")
endfunction()

if(HWPMU_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(HWPMU_BUILD_LUA)
  add_subdirectory(lua)
endif()
