#include <stdlib.h>

int pool_open(struct pool *pool, int size)
{
    int flags = default_flags();
    pool->memory = device_alloc_v2(size, flags, 0);
    pool->capacity = size;
    return pool_register(pool);
}
