/* What a probe, an event and a ring entry cost. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "unspool/probe.h"
#include "unspool/ring.h"

#define KEEP __attribute__((noinline))
#define BARRIER() __asm__ volatile("" ::: "memory")

enum {
    ROUNDS = 15,
    CALLS = 200000
};

static double now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static int declared_type;

#define LOOP(name, statement)                                                                      \
    static KEEP void name(void)                                                                    \
    {                                                                                              \
        for (uint32_t i = 0; i < CALLS; i++) {                                                     \
            statement;                                                                             \
            BARRIER();                                                                             \
        }                                                                                          \
    }
LOOP(clock_loop, clock_gettime(CLOCK_MONOTONIC, &(struct timespec){0}))
LOOP(thread_loop, unspool_trace_thread_create(i))
LOOP(message_loop, unspool_trace_message("request accepted"))
LOOP(declared_loop, unspool_trace_event(declared_type, i, 4096, 0, 0))
LOOP(ring_loop, unspool_ring_note("call"))

static double time_loop(void (*loop)(void), double least)
{
    double start = now(CLOCK_THREAD_CPUTIME_ID);
    loop();
    unspool_trace_flush();
    double each = (now(CLOCK_THREAD_CPUTIME_ID) - start) / CALLS;
    return each < least ? each : least;
}

/* The CPU time includes writing the events to a file in the working folder. */
static void measure(const char *name, void (*loop)(void), unsigned classes, unsigned stack_classes)
{
    unspool_trace_options options = {sizeof options, "bench.eventlog", classes, stack_classes, 0};
    double ours = 1e9, clock = 1e9;
    for (int round = 0; round < ROUNDS; round++) {
        clock = time_loop(clock_loop, clock);
        if (classes && unspool_trace_start(&options) != 0)
            exit(1);
        ours = time_loop(loop, ours);
        if (classes && (unspool_trace_stop() != 0 || unlink(unspool_trace_path()) != 0))
            exit(1);
    }
    printf("%-22s %7.2f ns, %5.2f times one clock_gettime (%.1f ns)\n", name, ours, ours / clock,
           clock);
}

int main(void)
{
    declared_type = unspool_trace_declare("allocate", "object,bytes", false);
    measure("probe.disabled", thread_loop, 0, 0);
    measure("event.thread", thread_loop, UNSPOOL_TRACE_THREAD, 0);
    measure("event.message", message_loop, UNSPOOL_TRACE_USER, 0);
    measure("event.declared", declared_loop, UNSPOOL_TRACE_USER, 0);
    measure("event.with_stack", thread_loop, UNSPOOL_TRACE_THREAD, UNSPOOL_TRACE_THREAD);
    measure("ring.disabled", ring_loop, 0, 0);
    unspool_ring_enable(64);
    measure("ring.entry", ring_loop, 0, 0);
    return 0;
}
