/* A module with one frame in it, for scale.c and shapes.c. */
double hop(void *const *route)
{
    volatile double cost = ((double (*)(void *const *))route[0])(route + 1);
    return cost;
}
