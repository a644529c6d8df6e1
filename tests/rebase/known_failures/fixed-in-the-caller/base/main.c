int start(int size)
{
    return pool_open(&pool, size);
}
