#include <stdlib.h>

int pool_reopen(struct pool *pool, int size)
{
    check_size(size);
    check_pool(pool);
    int flags = default_flags();
    pool->memory = device_alloc(size, flags);
    pool->capacity = size;
    return pool_register(pool);
}

int pool_open(struct pool *pool, int size)
{
    check_size(size);
    check_pool(pool);
    int flags = default_flags();
    pool->memory = device_alloc_v2(size, flags, 0);
    pool->capacity = size;
    return pool_register(pool);
}
