/* Times a client's stacks from under some recursion, and prints what run.py reads. */
#ifndef UNSPOOL_TESTS_BENCH_DESCEND_H
#define UNSPOOL_TESTS_BENCH_DESCEND_H

#include <chrono>
#include <cstdio>

/* `take_stack` returns the number of frames. */
__attribute__((noinline)) static void descend(int depth, int (*take_stack)())
{
    if (depth > 0) {
        descend(depth - 1, take_stack);
        __asm__ volatile(""); /* No tail call. */
        return;
    }
    const int count = 20000;
    int frames = take_stack();
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < count; i++)
        take_stack();
    std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    std::printf("%d %g\n", frames, elapsed.count() / count);
}

#endif
