#include <a.h>

int other(void)
{
    setup_other();
    return compute_other(2, STRICT_MODE);
}
