/* Collects the stacks of a process's threads after a crash. Each thread is sent a signal, and walks
 * its own. Async-signal-safe. */
#ifndef UNSPOOL_RUNTIME_ROLL_CALL_H
#define UNSPOOL_RUNTIME_ROLL_CALL_H

#include "runtime/digest.h"
#include "runtime/isolate.h"
#include "unspool/crash.h"

#include <signal.h>
#include <stdatomic.h>

enum thread_answer {
    THREAD_SILENT,
    THREAD_ASKED,
    THREAD_WALKING,
    THREAD_ANSWERED
};

struct thread_record {
    int id;
    _Atomic enum thread_answer answer; /* ANSWERED publishes what follows. */
    uint64_t cpu_time_when_asked;
    char name[16];
    uint64_t sp;
    struct digest stack;
};

struct roll_call {
    int process;
    int caller;
    size_t listed; /* The other threads, those past the limit included. */
    atomic_size_t count;
    _Atomic uint32_t rounds; /* A futex. It moves on once every thread has been asked. */
    struct thread_record threads[UNSPOOL_CRASH_THREADS_MAX];
};

/* Fills in this thread's record from the ucontext_t of its signal handler. */
void thread_record_fill(struct thread_record *record, void *context);

/* Sends every other thread the signal `number`. It waits a second for the answers, and up to
 * `timeout_ms` for those of threads that are awake but get no CPU. `isolation`, unless it is NULL,
 * is used if no descriptor is free. */
void roll_call_take(struct roll_call *roll, int number, unsigned timeout_ms,
                    const struct isolation *isolation);

/* Tells whether a signal came from roll_call_take. */
bool roll_call_sent(const siginfo_t *info);

/* Fills in this thread's record, if it has been asked to. Then sleeps as ticks_sleep does, but
 * wakes for a roll call, whose signal this thread is blocking. */
void roll_call_attend(struct roll_call *roll, void *context, unsigned ticks);

enum {
    TICKS_PER_SECOND = 100,
    WAKERS_PER_TICK = 16
};

/* Threads wait for one another by polling, which a thread that dies or forks cannot disturb. */
void ticks_sleep(unsigned count); /* Under a second. */

#endif
