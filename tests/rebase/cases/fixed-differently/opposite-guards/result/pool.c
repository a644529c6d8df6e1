#include <stdlib.h>

int pool_open(struct pool *pool, int size)
{
    int flags = default_flags();
#if API_LEVEL >= 13
    pool->memory = device_alloc(NULL, size, flags);
#else
    pool->memory = device_alloc(size, flags);
#endif
    pool->capacity = size;
    return pool_register(pool);
}
