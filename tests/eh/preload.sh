# Sourced by the tests of libunspool-eh. With $EMULATOR set, programs run under that qemu.
# shellcheck source=tests/support/test.sh
. "$SRCDIR/tests/support/test.sh"

export HERE=$SRCDIR/tests/eh
LIBRARIES=$BUILDDIR/.libs
read -ra emulator <<<"${EMULATOR:-}"

# run_with 'NAME=VALUE...' COMMAND...: the variables reach the program, and not the emulator.
run_with() {
    local variables
    read -ra variables <<<"$1"
    shift
    if ((${#emulator[@]})); then
        QEMU_SET_ENV=$(IFS=, && echo "${variables[*]}") "${emulator[@]}" "$@"
    else
        env "${variables[@]}" "$@"
    fi
}

# expect_ours VARIABLES COMMAND...: prints what it does, and checks that it raised through us.
expect_ours() {
    local settings=$1 status=0
    shift
    rm -f "$WORK"/bindings.*
    run_with "$settings LD_LIBRARY_PATH=$LIBRARIES LD_DEBUG=bindings LD_DEBUG_OUTPUT=$WORK/bindings" \
        "$@" 2>&1 || status=$?
    echo "status $status"
    grep -qE "to \S*/libunspool-eh\.so.*\`_Unwind_RaiseException'" "$WORK"/bindings.* ||
        fail "$1 did not use libunspool-eh"
}

# expect_unchanged REGEX COMMAND...: it prints a line that matches, and ends, as without the preload.
expect_unchanged() {
    local pattern=$1 status=0
    shift
    run_with LC_ALL=C "$@" >"$WORK/expected" 2>&1 || status=$?
    echo "status $status" >>"$WORK/expected"
    expect_match "$(cat "$WORK/expected")" "$pattern"
    expect_ours "LC_ALL=C LD_PRELOAD=$LIBRARIES/libunspool-eh.so" "$@" >"$WORK/actual"
    sed -i -E 's/ \([0-9]+\) panicked/ panicked/' "$WORK/expected" "$WORK/actual" # Rust's thread IDs
    diff -u "$WORK/expected" "$WORK/actual" || fail "$1 behaves differently with libunspool-eh"
}
