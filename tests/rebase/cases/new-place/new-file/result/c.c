#include <gpu.h>

int c(void);
