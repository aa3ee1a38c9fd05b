# The amalgamation builds with no flags, keeps to its prefix, walks, and names frames.
. "$SRCDIR/tests/package/readme.sh"
cd "$WORK"

mkdir vendored
/usr/bin/python3 "$SRCDIR/build-aux/amalgamate.py" vendored
expect_equal "$(echo vendored/*)" "vendored/unspool.c vendored/unspool.h"

expect_own_names() {
    expect_equal "$(nm --extern-only --defined-only "$1" | grep -vE ' (unspool_|__x86\.|_\.stapsdt)')" ""
}

echo "the whole library, under Meson"
cat >meson.build <<'END'
project('user', 'c', default_options: ['warning_level=2', 'werror=true'])
unspool = static_library('unspool', 'vendored/unspool.c', c_args: '-g0')
executable('readme', 'readme.c', include_directories: 'vendored', link_with: unspool)
END
meson setup built >/dev/null
ninja -C built >ninja.log || fail "$(cat ninja.log)"
expect_own_names built/libunspool.a.p/*.o
expect_names built/readme
clang -Wall -Wextra -Werror -fsyntax-only vendored/unspool.c

echo "the local walker alone"
user=("-Ivendored" -DUNSPOOL_LOCAL_ONLY "$SRCDIR/tests/package/user.c")
gcc -O2 -std=c11 -Wall -Wextra -Werror -DUNSPOOL_LOCAL_ONLY -c vendored/unspool.c
expect_own_names unspool.o
[[ $(nm unspool.o) != *unspool_symbolize* ]] || fail "it is not the local walker alone"
gcc "${user[@]}" unspool.o -o user
./user

for compiler in "gcc -O1" clang; do
    echo "$compiler, with link-time optimization"
    $compiler -flto "${user[@]}" vendored/unspool.c -o user
    ./user
done
