hwpmu_add_programs(bench_*.c hwpmu::hwpmu Threads::Threads m ${CMAKE_DL_LIBS})

file(GLOB extras CONFIGURE_DEPENDS *.cmake)
foreach(extra ${extras})
  include(${extra})
endforeach()
