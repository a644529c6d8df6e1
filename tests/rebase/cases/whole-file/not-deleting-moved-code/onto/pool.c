int pool_open(void) { return 0; }
int pool_close(void) { return 1; }
int pool_grow(void) { return size; }
