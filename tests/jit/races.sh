# ThreadSanitizer finds no race in the cache, the module table or the registry, under the soak.
. "$SRCDIR/tests/support/test.sh"
mkdir "$WORK/jit" && cd "$WORK/jit" || exit

# The code that shares memory between threads is instrumented. The rest comes from the archive.
# Naming a frame publishes a module's symbols. If the sanitizer did not see that, it would take the
# next thread's read of them for a race.
mapfile -t naming < <(grep -l atomic_ "$SRCDIR"/src/{debugfile,symbol}/*.c)
gcc -O1 -g1 -fsanitize=thread -Wno-tsan -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 \
    -I"$SRCDIR"/{include,src,arch,"arch/$HOST_ARCH",tests} \
    "$SRCDIR"/src/{cache,space,local,local/*}/*.c "$SRCDIR"/src/base/{arena,source}.c \
    "$SRCDIR"/src/walk/{find,guard,step,cursor/shortcut}.c "$SRCDIR"/src/os/sync/grace_period*.c \
    "$SRCDIR"/src/jit/{registry,record,skip_list}.c "${naming[@]}" \
    "$SRCDIR"/tests/jit/{soak.c,generate.c,seen_pages.c,templates.S} \
    "$SRCDIR"/tests/support/{live,expect}.c -Wl,--wrap=pages_map,--wrap=pages_unmap \
    "$BUILDDIR/.libs/libinternal.a" -o soak
ln -s "$BUILDDIR/tests/support" ../support

# The sanitizer needs addresses that a kernel with much randomization may not leave it.
TSAN_OPTIONS=halt_on_error=1 setarch -R ./soak 2
