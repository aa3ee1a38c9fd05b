// What unspool_jit_add registers in libunspool, libunspool-eh throws through.
#include "jit/generate.h"

#include <cstdio>
#include <unwind.h>

static generated outer, inner;
static int caught;

static void throw_and_catch(void *)
{
    try {
        inner.call([](void *) { throw 1; }, nullptr, 99);
    } catch (int value) {
        caught += value;
    }
}

// The outer function's root must survive the inner one's, which is in the same register.
static void report(const char *kind)
{
    caught = 0;
    if (unspool_jit_add(&inner.code) != 0)
        return;
    uintptr_t kept = outer.call(throw_and_catch, nullptr, 7);
    printf("%s: caught %d, kept %d\n", kind, caught, int(kept));
    unspool_jit_remove(inner.code.start);
}

int main()
{
    uint8_t *place = generate_map(2);
    generate(&outer, place + GENERATED_SIZE, SHAPE_SMALL, 0);

    generate(&inner, place, SHAPE_SMALL, 0);
    report("cfi");
    generate(&inner, place, SHAPE_FRAME_POINTER, 0);
    report("frame pointer");
    generate(&inner, place, SHAPE_LARGE, 0);
    generate_use_hook(&inner);
    report("hook");

    static _Unwind_Exception exception;
    auto raise = [](void *) { printf("unregistered: %d\n", _Unwind_RaiseException(&exception)); };
    try {
        inner.call(raise, nullptr, 0);
    } catch (...) {
        return 1;
    }
}
