# ThreadSanitizer finds no race in the cache, the module table or the registry, under the soak.
. "$SRCDIR/tests/support/test.sh"
cd "$WORK" || exit

# The code that shares memory between threads is instrumented. The rest comes from the archive.
gcc -O1 -g1 -fsanitize=thread -Wno-tsan -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 \
    -I"$SRCDIR"/{include,src,arch,"arch/$HOST_ARCH",tests} \
    "$SRCDIR"/src/{cache,space,local}/*.c "$SRCDIR"/src/base/{arena,grace,source}.c \
    "$SRCDIR"/src/walk/{find,guard,step}.c "$SRCDIR"/src/runtime/jit*.c \
    "$SRCDIR"/tests/runtime/{soak.c,generate.c,seen_pages.c,templates.S} \
    "$SRCDIR"/tests/support/{live,expect}.c -Wl,--wrap=pages_map,--wrap=pages_unmap \
    "$BUILDDIR/.libs/libinternal.a" -o soak
ln -s "$BUILDDIR/tests/live/.libs" .libs

# The sanitizer needs addresses that a kernel with much randomization may not leave it.
TSAN_OPTIONS=halt_on_error=1 setarch -R ./soak 2
