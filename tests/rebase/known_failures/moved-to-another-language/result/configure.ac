AC_INIT([pool])
AM_CFLAGS="-fPIC"
