int start(int size)
{
    if (size < 1)
        return -1;
    return pool_open(&pool, size);
}
