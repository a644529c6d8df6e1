#include <stdlib.h>

int pool_open(struct pool *pool, int size)
{
    int options = default_flags();
    pool->memory = device_alloc(size, options);
    pool->capacity = size;
    return pool_register(pool);
}
