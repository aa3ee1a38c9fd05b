# Walks and names frames in programs from each compiler, linker and table format.
. "$SRCDIR/tests/support/test.sh"

mkdir "$WORK/local"
program=$WORK/local/layout
source=layout.c

# build COMPILER [FLAG...]
build() {
    echo "$*"
    "$@" -D_GNU_SOURCE -I"$SRCDIR/include" -I"$SRCDIR/tests" "$SRCDIR/tests/local/$source" \
        "$BUILDDIR/tests/support/.libs/liblive.a" "$BUILDDIR/static/libunspool.a" -Wl,-z,now \
        -o "$program"
}

while read -r -a command; do
    build "${command[@]}"
    "$program" named
done <<'END'
gcc -O0
gcc -O2 -no-pie
gcc -O2 -static
gcc -O2 -static-pie
gcc -O2 -Wa,--gdwarf-cie-version=3
gcc -O2 -Wa,--gdwarf-cie-version=4
gcc -O2 -fno-dwarf2-cfi-asm
gcc -O2 -g -fno-asynchronous-unwind-tables
gcc -O2 -g -fno-asynchronous-unwind-tables -gz=zlib
gcc -O2 -g -fno-asynchronous-unwind-tables -gdwarf64 -fno-dwarf2-cfi-asm
gcc -O2 -Wl,--no-eh-frame-hdr
gcc -O2 -Wl,-z,max-page-size=0x200000
gcc -O2 -fuse-ld=gold
gcc -O2 -fuse-ld=lld
gcc -O2 -fuse-ld=mold
clang -O2
clang -O2 -g -fno-asynchronous-unwind-tables -fuse-ld=lld
END

build gcc -O2
"$program" remapped
echo "started through the dynamic linker"
"$(readelf -l "$program" | sed -n 's/.*interpreter: \(.*\)]/\1/p')" "$program" named

echo "a header without a table"
objcopy --dump-section .eh_frame_hdr="$WORK/header" "$program"
printf '\377\377' | dd of="$WORK/header" bs=1 seek=2 conv=notrunc status=none
objcopy --update-section .eh_frame_hdr="$WORK/header" "$program"
"$program" named

build gcc -O2 -fno-toplevel-reorder -rdynamic -s
"$program" nameless

echo "names and .debug_frame in a separate file"
build gcc -O2 -g -fno-asynchronous-unwind-tables -fuse-ld=lld
objcopy --only-keep-debug "$program" "$program.debug"
objcopy --strip-all --add-gnu-debuglink="$program.debug" "$program"
"$program" named

echo "names in MiniDebugInfo"
build gcc -O2
objcopy --only-keep-debug "$program" "$program.mini"
xz "$program.mini"
objcopy --strip-all --add-section .gnu_debugdata="$program.mini.xz" "$program"
"$program" named

source=modules.c
mkdir -p "$WORK/support/.libs"
gcc -O2 -D_GNU_SOURCE -DPLUGIN=1 -I"$SRCDIR/include" -I"$SRCDIR/tests" -shared -fPIC \
    -Wl,-Ttext-segment=0x10100000 "$SRCDIR/tests/support/plugin.c" -o "$WORK/support/.libs/plugin1.so"

echo "a library in a gap between the program's segments"
build gcc -O2 -no-pie -Wl,-Ttext-segment=0x10000000,-z,max-page-size=0x200000
LD_DEBUG=files expect_status 0 "$program" a_library_loaded_after_the_first_walk
expect_match "$(cat "$WORK/err")" 'dynamic: 0x0*101[0-9a-f]{5} '

echo "no DT_DEBUG, and no _dl_find_object"
build gcc -O2 -fuse-ld=lld -Wl,-z,rodynamic,--wrap=_dl_find_object
"$program" a_library_loaded_after_the_first_walk

echo "a large library whose destructor has its address in a program that is not position-independent"
cat >"$WORK/pool.c" <<'END'
char pool[8 << 20];
__attribute__((constructor(101), destructor(101))) void empty_pool(void) { pool[0] = 0; }
int call(int (*function)(void)) { return function() + 1; }
END
cat >"$WORK/user.c" <<'END'
#include <string.h>
#include <unspool.h>
void empty_pool(void), (*volatile taken)(void);
int call(int (*function)(void));
static int walk(void)
{
    void *pcs[16];
    int stop;
    char name[8] = "";
    unspool_backtrace(pcs, 16, 0, &stop);
    unspool_function_name(unspool_space_local(), (uintptr_t)pcs[1], name, sizeof name, NULL);
    return stop != 0 || strcmp(name, "call") != 0;
}
int main(void) { return taken = empty_pool, call(walk) != 1; }
END
gcc -O2 -shared -fPIC -fuse-ld=lld -Wl,-z,rodynamic "$WORK/pool.c" -o "$WORK/pool.so"
gcc -fno-pie -no-pie -I"$SRCDIR/include" "$WORK/user.c" "$WORK/pool.so" \
    "$BUILDDIR/static/libunspool.a" -o "$program"
"$program"

echo "a library whose first constructor is its own, and is only in .debug_frame"
cat >"$WORK/early.c" <<'END'
volatile int runs;
__attribute__((constructor(101))) static void early(void) { runs++; }
void (*const first)(void) = early;
END
cat >"$WORK/user.c" <<'END'
#include <unspool.h>
extern void (*const first)(void);
int main(void)
{
    unspool_cursor cursor;
    const uintptr_t stack[] = {(uintptr_t)__builtin_return_address(0), 0};
    const unspool_register registers[] = {{UNSPOOL_REGISTER_PC, (uintptr_t)first},
                                          {UNSPOOL_REGISTER_SP, (uintptr_t)stack}};
    unspool_cursor_init_registers(&cursor, unspool_space_local(), registers, 2, 0);
    unspool_cursor_set_fallbacks(&cursor, 0);
    return unspool_step(&cursor) != 1 || unspool_cursor_pc(&cursor) != stack[0];
}
END
gcc -O2 -g -fno-asynchronous-unwind-tables -shared -fPIC "$WORK/early.c" -o "$WORK/early.so"
gcc -I"$SRCDIR/include" "$WORK/user.c" "$WORK/early.so" "$BUILDDIR/static/libunspool.a" -o "$program"
"$program"

echo "gold leaves a hidden weak reference to the loader, which gives it the program's address"
hidden=$(readelf -sW "$BUILDDIR/static/libunspool.a" | awk '/WEAK +HIDDEN +UND/ { print $NF }')
[[ -z $hidden ]] || fail "these weak references are hidden: $hidden"

echo "an address in no module starts no search through a large program"
cat >"$WORK/large.c" <<'END'
#include <sys/mman.h>
#include <unspool.h>
const char pages[4 << 20] = {1};
int main(void)
{
    unspool_module module;
    void *anonymous = mmap(NULL, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return unspool_space_module(unspool_space_local(), (uintptr_t)anonymous, &module) == 0;
}
END
gcc -no-pie -Wl,-z,noseparate-code -I"$SRCDIR/include" "$WORK/large.c" \
    "$BUILDDIR/static/libunspool.a" -o "$program"
strace -o "$WORK/calls" "$program"
calls=$(wc -l <"$WORK/calls")
((calls < 200)) || fail "it made $calls system calls"
