# The model of adding and removing generated code holds, and fails without any protective step.
. "$SRCDIR/tests/model/spin.sh"

check_model jit 0 IN_READER
check_model jit 0 IN_WRITER
for step in NO_GRACE ONE_PHASE LATE_PIN NO_SIGNAL_MASK NO_INVALIDATE EARLY_INVALIDATE \
    LATE_GENERATION TOP_DOWN CLEAR_LINKS; do
    check_model jit 1 IN_READER $step
done
