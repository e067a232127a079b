# Its tests name the fields of its own variables, also in builds that keep only line tables.
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/test_sharing.c PROPERTIES COMPILE_OPTIONS -g)
