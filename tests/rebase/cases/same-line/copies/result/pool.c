int pool_open(struct pool *pool, int size)
{
    if (pool->pinned)
        pool->base = pin(device_alloc(size));
    else
        pool->base = map(device_alloc(size));
    return pool_register(pool);
}
