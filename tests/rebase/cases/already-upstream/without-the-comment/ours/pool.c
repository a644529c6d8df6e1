int pool_open(struct pool *pool, int size)
{
    pool->memory = device_alloc(size);
    /* Some drivers hand out dirty pages. */
    clear_pages(pool->memory, size);
    return pool_register(pool);
}
