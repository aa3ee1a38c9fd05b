# What holds for every subcommand: help, exit codes, closed pipes, the manual and completion.
. "$SRCDIR/tests/support/test.sh"

commands=$("$UNSPOOL" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z0-9]*\) .*/\1/p' | sort | xargs)
expect_equal "$commands" "addr2line cfi fix record report run stack"
expect_match "$("$UNSPOOL" --version)" "^unspool $(sed -n 's/^VERSION = //p' "$BUILDDIR/Makefile")\$"
expect_status 2 "$UNSPOOL"
expect_status 2 "$UNSPOOL" frobnicate
expect_equal "$(cat "$WORK/err")" "unspool: no command 'frobnicate'; see 'unspool --help'"

. /usr/share/bash-completion/bash_completion
. "$SRCDIR/doc/completion/unspool"

# completions WORD...: what the shell offers for the last word.
completions() {
    set +eu
    COMP_WORDS=("$UNSPOOL" "$@") COMP_CWORD=$# COMP_LINE="$UNSPOOL $*"
    COMP_POINT=${#COMP_LINE}
    _unspool "$UNSPOOL"
    echo "${COMPREPLY[*]}"
}
expect_equal "$(completions rec)" record
expect_equal "$(completions stack --js)" --json

expect_equal "$(groff -man -ww -z -Tutf8 "$BUILDDIR"/man3/*.3 2>&1)" ""
manual=$(groff -man -ww -Tascii -P-cbou -rLL=200n -rHY=0 "$SRCDIR/doc/man/unspool.1" 2>"$WORK/err")
expect_equal "$(cat "$WORK/err")" ""

for command in $commands; do
    help=$("$UNSPOOL" "$command" --help)
    expect_match "$help" "^Usage: unspool $command"
    expect_match "$help" '^Examples?:'
    expect_equal "$("$UNSPOOL" help "$command")" "$help"

    "$UNSPOOL" "$command" --no-such-option </dev/null 2>"$WORK/err" && fail "$command took any option"
    expect_match "$(cat "$WORK/err")" "no-such-option.*--help"

    section=$(sed -n "/^   unspool $command\$/,/^ \{0,3\}[a-zA-Z]/p" <<<"$manual")
    for option in $(grep -E '^ +-' <<<"$help" | grep -oE -- '--[a-z-]+' | grep -vxE -- '--help'); do
        grep -q -- "$option" <<<"$section" || fail "unspool.1 lacks $command $option"
    done
done

# A file that is refused for its machine, here big-endian ppc64, is refused by name.
foreign=$WORK/foreign
clang --target=powerpc64-linux-gnu -nostdlib -static -fuse-ld=lld -x c - -o "$foreign" <<<'void _start(void) {}'
for command in cfi "addr2line -e" "stack --core" "run --"; do
    # shellcheck disable=SC2086 # Each is several words.
    expect_status 1 "$UNSPOOL" $command "$foreign" </dev/null
    expect_match "$(cat "$WORK/err")" "64-bit big-endian PowerPC64"
done
expect_match "$("$UNSPOOL" fix <<<"#00: ???[$foreign +0x1]" 2>&1)" "64-bit big-endian PowerPC64"

# A closed pipe is quiet, whether SIGPIPE ends the command or is ignored. A full disk is not.
libc=$(gcc -print-file-name=libc.so.6)
for disposition in - ''; do
    (
        # shellcheck disable=SC2064 # The disposition is meant to be expanded now.
        trap "$disposition" PIPE
        "$UNSPOOL" cfi "$libc" 2>"$WORK/err" || true
    ) | head -n 1 >"$WORK/out"
    expect_match "$(cat "$WORK/out")" ' cfa='
    expect_equal "$(cat "$WORK/err")" ""
done
"$UNSPOOL" cfi "$libc" >/dev/full 2>"$WORK/err" && fail "a full disk went unnoticed"
expect_match "$(cat "$WORK/err")" 'cannot write to standard output'
