AC_INIT([pool])
AM_CFLAGS="-Werror -fPIC"
