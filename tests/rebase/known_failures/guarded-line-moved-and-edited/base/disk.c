#include <unistd.h>
#include <ustat.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
