/* Probes. Each call logs an event if its class is on, and is a USDT probe of the provider "unspool"
 * if the compiler finds <sys/sdt.h>. The probe is named as the function, less "unspool_trace_", and
 * has its arguments. Define UNSPOOL_NO_PROBES to compile every probe away, or UNSPOOL_NO_USDT for
 * the USDT half alone.
 *
 * Threads and capabilities are the runtime's own, under numbers that it chooses. A capability is
 * what runs threads: a worker, or a virtual CPU. */
#ifndef UNSPOOL_PROBE_H
#define UNSPOOL_PROBE_H

#include "base.h"
#include "trace.h"

#if !defined(UNSPOOL_NO_PROBES) && !defined(UNSPOOL_NO_USDT) && defined(__has_include)
/* A program that asks <sys/sdt.h> for semaphores would have to define ours. */
#if __has_include(<sys/sdt.h>) && !defined(_SDT_HAS_SEMAPHORES)
#include <sys/sdt.h>
#define UNSPOOL_USDT_(count, ...) DTRACE_PROBE##count(unspool, __VA_ARGS__)
#endif
#endif
#ifndef UNSPOOL_USDT_
#define UNSPOOL_USDT_(count, ...) ((void)0)
#endif

#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wgnu-zero-variadic-macro-arguments" /* In <sys/sdt.h>. */
#endif

UNSPOOL_BEGIN_DECLS

/* The classes that are on, for the inline functions below. Change it with unspool_trace_select. */
UNSPOOL_API extern unsigned unspool_trace_classes_;

/* The out-of-line half of the probes below: call those instead.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_trace_write_(int type, const char *text, uint64_t a, uint64_t b,
                                      uint64_t c, uint64_t d);

#define UNSPOOL_TRACE_FIRST_TYPE_ 2000 /* Declared types start here, above the built-in ones. */

/* Why a thread stopped running. */
typedef enum unspool_thread_status {
    UNSPOOL_THREAD_YIELDED = 3,
    UNSPOOL_THREAD_BLOCKED = 4,
    UNSPOOL_THREAD_FINISHED = 5,
    UNSPOOL_THREAD_FOREIGN_CALL = 6
} unspool_thread_status;

/* What the capabilities in a set share. */
typedef enum unspool_capset_type {
    UNSPOOL_CAPSET_CUSTOM = 1,
    UNSPOOL_CAPSET_PROCESS = 2,
    UNSPOOL_CAPSET_CLOCK_DOMAIN = 3
} unspool_capset_type;

/* Tells whether any of `classes` is on, so that a caller can skip preparing an event.
 *
 * Returns true if one is.
 *
 * Async-signal-safe. */
UNSPOOL_INLINE_ bool unspool_trace_enabled(unsigned classes)
{
#ifdef UNSPOOL_NO_PROBES
    (void)classes;
    return false;
#else
    unsigned on = __atomic_load_n(&unspool_trace_classes_, __ATOMIC_RELAXED);
    return __builtin_expect((on & classes) != 0, 0) != 0;
#endif
}

/* The empty asm rules out a tail call, which would take the probe's site off the stack. */
#ifdef UNSPOOL_NO_PROBES
#define UNSPOOL_LOG_(class_, type, text, a, b, c, d)                                               \
    ((void)(type), (void)(text), (void)(a), (void)(b), (void)(c), (void)(d))
#else
#define UNSPOOL_LOG_(class_, type, text, a, b, c, d)                                               \
    do {                                                                                           \
        if (unspool_trace_enabled(class_)) {                                                       \
            unspool_trace_write_(type, text, a, b, c, d);                                          \
            __asm__ __volatile__("");                                                              \
        }                                                                                          \
    } while (0)
#endif

/* Logs a line of text.
 *
 * Async-signal-safe. */
UNSPOOL_INLINE_ void unspool_trace_message(const char *text)
{
    UNSPOOL_USDT_(1, message, text);
    UNSPOOL_LOG_(UNSPOOL_TRACE_USER, UNSPOOL_EVENT_MESSAGE, text, 0, 0, 0, 0);
}

/* Logs a named moment, which viewers draw across all threads.
 *
 * Async-signal-safe. */
UNSPOOL_INLINE_ void unspool_trace_marker(const char *text)
{
    UNSPOOL_USDT_(1, marker, text);
    UNSPOOL_LOG_(UNSPOOL_TRACE_USER, UNSPOOL_EVENT_MARKER, text, 0, 0, 0, 0);
}

/* Logs an event of a type from unspool_trace_declare. Pass 0 for the fields that it lacks. Any
 * other `type`, such as 0 or an error, logs nothing.
 *
 * Async-signal-safe. */
UNSPOOL_INLINE_ void unspool_trace_event(int type, uint64_t a, uint64_t b, uint64_t c, uint64_t d)
{
    UNSPOOL_USDT_(5, event, type, a, b, c, d);
    UNSPOOL_LOG_(UNSPOOL_TRACE_USER, type >= UNSPOOL_TRACE_FIRST_TYPE_ ? type : -1, NULL, a, b, c,
                 d);
}

/* Logs that a thread was made.
 *
 * Async-signal-safe. */
UNSPOOL_INLINE_ void unspool_trace_thread_create(uint32_t thread)
{
    UNSPOOL_USDT_(1, thread_create, thread);
    UNSPOOL_LOG_(UNSPOOL_TRACE_THREAD, UNSPOOL_EVENT_THREAD_CREATE, NULL, thread, 0, 0, 0);
}

/* Gives a thread a name.
 *
 * Async-signal-safe. */
