# The amalgamation builds with no flags, keeps to its prefix, and walks.
. "$SRCDIR/tests/support/test.sh"
cd "$WORK"

/usr/bin/python3 "$SRCDIR/build-aux/amalgamate.py" .
expect_equal "$(echo ./*)" "./unspool.c ./unspool.h"

while read -r -a compiler; do
    echo "${compiler[*]}"
    "${compiler[@]}" -Wall -Wextra -Werror -c unspool.c
    expect_equal "$(nm --extern-only --defined-only unspool.o | grep -vE ' (unspool_|__x86\.)')" ""
    "${compiler[@]}" -I. "$SRCDIR/tests/package/user.c" unspool.o -o user
    ./user
done <<'END'
gcc -O2 -std=c11
clang
END

for compiler in "gcc -O1" clang; do
    echo "$compiler, with link-time optimization"
    $compiler -flto -I. "$SRCDIR/tests/package/user.c" unspool.c -o user
    ./user
done
