/* The smallest user of the library, in the common subset of C and C++. */
#include <unspool.h>

__attribute__((noinline)) static bool backtrace_finds_caller(void)
{
    void *pcs[16];
    size_t count = unspool_backtrace(pcs, 16, 0, NULL);
    return count > 2 && pcs[1] == __builtin_return_address(0);
}

int main(void)
{
    return !backtrace_finds_caller();
}
