if(NOT LEVEL STREQUAL "avx2")
  exclude_target(pool_avx2)
endif()
