#include <stdlib.h>

int pool_open(struct pool *pool, int size)
{
    int flags = default_flags();
    pool->memory = device_alloc(size, flags);
    quota_charge(current_user());
    return pool_register(pool);
}
