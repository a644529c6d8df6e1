#include <stdlib.h>

int pool_open(struct pool *pool, int size)
{
    return arena_take(global_arena());
}
