# Other languages' runtimes, and gdb, behave with libunspool-eh preloaded as they do without it.
# shellcheck source=tests/eh/preload.sh
. "$SRCDIR/tests/eh/preload.sh"
cd "$WORK" || exit

rustc -O "$HERE/panics.rs" -o panics
expect_unchanged '^thread panicked: true$' ./panics
RUST_BACKTRACE=1 expect_unchanged 'panics::descend' ./panics

gnatmake -q -O1 "$HERE/raises.adb"
expect_unchanged '^task caught PROGRAM_ERROR$' ./raises

expect_unchanged '^caught 300 in compiled code$' luajit "$HERE/errors.lua"

expect_unchanged '^[$]1 = 42$' gdb -nx -batch -ex 'print nothing' -ex 'print 1/0' -ex 'bad' \
    -ex 'frame 3' -ex 'list nowhere.c:1' -ex 'print 6*7'

# gdb follows a throw that leaves the function being stepped over.
cat >next.cc <<'END'
static void fail() { throw 1; }
int main() {
    try {
        fail();
    } catch (int) {
        return 0;
    }
}
END
g++ -g next.cc -o next
stepped=$(gdb -nx -batch -ex "set environment LD_LIBRARY_PATH $LIBRARIES" \
    -ex "set environment LD_PRELOAD $LIBRARIES/libunspool-eh.so" \
    -ex 'break 4' -ex run -ex next ./next 2>&1)
expect_match "$stepped" '^5\s+} catch'
