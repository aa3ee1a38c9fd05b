// A plug-in for exceptions.cc, linked with its own hidden copies of libstdc++ and libgcc.
#include <cstdio>

extern "C" void relay(void (*callee)(void *))
{
    // A copy of libgcc can serve others' exceptions only after it has unwound once itself.
    try {
        throw 0;
    } catch (int) {
    }
    struct Noisy {
        ~Noisy()
        {
            puts("  ~relay");
        }
    } noisy;
    callee(nullptr);
}
