# Builds the small program as libraries with each kind of debug data, and runs api.c among them.
. "$SRCDIR/tests/support/test.sh"

here=$SRCDIR/tests/symbol
cd "$WORK"

# library NAME COMPILER [FLAG...]
library() {
    "${@:2}" -O2 -g -fPIC -fno-exceptions -shared -nostdlib -o "$1" \
        "$here/shapes.cc" "$here/entry.cc" "$here/plain.c"
}

library whole.so gcc -Wl,--build-id=0x12345678
library clang.so clang -Wl,--build-id
library types.so clang -fdebug-types-section
library split.so gcc -gsplit-dwarf
library starved.so gcc -Wl,--build-id=0x01020304
cp whole.so doomed.so
objcopy --remove-section=.debug_abbrev whole.so damaged.so
gcc -O2 -g -c "$here/plain.c"

library shared.so gcc -Wl,--build-id=0x05060708
cp shared.so twin.so
dwz -m common -r shared.so twin.so

library linked.so gcc -Wl,--build-id=none
objcopy --only-keep-debug --compress-debug-sections=zstd linked.so linked.debug
objcopy --strip-all --add-gnu-debuglink=linked.debug linked.so

library mini.so gcc -g0
objcopy --only-keep-debug mini.so mini
xz mini
objcopy --strip-all --add-section .gnu_debugdata=mini.xz mini.so

mkdir -p store/.build-id/12
objcopy --only-keep-debug whole.so store/.build-id/12/345678.debug

$CC -O2 -g -D_GNU_SOURCE -I"$SRCDIR/include" "$here/api.c" "$BUILDDIR/.libs/libinternal.a" \
    -Wl,--wrap=pages_map,--wrap=pages_map_file,--wrap=pages_map_file_to_write \
    -Wl,--wrap=pages_unmap,-z,now \
    -lcmocka -pthread -Wl,--no-as-needed -lstdc++ -o api
./api
