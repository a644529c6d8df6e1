#include <vendor/gpu.h>

int a(void);
