int pool_open(struct pool *pool, int size)
{
    pool->memory = device_alloc(size);
    return pool_register(pool);
}
