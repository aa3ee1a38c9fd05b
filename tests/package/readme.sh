# Writes the README's example as readme.c, and checks what a build of it prints.
. "$SRCDIR/tests/support/test.sh"

awk '/^```/ { if (inside) exit; inside = ($0 == "```c"); next } inside' "$SRCDIR/README.md" >"$WORK/readme.c"

expect_names() {
    expect_match "$("$@" 2>&1)" '^#00: main \(.*readme.c:[0-9]+\)'
}
