int pool_open(struct pool *pool, int size)
{
    if (pool->pinned)
        pool->memory = pin(device_alloc(size));
    else
        pool->memory = map(device_alloc(size));
    return pool_register(pool);
}
