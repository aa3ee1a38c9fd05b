#!/bin/bash
# The model of the log writer holds, and fails without any one of its protective steps.
. "$SRCDIR/tests/support/test.sh"
cd "$WORK"

# check ERRORS DEFINITION...
check() {
    local errors=$1 result
    shift
    spin "${@/#/-D}" -a "$SRCDIR/tests/model/log_writer.pml" >/dev/null
    # Partial order reduction is unsound with `provided`. A halted writer is no error, hence -E.
    cc -w -DSAFETY -DNOREDUCE -o pan pan.c
    result=$(./pan -E -w22)
    expect_match "$result" "errors: $errors\$"
    ((errors == 0)) || expect_match "$result" "assertion violated"
    [[ $result != *"depth too small"* ]] || fail "$*: the search was cut short"
}

check 0 HANDLER
check 0 RESTART
for step in NO_CLAIM WAIT_FOR_BUFFER NO_GATE NO_SIGNAL_MASK NO_RESCUE NO_COMMIT NO_RECHECK NO_COUNT
do
    check 1 HANDLER $step
done
check 1 RESTART EARLY_SESSION
check 1 RESTART NO_RESET
