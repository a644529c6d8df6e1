#include "tank.h"

int refill(void)
{
    tank_open(2);
    return 0;
}
