# Sourced by the tests of models.
. "$SRCDIR/tests/support/test.sh"
cd "$WORK" || exit

# check_model MODEL ERRORS DEFINITION...: a full search finds that many errors, 0 or 1.
check_model() {
    local model=$1 errors=$2 result
    shift 2
    spin "${@/#/-D}" -a "$SRCDIR/tests/model/$model.pml"
    # Partial order reduction is unsound with `provided`. A halted thread is no error, hence -E.
    cc -w -DSAFETY -DNOREDUCE -o pan pan.c
    result=$(./pan -E -w22)
    echo "$model $*: $(grep -E 'states, stored|assertion violated' <<<"$result" | xargs)"
    expect_match "$result" "errors: $errors\$"
    ((errors == 0)) || expect_match "$result" "assertion violated"
    [[ $result != *"depth too small"* ]] || fail "$*: the search was cut short"
}
