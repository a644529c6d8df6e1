#include <a.h>

int rd(struct ctx *c, int len)
{
    char *buf = get_buffer(c);
    lock_context(c);
    prepare_buffer(buf);
    copy_bytes(buf, c->data, len);
    finish_buffer(buf);
    unlock_context(c);
    return 0;
}

int other(void)
{
    setup_other();
    return compute_other(1);
}
