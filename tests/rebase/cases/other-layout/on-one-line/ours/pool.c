int pool_open(struct pool *pool, int size)
{
    int flags = default_flags();

    if (size > MAX_POOL)
        return -1;
    pool->memory = device_alloc(size, flags);
    return pool_register(pool);
}
