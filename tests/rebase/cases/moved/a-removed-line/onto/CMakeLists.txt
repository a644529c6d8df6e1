add_compile_options(
  -Wall
  -Wextra
)

add_library(pool pool.c)

target_compile_options(pool PRIVATE
  -fno-common
  -Werror
  -fvisibility=hidden
)
