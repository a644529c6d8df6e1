if(LEVEL STREQUAL "avx2" OR LEVEL STREQUAL "avx512")
  exclude_target(pool)
endif()
