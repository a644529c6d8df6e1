#include <stdlib.h>

int pool_setup(struct pool *pool, int size)
{
    int flags = default_flags();
    pool->memory = device_alloc(size, flags);
    pool->capacity = size;
    return pool_register(pool);
}

int pool_open(struct pool *pool, int size)
{
    return pool_setup(pool, size);
}
