/* A child of the test that stops where it is told, and knows its own return addresses. */
#ifndef UNSPOOL_TESTS_TRACEE_H
#define UNSPOOL_TESTS_TRACEE_H

#include "unspool.h"
#include "unspool/remote.h"
#include "unspool/symbol.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    TRACEE_DEPTH = 12,
    TRACEE_FRAMES_LIMIT = 128
};

/* In the child: calls `leaf` under TRACEE_DEPTH frames that record their return addresses. */
void tracee_descend(void (*leaf)(void));
void tracee_stop(void);

/* Forks a traced child that runs `body`, and waits for its first stop. */
int tracee_start(void (*body)(void));

/* Lets it run to its next stop, past any exec. */
void tracee_continue(int id);

/* A cmocka teardown that ends the last child. */
int tracee_end(void **state);

/* Walks to the outermost frame, which must lead through the recorded addresses, by CFI alone. */
void expect_recorded_frames(unspool_cursor *cursor);

#endif
