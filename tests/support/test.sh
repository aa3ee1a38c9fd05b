# Sourced by shell tests: strict mode, a scratch folder in $WORK, and assertions.
set -euo pipefail

WORK=$(mktemp -d)
trap 'rm -rf "$WORK"' EXIT
unset DEBUGINFOD_URLS
ulimit -c 0

fail() {
    echo "FAIL: $*" >&2
    exit 1
}

# expect_equal ACTUAL EXPECTED
expect_equal() {
    [[ $1 == "$2" ]] || fail "line ${BASH_LINENO[0]}: got '$1', want '$2'"
}

# expect_match TEXT EXTENDED-REGEX: some line of the text matches.
expect_match() {
    grep -qE -- "$2" <<<"$1" || fail "line ${BASH_LINENO[0]}: nothing matches /$2/ in: $1"
}

# expect_status STATUS COMMAND...: leaves what the command printed in $WORK/out and $WORK/err.
expect_status() {
    local want=$1 status=0
    shift
    "$@" >"$WORK/out" 2>"$WORK/err" || status=$?
    ((status == want)) ||
        fail "line ${BASH_LINENO[0]}: '$*' gave status $status, want $want: $(cat "$WORK/err")"
}
