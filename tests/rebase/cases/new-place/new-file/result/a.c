#include <gpu.h>

int a(void);
