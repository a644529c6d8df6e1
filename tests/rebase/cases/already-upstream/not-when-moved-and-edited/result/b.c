#include <a.h>

int rd(struct ctx *c, int len)
{
    char *buf = get_buffer(c, 0);
    lock_context(c, 0);
    copy_bytes(buf, c->d, len);
    finish_buffer(buf);
    unlock_context(c, 0);
    return 0;
}

