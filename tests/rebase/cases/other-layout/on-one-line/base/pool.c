int pool_open(struct pool *pool, int size)
{
    int flags = default_flags();

    pool->memory = device_alloc(size, flags);
    return pool_register(pool);
}
