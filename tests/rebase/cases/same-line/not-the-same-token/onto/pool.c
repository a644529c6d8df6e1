#include <stdlib.h>

int pool_open(struct pool *pool, int size)
{
    int flags = default_flags();
    pool->memory = device_alloc(4096, flags);
    pool->capacity = size;
    return pool_register(pool);
}
