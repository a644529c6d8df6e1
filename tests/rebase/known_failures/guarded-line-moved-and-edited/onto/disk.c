#include <unistd.h>
#include <errno.h>
#include <stdio.h>
#include <sys/ustat.h>
#include <string.h>
