// A plug-in for exceptions.cc, linked with its own hidden copies of libstdc++ and libgcc.
#include <cstdio>

extern "C" void relay(void (*callee)(void *))
{
    struct Noisy {
        ~Noisy()
        {
            puts("  ~relay");
        }
    } noisy;
    callee(nullptr);
}
