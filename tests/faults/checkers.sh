# A program under a sanitizer or valgrind uses the libraries as they were built, with no report.
. "$SRCDIR/tests/support/test.sh"
cd "$WORK"

drop_in=$BUILDDIR/lib/unspool/compat
export LD_LIBRARY_PATH=$drop_in:$BUILDDIR/lib

# build COMPILER FLAG...
build() {
    "$@" -O1 -gdwarf-4 -D_GNU_SOURCE -I"$SRCDIR"/{include,include/compat,tests} \
        "$SRCDIR"/tests/{faults/checked.c,support/live.c} -o checked -pthread \
        "$drop_in/libunwind.so.8" "$BUILDDIR/lib/libunspool.so.1"
}

# check REPORT RUNNER...
check() {
    local report=$1
    shift
    expect_status 0 "$@" ./checked
    expect_equal "$(cat err)" ""
    expect_match "$("$@" ./checked misbehave 2>&1 || true)" "$report"
}

# Older sanitizer runtimes cannot cope with the address randomization of newer kernels.
for sanitizer in ${SANITIZERS:-address thread memory}; do
    build clang -fsanitize="$sanitizer"
    check "${sanitizer^}Sanitizer" setarch -R
done

build gcc -fsanitize=address,undefined
check AddressSanitizer setarch -R

# Just after a switch of stacks, valgrind can miss the frame that the loader's lazy binding makes.
build gcc
LD_BIND_NOW=1 check "Invalid read" valgrind --quiet --error-exitcode=9
