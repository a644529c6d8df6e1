#include <stdlib.h>

int pool_open(struct pool *pool, int size)
{
    int flags = default_flags();
#if SDK_VERSION < 13
    pool->memory = device_alloc(size, flags);
#else
    pool->memory = device_alloc(0, size, flags);
#endif
    pool->capacity = size;
    return pool_register(pool);
}
