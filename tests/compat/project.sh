# Programs written for libunwind, built against an installed and moved drop-in by pkg-config alone,
# and programs that were built against Debian's libunwind, run unchanged.
. "$SRCDIR/tests/support/test.sh"
cd "$WORK"

MAKEFLAGS='' make -s -C "$BUILDDIR" DESTDIR="$WORK/stage" install-libLTLIBRARIES install-compat \
    install-compatincludeHEADERS >install.log 2>&1 || fail "$(cat install.log)"
mv stage moved
drop_in=$(dirname "$(find "$WORK/moved" -name libunwind.so.8)")

flags() {
    PKG_CONFIG_PATH=$drop_in/pkgconfig pkg-config --cflags --libs "$@"
}

expect_drop_in() {
    expect_match "$(ldd "$1")" "libunwind.so.8 => $WORK/moved"
    expect_match "$(ldd "$1")" "libunspool.so.1 => $WORK/moved"
}

cat >names.c <<'END'
#include <libunwind.h>
#include <stdio.h>
int main(void)
{
    unw_context_t context;
    unw_cursor_t cursor;
    char name[64];
    unw_word_t offset;
    unw_getcontext(&context);
    unw_init_local(&cursor, &context);
    do
        if (unw_get_proc_name(&cursor, name, sizeof name, &offset) == 0)
            puts(name);
    while (unw_step(&cursor) > 0);
    return 0;
}
END
strict=(-Wall -Wextra -Wpedantic -Werror)
# shellcheck disable=SC2046
{
    $CC -std=c99 "${strict[@]}" -DUNW_LOCAL_ONLY names.c -o local $(flags libunwind)
    $CXX -std=c++17 "${strict[@]}" -x c++ names.c -o generic $(flags libunwind-generic)
    $CC "${strict[@]}" "$SRCDIR/tests/compat/core_reader.c" -o reader $(flags libunwind-coredump)
    expect_match "$($CC -M names.c $(flags libunwind-ptrace))" "$WORK/moved.*libunwind-common.h"
}
for program in local generic; do
    expect_drop_in $program
    expect_equal "$(./$program | sed -n '1p;$p' | xargs)" "main _start"
done

# shellcheck disable=SC2046
$CC -static names.c -o static $(flags --static libunwind-generic libunwind-ptrace libunwind-setjmp)
expect_match "$(nm static)" " unspool_step"
expect_equal "$(./static | sed -n '1p;$p' | xargs)" "main _start"
expect_match "$(UNSPOOL_VERBOSE=1 ./local 2>&1 >/dev/null)" "drop-in serves local walks in local "
expect_equal "$(./local 2>&1 >/dev/null)" ""

cat >current.c <<'END'
#include <libunwind-ptrace.h>
#include <setjmp.h>
#if UNW_VERSION < UNW_VERSION_CODE(1, 8) || UNW_WORD_MAX < 0xffffffff
#error "these are not the headers of 1.8"
#endif
int main(void)
{
    jmp_buf place;
    if (!setjmp(place))
        longjmp(place, 1);
    return _UPT_accessors.get_elf_filename != _UPT_get_elf_filename;
}
END
# shellcheck disable=SC2046
$CC -fPIE -pie current.c -o current -Wl,--no-as-needed $(flags 'libunwind-ptrace >= 1.8' libunwind-setjmp)
./current

# A program that was linked with 1.8 has its own copy of the accessors, of that release's size.
mkdir newer
echo 'void *_UPT_accessors[11]; void _UPT_get_elf_filename(void) {}' >newer/library.c
$CC -shared -fPIC newer/library.c -Wl,-soname,libunwind-ptrace.so.0 -o newer/libunwind-ptrace.so
echo 'extern void *_UPT_accessors[11]; void _UPT_get_elf_filename(void);
      int main(void) { return _UPT_accessors[8] != _UPT_get_elf_filename; }' >copier.c
$CC -fno-pie -no-pie copier.c -o copier -Lnewer -lunwind-ptrace
expect_equal "$(LD_LIBRARY_PATH=$drop_in ./copier 2>&1 && echo whole)" whole

