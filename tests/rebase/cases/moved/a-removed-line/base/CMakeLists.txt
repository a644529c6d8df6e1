add_compile_options(
  -Wall
  -Werror
  -Wextra
)

add_library(pool pool.c)

target_compile_options(pool PRIVATE
  -fno-common
  -fvisibility=hidden
)
