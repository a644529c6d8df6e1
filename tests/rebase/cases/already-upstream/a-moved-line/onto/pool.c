int pool_close(struct pool *pool)
{
    lock(&all_pools);
    if (!pool)
        return -1;
    log_name(pool->name, LOG_DEBUG);
    device_free(pool->memory);
    return 0;
}
