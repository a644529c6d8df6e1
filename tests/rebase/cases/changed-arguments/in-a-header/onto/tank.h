void tank_open(int id);
void tank_drain(int id, int rate);
