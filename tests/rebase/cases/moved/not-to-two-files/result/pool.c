#include <stdlib.h>

void pool_close(struct pool *pool)
{
    pool_unregister(pool);
    device_free(pool->memory);
}
