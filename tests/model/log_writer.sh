# The model of the log writer holds, and fails without any one of its protective steps.
. "$SRCDIR/tests/model/spin.sh"

check_model log_writer 0 HANDLER
check_model log_writer 0 HANDLER JUMP
check_model log_writer 0 RESTART
for step in NO_CLAIM WAIT_FOR_BUFFER NO_GATE NO_SIGNAL_MASK NO_RESCUE NO_COMMIT NO_RECHECK \
    NO_COUNT NO_PROOF NO_MASKED_CLAIM; do
    check_model log_writer 1 HANDLER $step
done
for step in EARLY_SESSION NO_RESET; do
    check_model log_writer 1 RESTART $step
done
