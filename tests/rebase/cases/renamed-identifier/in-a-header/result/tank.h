void tank_open(int id);
void tank_empty(int id);
