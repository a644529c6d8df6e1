#include <unistd.h>
#ifdef HAVE_USTAT
#include <ustat.h>
#endif
#include <errno.h>
#include <stdio.h>
#include <string.h>
