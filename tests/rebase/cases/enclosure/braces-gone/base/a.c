void f(int x)
{
    if (x) {
        first_step(x);
    }
    last_step(x);
}
