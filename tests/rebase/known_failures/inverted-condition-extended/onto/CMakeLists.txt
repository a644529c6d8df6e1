if(NOT LEVEL STREQUAL "avx2" AND NOT LEVEL STREQUAL "avx512")
  exclude_target(pool_avx2)
endif()
