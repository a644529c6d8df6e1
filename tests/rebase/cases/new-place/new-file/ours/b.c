#include <gpu.h>

int b(void);
