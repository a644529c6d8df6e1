#include <stdlib.h>

