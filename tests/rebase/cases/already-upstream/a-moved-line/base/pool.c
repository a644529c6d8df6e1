int pool_close(struct pool *pool)
{
    lock(&pools);
    log_name(pool->name, LOG_DEBUG);
    if (!pool)
        return -1;
    device_free(pool->memory);
    return 0;
}
