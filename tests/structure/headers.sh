# Each public header compiles alone, and twice, as C99, C11 and C++17, and has its man pages.
. "$SRCDIR/tests/support/test.sh"
cd "$SRCDIR/include"

for header in unspool.h unspool/*.h; do
    printf '#include <%s>\n#include <%s>\nextern int not_empty;\n' "$header" "$header" \
        >"$WORK/${header##*/}.c"
    [[ $header == unspool.h ]] || grep -qF "\"$header\"" unspool.h ||
        grep -qF "<$header>" unspool.h || fail "unspool.h neither includes nor mentions $header"
done
while read -r -a compiler; do
    "${compiler[@]}" -fsyntax-only -Wall -Wextra -Wconversion -Wshadow -pedantic-errors -Werror -I. \
        "$WORK"/*.c
done <<'END'
gcc -std=c99
gcc -std=c11
g++ -std=c++17 -x c++
clang -std=c99
clang++ -std=c++17 -x c++
END

for name in $(nm -D --defined-only "$BUILDDIR/.libs/libunspool.so" | sed -n 's/.* T \(.*\)@@.*/\1/p'); do
    grep -A 2 '^.SH SIGNAL SAFETY' "$BUILDDIR/man3/$name.3" | grep -qi 'async.-signal.-safe' ||
        fail "$name.3 does not say whether it is signal-safe"
done
