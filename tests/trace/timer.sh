#!/bin/bash
# The timer of `unspool record` lets the program run, and stays out of its sight.
. "$SRCDIR/tests/support/test.sh"
cd "$WORK"
$CC -O2 -D_GNU_SOURCE -I"$SRCDIR/include" "$SRCDIR/tests/trace/unusual.c" -o unusual \
    -L"$BUILDDIR/.libs" -Wl,-rpath,"$BUILDDIR/.libs" -lunspool

echo "a program goes on though each sample outlasts the period"
expect_status 0 timeout 60 "$UNSPOOL" record -o slow --clock wall -- ./unusual slow

echo "a thread that waits for any signal is not given the timer's"
expect_status 0 "$UNSPOOL" record -o waiter --clock wall -- ./unusual wait

echo "a thread that waits for SIGURG gets its own"
expect_status 0 timeout 60 "$UNSPOOL" record -o urgent --clock wall -- ./unusual urgent