UNSPOOL_INLINE_ void unspool_trace_thread_label(uint32_t thread, const char *label)
{
    UNSPOOL_USDT_(2, thread_label, thread, label);
    UNSPOOL_LOG_(UNSPOOL_TRACE_THREAD, UNSPOOL_EVENT_THREAD_LABEL, label, thread, 0, 0, 0);
}

/* Logs that a capability starts to run a thread. The caller's events belong to that capability
 * until its next unspool_trace_thread_stop.
 *
 * Async-signal-safe. */
UNSPOOL_INLINE_ void unspool_trace_thread_run(uint32_t thread, uint16_t capability)
{
    UNSPOOL_USDT_(2, thread_run, thread, capability);
    UNSPOOL_LOG_(UNSPOOL_TRACE_THREAD, UNSPOOL_EVENT_THREAD_RUN, NULL, thread, capability, 0, 0);
}

/* Logs that the caller's capability has stopped running a thread.
 *
 * Async-signal-safe. */
UNSPOOL_INLINE_ void unspool_trace_thread_stop(uint32_t thread, unspool_thread_status status)
{
    UNSPOOL_USDT_(2, thread_stop, thread, status);
    UNSPOOL_LOG_(UNSPOOL_TRACE_THREAD, UNSPOOL_EVENT_THREAD_STOP, NULL, thread, (uint64_t)status, 0,
                 0);
}

/* Logs that a capability was made. Number them from 0.
 *
 * Async-signal-safe. */
UNSPOOL_INLINE_ void unspool_trace_capability_create(uint16_t capability)
{
    UNSPOOL_USDT_(1, capability_create, capability);
    UNSPOOL_LOG_(UNSPOOL_TRACE_CAPABILITY, UNSPOOL_EVENT_CAPABILITY_CREATE, NULL, capability, 0, 0,
                 0);
}

/* Logs that a capability is gone.
 *
 * Async-signal-safe. */
UNSPOOL_INLINE_ void unspool_trace_capability_delete(uint16_t capability)
{
    UNSPOOL_USDT_(1, capability_delete, capability);
    UNSPOOL_LOG_(UNSPOOL_TRACE_CAPABILITY, UNSPOOL_EVENT_CAPABILITY_DELETE, NULL, capability, 0, 0,
                 0);
}

/* Logs that a set of capabilities was made. Numbers from 2^31 up are the library's.
 *
 * Async-signal-safe. */
UNSPOOL_INLINE_ void unspool_trace_capset_create(uint32_t set, unspool_capset_type type)
{
    UNSPOOL_USDT_(2, capset_create, set, type);
    UNSPOOL_LOG_(UNSPOOL_TRACE_CAPABILITY, UNSPOOL_EVENT_CAPSET_CREATE, NULL, set, (uint64_t)type,
                 0, 0);
}

/* Logs that a set of capabilities is gone.
 *
 * Async-signal-safe. */
UNSPOOL_INLINE_ void unspool_trace_capset_delete(uint32_t set)
{
    UNSPOOL_USDT_(1, capset_delete, set);
    UNSPOOL_LOG_(UNSPOOL_TRACE_CAPABILITY, UNSPOOL_EVENT_CAPSET_DELETE, NULL, set, 0, 0, 0);
}

/* Logs that a capability joined a set.
 *
 * Async-signal-safe. */
UNSPOOL_INLINE_ void unspool_trace_capset_assign(uint32_t set, uint16_t capability)
{
    UNSPOOL_USDT_(2, capset_assign, set, capability);
    UNSPOOL_LOG_(UNSPOOL_TRACE_CAPABILITY, UNSPOOL_EVENT_CAPSET_ASSIGN, NULL, set, capability, 0,
                 0);
}

/* Logs that a capability left a set.
 *
 * Async-signal-safe. */
UNSPOOL_INLINE_ void unspool_trace_capset_remove(uint32_t set, uint16_t capability)
{
    UNSPOOL_USDT_(2, capset_remove, set, capability);
    UNSPOOL_LOG_(UNSPOOL_TRACE_CAPABILITY, UNSPOOL_EVENT_CAPSET_REMOVE, NULL, set, capability, 0,
                 0);
}

/* Logs the name of generated code, for reports. The library's registry calls it for its code.
 *
 * Async-signal-safe. */
UNSPOOL_INLINE_ void unspool_trace_jit_add(uint64_t start, uint64_t size, const char *name)
{
    UNSPOOL_USDT_(3, jit_add, start, size, name);
    UNSPOOL_LOG_(UNSPOOL_TRACE_JIT, UNSPOOL_EVENT_JIT_ADD, name, start, size, 0, 0);
}

/* Logs that the generated code at `start` is gone.
 *
 * Async-signal-safe. */
UNSPOOL_INLINE_ void unspool_trace_jit_remove(uint64_t start)
{
    UNSPOOL_USDT_(1, jit_remove, start);
    UNSPOOL_LOG_(UNSPOOL_TRACE_JIT, UNSPOOL_EVENT_JIT_REMOVE, NULL, start, 0, 0, 0);
}

/* Logs that an exception was raised. `type` names its type, and may be NULL.
 *
 * Async-signal-safe. */
UNSPOOL_INLINE_ void unspool_trace_raise(const void *exception, const char *type)
{
    UNSPOOL_USDT_(2, raise, exception, type);
    UNSPOOL_LOG_(UNSPOOL_TRACE_RAISE, UNSPOOL_EVENT_RAISE, type, (uintptr_t)exception, 0, 0, 0);
}

UNSPOOL_END_DECLS

#ifdef __clang__
#pragma clang diagnostic pop
#endif

#endif
