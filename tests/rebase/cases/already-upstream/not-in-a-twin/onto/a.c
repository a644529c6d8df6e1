#include <a.h>

int rd(struct ctx *c, int len)
{
    char *buf = get_buffer(c);
    lock_context(c);
    prepare_buffer(buf);
    trace_it(c);
    copy_bytes(buf, c->data, len);
    finish_buffer(buf);
    unlock_context(c);
    return 0;
}

int wr(struct ctx *c, int len)
{
    char *buf = get_buffer(c);
    lock_context(c);
    prepare_buffer(buf);
    if (len > MAX_LEN)
        len = MAX_LEN;
    copy_bytes(buf, c->data, len);
    finish_buffer(buf);
    unlock_context(c);
    return 0;
}

