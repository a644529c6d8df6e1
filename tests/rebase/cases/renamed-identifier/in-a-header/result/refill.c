#include "tank.h"

int refill(void)
{
    tank_open(2);
    tank_empty(2);
    return 0;
}
