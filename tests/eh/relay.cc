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

__attribute__((visibility("hidden"), used)) void *personality_slot;

extern "C" void relay_with(void (*callee)(void *), void *personality)
{
    personality_slot = personality;
    callee(nullptr);
    __asm__ volatile(".cfi_personality 0x9b, personality_slot"); // Indirect, relative, 4 bytes.
}
