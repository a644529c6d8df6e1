#include <stdlib.h>

int pool_open(struct pool *pool, int size)
{
    int flags = default_flags();
    pool->memory = device_alloc(size, flags);
    pool->capacity = size;
    return pool_register(pool);
}

void pool_close(struct pool *pool)
{
    pool_unregister(pool);
    device_free(pool->memory);
}
