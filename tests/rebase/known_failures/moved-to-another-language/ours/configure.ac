AC_INIT([pool])
