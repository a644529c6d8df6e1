int pool_open(struct pool *pool, int size)
{
    pool->base = device_alloc(size);
    return pool_register(pool);
}
