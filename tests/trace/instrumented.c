/* A subject for -finstrument-functions: it shows calls that have already returned. */
#include <unspool/ring.h>

static void returned_first(void)
{
}

static void returned_second(void)
{
    unspool_ring_note("by hand");
}

int main(void)
{
    returned_first();
    returned_second();
    return unspool_ring_print(1, 0);
}
