// Measures throws and walks, and prints one figure in nanoseconds. tests/bench/runtime compares
// them.
//
//   throw THREADS      a throw across 16 frames, two with destructors, per throw over all threads
//   jit-throw COUNT    a throw across 16 generated frames, of COUNT registered functions
//   jit-walk COUNT     a backtrace across the same
//   jit-change COUNT   one registration and one removal among them
#include "jit/generate.h"
#include "unspool/backtrace.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

extern "C" void __register_frame(void *section);
extern "C" void __deregister_frame(void *section);

namespace
{

constexpr int frames = 16;
thread_local long destroyed;

struct Guard {
    ~Guard()
    {
        destroyed++;
    }
};

template <int N> __attribute__((noinline)) void descend()
{
    if constexpr (N == 0) {
        if (destroyed >= 0)
            throw int{N};
    } else if constexpr (N % 6 == 0) {
        Guard guard;
        descend<N - 1>();
    } else {
        descend<N - 1>();
    }
    __asm__ volatile("");
}

void require(bool condition)
{
    if (!condition)
        abort();
}

template <typename Body> void catch_from(Body body)
{
    try {
        body();
    } catch (int) {
        return;
    }
    abort();
}

// Returns the least time for one of `count` operations, since noise only ever adds.
template <typename Body> double least_time(long count, Body batch)
{
    using clock = std::chrono::steady_clock;
    double least = 1e18;
    for (int round = 0; round < 10; round++) {
        auto start = clock::now();
        batch();
        std::chrono::duration<double, std::nano> time = clock::now() - start;
        least = std::min(least, time.count());
    }
    return least / double(count);
}

template <typename Body> double time_each(long count, Body body)
{
    return least_time(count, [&] {
        for (long i = 0; i < count; i++)
            body();
    });
}

double time_throws(size_t thread_count)
{
    constexpr long throws = 5000;
    return least_time(throws * long(thread_count), [&] {
        std::vector<std::thread> threads(thread_count);
        for (auto &thread : threads)
            thread = std::thread([] {
                for (long i = 0; i < throws; i++)
                    catch_from(descend<frames - 1>);
                require(destroyed == 2 * throws);
            });
        for (auto &thread : threads)
            thread.join();
    });
}

std::vector<generated> functions;
void (*at_the_bottom)();

// Goes through functions that are spread evenly over all those registered.
void descend_generated(void *argument)
{
    auto level = reinterpret_cast<uintptr_t>(argument);
    if (level == frames)
        at_the_bottom();
    else
        functions[level * functions.size() / frames].call(descend_generated,
                                                          reinterpret_cast<void *>(level + 1), 0);
}

double time_generated(const std::string &what, size_t count)
{
    require(count >= frames);
    uint8_t *place = generate_map(count);
    functions.resize(count);
    for (size_t i = 0; i < count; i++) {
        generate(&functions[i], place + i * GENERATED_SIZE, i % 2 ? SHAPE_LARGE : SHAPE_SMALL, 0);
        __register_frame(functions[i].eh_frame);
    }
    if (what == "jit-throw") {
        at_the_bottom = descend<0>;
        return time_each(count > 1000 ? 20 : 200, [] { catch_from([] { descend_generated(0); }); });
    }
    if (what == "jit-walk") {
        at_the_bottom = [] {
            void *pcs[4 * frames];
            int stop;
            require(unspool_backtrace(pcs, std::size(pcs), 0, &stop) > frames && stop == 0);
        };
        return time_each(5000, [] { descend_generated(nullptr); });
    }
    require(what == "jit-change");
    size_t next = 0;
    return time_each(100, [&] {
        next = (next + 7919) % count;
        __deregister_frame(functions[next].eh_frame);
        __register_frame(functions[next].eh_frame);
    });
}

} // namespace

int main(int argc, char **argv) // NOLINT(bugprone-exception-escape): any is a failure.
{
    require(argc == 3);
    std::string what = argv[1];
    size_t count = strtoul(argv[2], nullptr, 10);
    printf("%.1f\n", what == "throw" ? time_throws(count) : time_generated(what, count));
}
