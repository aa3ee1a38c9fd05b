/* For the cmocka tests of the event log: a scratch folder, and logs read into memory. */
#ifndef UNSPOOL_TESTS_TRACE_SUPPORT_H
#define UNSPOOL_TESTS_TRACE_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "unspool/log.h"
#include "unspool/probe.h"

#if __has_attribute(noipa)
#define KEEP __attribute__((noipa))
#else
#define KEEP __attribute__((noinline))
#endif

/* Each test runs in an empty folder of its own, and its log is called "log". */
#define TRACE_TEST(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)
int enter_scratch(void **state);
int leave_scratch(void **state);

/* Starts a log whose buffers are never written out by the clock, so that its blocks do not depend
 * on how long the test is held up. */
void start_log(unsigned classes, unsigned stack_classes);

/* Its texts are terminated. It is good until the next read_log. */
struct contents {
    unspool_event *events;
    size_t count;
    unspool_log_status status;
};

const struct contents *read_log(const char *path);
const struct contents *stop_and_read_log(void);

size_t count_events(const struct contents *log, unspool_event_type type);

/* Fails the test if there is no event of the type with that many before it. */
const unspool_event *find_event(const struct contents *log, unspool_event_type type, size_t index);

/* Runs `body` in a child of fork, which then calls exit. Returns its pid and sets `*status`. */
int run_child(void (*body)(void), int *status);

#endif
