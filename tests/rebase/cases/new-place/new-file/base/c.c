#include <vendor/gpu.h>

int c(void);