# Linked with Debian's libunwind, this takes _Unwind_Backtrace from it and so needs no libgcc_s.
cat >bound.c <<'END'
#include <unwind.h>
static _Unwind_Reason_Code count(struct _Unwind_Context *context, void *frames)
{
    *(int *)frames += _Unwind_GetIP(context) != 0;
    return _URC_NO_REASON;
}
int main(void)
{
    int frames = 0;
    _Unwind_Backtrace(count, &frames);
    return frames < 3;
}
END
$CC bound.c -o bound -lunwind -Wl,-z,now
[[ $(readelf -d bound) != *libgcc_s* ]] || fail "the program does not depend on libunwind for it"
LD_LIBRARY_PATH=$drop_in expect_drop_in bound
LD_LIBRARY_PATH=$drop_in ./bound

# An RPATH wins over LD_LIBRARY_PATH, but not over `unspool run --libunwind`.
$CC names.c -o pinned -lunwind-generic -lunwind \
    -Wl,--disable-new-dtags,-rpath,"$(dirname "$($CC -print-file-name=libunwind.so)")"
expect_equal "$(UNSPOOL_VERBOSE=1 LD_LIBRARY_PATH=$drop_in ./pinned 2>&1 >/dev/null)" ""
expect_match "$(UNSPOOL_VERBOSE=1 "$UNSPOOL" run --libunwind -- sh -c ./pinned 2>&1 >/dev/null)" \
    "drop-in serves local walks in pinned "

# So does this for _Unwind_Resume, which must then agree with the C++ library's throw.
cat >throw.cc <<'END'
struct Guard { int &count; ~Guard() { count++; } };
[[gnu::noinline]] static void fail(int &count) { Guard guard{count}; throw 1; }
int main() { int count = 0; try { fail(count); } catch (int) { count++; } return count != 2; }
END
$CXX throw.cc -o throw -lunwind
LD_LIBRARY_PATH=$drop_in expect_drop_in throw
LD_LIBRARY_PATH=$drop_in ./throw

# A core of two threads, against eu-stack.
cat >crash.c <<'END'
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
static pthread_barrier_t started;
static void *idle(void *unused) { pthread_barrier_wait(&started); for (;;) pause(); return unused; }
int main(void)
{
    pthread_t thread;
    pthread_barrier_init(&started, NULL, 2);
    pthread_create(&thread, NULL, idle, NULL);
    pthread_barrier_wait(&started);
    abort();
}
END
$CC -O1 crash.c -o crash -pthread
gdb -nx -q -batch -iex 'set auto-solib-add off' -ex run -ex 'gcore core' ./crash >gdb.log 2>&1 ||
    fail "$(cat gdb.log)"
./reader core >frames
expect_equal "$(awk '$1 == "thread" {print $2} $1 == "frame" {print $2}' frames)" \
    "$(eu-stack -q --core core | awk '/^TID/ {print $2 + 0} /^#/ {sub(/0x0*/, "0x", $2); print $2}')"
expect_match "$(head -n 1 frames)" "signal 6$"
expect_equal "$(WRAP_ACCESSORS=1 ./reader core)" "$(cat frames)"

in_main=$(awk '$3 == "main" {print $2}' frames)
mv crash elsewhere
[[ $(./reader core || true) != *" idle"* ]] || fail "a function of a missing file has a name"
expect_equal "$(./reader core "$in_main" elsewhere)" "$(cat frames)"

# The same core after 65,535 empty segments, with their count in section 0 as elf(5) says.
/usr/bin/python3 - <<'END'
import struct
image = bytearray(open("core", "rb").read())
(table,), (count,) = struct.unpack_from("<Q", image, 32), struct.unpack_from("<H", image, 56)
headers = bytes(56 * 0xffff) + image[table:table + 56 * count]
struct.pack_into("<2Q", image, 32, len(image), len(image) + len(headers))
struct.pack_into("<4H", image, 56, 0xffff, 64, 1, 0)
open("many", "wb").write(image + headers + struct.pack("<32xQ4xI16x", 1, 0xffff + count))
END
expect_equal "$(./reader many "$in_main" elsewhere)" "$(cat frames)"
expect_status 3 ./reader core "$in_main" missing
expect_status 2 ./reader names.c
