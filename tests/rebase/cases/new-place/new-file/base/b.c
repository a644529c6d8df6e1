#include <vendor/gpu.h>

int b(void);
