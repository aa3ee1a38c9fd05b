# The example runtime moves its roots and prints where its exception was raised.
# shellcheck source=tests/eh/preload.sh
. "$SRCDIR/tests/eh/preload.sh"
read -ra cc <<<"$CC"

"${cc[@]}" -O2 -g -I"$SRCDIR/include" "$SRCDIR/doc/examples/runtime.c" \
    "$BUILDDIR/static/libunspool.a" -o "$WORK/runtime"
expect_equal "$(run_with LC_ALL=C "$WORK/runtime" |
    sed '/\[inlined]/d; s/(.*runtime\.c:[0-9]*)/(runtime.c)/')" \
    "objects moved: 4
fiber 0 holds a token
raised at:
#00: raise_exception (runtime.c)
#01: parse (script:5)
#02: load (script:8)
#03: server (script:12)
fiber 1 holds a timer
objects moved: 1
fiber 0 holds a request"
