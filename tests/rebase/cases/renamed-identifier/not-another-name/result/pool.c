#include <stdlib.h>

int pool_open(struct pool *pool, int size)
{
    int flags = default_flags();
    pool->memory = device_reserve(size, flags);
    pool->capacity = size;
    pool->mode = flags;
    return pool_register(pool);
}
