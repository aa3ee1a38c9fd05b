# The model of the cache holds, and fails without any one of its protective steps.
. "$SRCDIR/tests/model/spin.sh"

check_model cache 0 FLUSH
check_model cache 0 RESIZE
for step in NO_LOCK WAIT_FOR_LOCK NO_RECHECK NO_COUNT NO_CAP LATE_GENERATION; do
    check_model cache 1 FLUSH $step
done
for step in NO_WRITER_COUNT NO_DISCARDER NO_FLOOR_CHECK; do
    check_model cache 1 RESIZE $step
done
check_model cache 0 HALVES RESIZE
for step in NO_LOW_CHECK NO_HIGH_RECHECK; do
    check_model cache 1 HALVES FLUSH $step
done
