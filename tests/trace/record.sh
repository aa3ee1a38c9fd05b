#!/bin/bash
# `unspool record` on real programs.
. "$SRCDIR/tests/support/test.sh"
cd "$WORK"
CC+=" -D_GNU_SOURCE"
$CC -O2 -g -fomit-frame-pointer -Wl,--build-id -pthread "$SRCDIR/tests/trace/workload.c" -o workload

# record STATUS LOG ARGUMENT...: leaves the profile's stacks in the file "folded".
record() {
    expect_status "$1" "$UNSPOOL" record -o "${@:2}"
    (cd / && "$UNSPOOL" report --format folded "$WORK/$2") >folded 2>summary
}

# sampled REGEX: the timer periods of the stacks that match.
sampled() {
    awk -v pattern="$1" '$0 ~ pattern { sum += $NF } END { printf "%d", sum }' folded
}

# spent REGEX: the milliseconds of CPU time that the subject printed for the parts that match.
spent() {
    awk -v pattern="^$1\$" '$1 ~ pattern { sum += $2 } END { printf "%d", sum / 1000 }' out
}

fail_with_profile() {
    fail "line ${BASH_LINENO[1]}: $1, in: $(cat out summary folded)"
}

# expect_periods REGEX LEAST
expect_periods() {
    (($2 > 0 && $(sampled "$1") >= $2)) || fail_with_profile "/$1/ has under $2 periods"
}

# expect_share REGEX PERCENT: at least so much of the profile matches.
expect_share() {
    local all
    all=$(sampled .)
    ((all > 0 && 100 * $(sampled "$1") >= $2 * all)) || fail_with_profile "/$1/ has under $2%"
}

# expect_parts NAME...: at the default 1 kHz, each has a period for every millisecond that it spent,
# to within 3 points of the whole.
expect_parts() {
    local part error
    for part; do
        error=$(($(sampled ";${part}[; ]") - $(spent "$part")))
        (($(spent "$part") > 0 && 100 * ${error#-} <= 3 * $(spent '.*'))) ||
            fail_with_profile "$part is out by $error ms"
    done
}

record 0 split -- ./workload
expect_parts seventy thirty
expect_share ';main;(seventy|thirty);churn ' 80
text=$("$UNSPOOL" report split)
expect_match "$text" '(0\.99|1\.[01].). s of CPU time, 1 thread in 1 process'
seconds=$(awk -v periods="$(sampled .)" 'BEGIN { printf "%.3f", periods / 1000 }')
expect_match "$text" " $seconds s of CPU time, 1 thread in 1 process"
expect_match "$text" '^100.0% of stacks are complete$'
expect_match "$text" 'churn \(workload\) \[inlined\]'
expect_match "$(ghc-events show split 2>&1)" 'unspool sample'
"$UNSPOOL" report --format pprof split >split.pprof 2>/dev/null
expect_match "$(HOME=$WORK go tool pprof -top -lines split.pprof)" 'churn .*workload.c:[0-9]+ \(inline\)'

record 0 python -- /usr/bin/python3 -c '
import decimal, json, re, time, zlib
while time.process_time() < 1.5:
    text = json.dumps([{"n": str(decimal.Decimal(i) / 7)} for i in range(3000)])
    re.findall(r"\d+", zlib.decompress(zlib.compress(text.encode())).decode())'
# Its main is a tail call of Py_BytesMain.
expect_share ';Py_BytesMain;' 99

# Five equal parts, in threads, a child and an exec that end in every rude way.
record 137 family -- ./workload family
expect_parts in_thread in_c11_thread in_child before_exec after_exec

# The parts last 150, 300 and 150 ms.
record 0 handler -- ./workload handler
expect_periods ';thirty' 135
expect_share thirty 90
record 0 sleep --clock wall -F 500 -- ./workload sleep
expect_periods ';asleep;' 135
expect_share ';asleep;' 50
record 0 headless -F 20 -- ./workload orphan
expect_periods ';outlive;thirty' 2
expect_share ';outlive;thirty' 90

if [[ $HOST_ARCH == x86_64 ]]; then
    $CC -O2 -I"$SRCDIR/include" "$SRCDIR/tests/trace/generated_x86_64.c" -o generated \
        -L"$BUILDDIR/.libs" -Wl,-rpath,"$BUILDDIR/.libs" -lunspool
    record 0 tiers -- ./generated
    expect_parts first_tier second_tier
    expect_share ';main;(first|second)_tier ' 80
fi

# The command keeps its input, output and exit code.
expect_status 3 "$UNSPOOL" record -o shell -- sh -c 'sort; exit 3' <<<$'b\na'
expect_equal "$(cat out)" $'a\nb'
expect_match "$(cat err)" 'view with: unspool report .*/shell$'

# A script with no "#!" goes to the shell. One whose interpreter is missing is an error.
echo 'exit 4' >bare
echo '#!/no/such/shell' >orphan
chmod +x bare orphan
expect_status 4 "$UNSPOOL" record -o scripts -- ./bare
expect_status 127 "$UNSPOOL" record -o scripts -- ./orphan
expect_match "$(cat err)" 'cannot run ./orphan'

# A log is named by build ID later: never from another build, but from a moved file.
mkdir moved
mv workload moved/
$CC -O1 -g -Wl,--build-id -pthread "$SRCDIR/tests/trace/workload.c" -o workload
expect_status 0 "$UNSPOOL" report split
expect_match "$(cat err)" 'cannot name the frames in .*/workload'
expect_match "$(cat out)" '\?\?\?\[workload \+0x'
expect_match "$("$UNSPOOL" report --local moved split)" ' seventy \(workload\)'

# Nothing is overwritten.
cp split copy
expect_status 0 "$UNSPOOL" record -o split -- true
cmp copy split.1
echo precious >notes
expect_status 1 "$UNSPOOL" record -o notes -- true
expect_equal "$(cat notes)" precious
expect_status 1 "$UNSPOOL" record -o busy -- "$UNSPOOL" record -o busy -- true
expect_match "$(cat err)" 'another recording is writing busy'

# What cannot work is refused before anything is made.
echo 'int main(void) { return 0; }' | $CC -static -xc - -o static
printf '#!%s/static\n' "$PWD" >script
chmod +x script
for program in static script; do
    expect_status 1 "$UNSPOOL" record -o refused -- ./$program
    expect_match "$(cat err)" 'static: it is statically linked'
done
setuid=/usr/bin/passwd
if ((EUID == 0)); then
    setuid=./setuid
    install -o nobody -m 4755 /bin/true $setuid
fi
expect_status 1 "$UNSPOOL" record -o refused -- $setuid
expect_match "$(cat err)" 'it is setuid'
expect_status 127 "$UNSPOOL" record -o refused -- no-such-command
expect_status 127 "$UNSPOOL" record -o refused -- ''
expect_status 2 "$UNSPOOL" record -o refused -F 0 -- true
expect_status 1 "$UNSPOOL" record -o missing/refused -- true
[[ ! -e refused ]] || fail "a refused command left a log"
