# Runs the shadow-stack test on what GCC and Clang make of its subject, at each level of optimization.
. "$SRCDIR/tests/support/test.sh"
cd "$WORK"

for compiler in gcc clang; do
    for level in -O0 -Os -O3; do
        echo "$compiler $level"
        $compiler $level -fno-asynchronous-unwind-tables -fno-unwind-tables -fomit-frame-pointer \
            -I"$SRCDIR/include" -I"$SRCDIR/tests" -c "$SRCDIR/tests/infer/subject.c" -o subject.o
        $CC "$BUILDDIR/tests/infer/samples.o" subject.o "$BUILDDIR/tests/support/.libs/liblive.a" \
            "$BUILDDIR/.libs/libinternal.a" -o samples
        ./samples compiled_code_matches_its_shadow_stack
    done
done
