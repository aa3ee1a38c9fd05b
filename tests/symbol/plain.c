/* The third unit, in C. Tests find lines by the comments at their ends. */
static volatile int counter;

static inline __attribute__((always_inline)) void innermost(int value)
{
    counter = value; /* innermost */
}

static inline __attribute__((always_inline)) void middle(int value)
{
    innermost(value); /* middle */
}

static __attribute__((noinline)) int hidden(int value)
{
    middle(value); /* hidden */
    return counter;
}

int plain(int value);

int plain(int value)
{
    for (int i = 0; i < value; i++)
        middle(hidden(i));
    return counter;
}
