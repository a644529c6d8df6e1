#include <unistd.h>
#include <errno.h>
#include <stdio.h>
#ifdef HAVE_USTAT
#include <sys/ustat.h>
#endif
#include <string.h>
