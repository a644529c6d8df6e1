#include <vendor/gpu.h>

int d(void);
