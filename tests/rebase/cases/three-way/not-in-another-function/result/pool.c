#include <stdlib.h>

int pool_open(struct pool *pool, int size)
{
    return arena_take(global_arena());
}

int cache_open(struct pool *pool, int size)
{
    check_size(size);
    check_pool(pool);
    int flags = default_flags();
    pool->memory = device_alloc_v2(size, flags, 0);
    pool->capacity = size;
    return pool_register(pool);
}
