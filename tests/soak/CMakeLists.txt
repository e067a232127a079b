# The soak uses the shared library and the public API, as a host program would.
add_library(soak_plugin MODULE plugin.c)
add_executable(soak main.c churn.c rounds.c resources.c service.c ../support/work.c)
target_include_directories(soak PRIVATE ..)
target_compile_options(soak PRIVATE -fno-omit-frame-pointer)
target_link_libraries(soak PRIVATE hwpmu::hwpmu Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(soak soak_plugin)
