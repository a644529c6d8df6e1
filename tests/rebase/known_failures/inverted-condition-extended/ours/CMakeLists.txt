if(LEVEL STREQUAL "avx2")
  exclude_target(pool)
endif()
