#include <gpu.h>

int d(void);
