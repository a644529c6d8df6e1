#include <stdlib.h>

int pool_open(struct pool *pool, int size)
{
    pool->memory = device_alloc(size);
    pool->capacity = size;
    return pool_register(pool);
}
