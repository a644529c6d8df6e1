int pool_open(struct pool *pool, int size)
{
    if (size <= 0)
        return -1;
    pool->memory = device_alloc(size);
    return pool_register(pool);
}
