int main_0(void);
int main_1(void);
int main_2(void);
int main_3(void);
int main_4(void);
int main_5(void);
int main_6(void);
int main_7(void);
int main_8(void);
int pool_open(void) { return 0; }
int pool_close(void) { return 1; }
int pool_grow(void) { return 2; }
