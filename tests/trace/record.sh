#!/bin/bash
# `unspool record` on real programs.
. "$SRCDIR/tests/support/test.sh"
cd "$WORK"
CC+=" -D_GNU_SOURCE"
$CC -O2 -g -fomit-frame-pointer -Wl,--build-id -pthread "$SRCDIR/tests/trace/workload.c" -o workload

# expect_share LOG REGEX LOW HIGH: the percentage of samples whose folded stack matches.
expect_share() {
    local share
    share=$("$UNSPOOL" report --format folded "$1" 2>/dev/null |
        awk -v pattern="$2" '{ all += $NF } $0 ~ pattern { some += $NF }
                             END { printf "%d", 100 * some / all }')
    ((share >= $3 && share <= $4)) || fail "$2 has $share% of $1, not $3 to $4"
}

# expect_parts LOG NAME...: the subject has just printed the CPU time of each part. The log gives
# each that time, to within 3 points of the whole.
expect_parts() {
    local log=$1 part sampled spent whole
    whole=$(awk '{ all += $2 } END { printf "%d", all / 1000 }' out)
    for part in "${@:2}"; do
        spent=$(awk -v part="$part" '$1 == part { all += $2 } END { printf "%d", all / 1000 }' out)
        sampled=$("$UNSPOOL" report --format folded "$log" 2>/dev/null |
            awk -v frame=";${part}[; ]" '$0 ~ frame { all += $NF } END { printf "%d", all }')
        ((spent > 0 && 100 * (sampled - spent) <= 3 * whole && 100 * (spent - sampled) <= 3 * whole)) ||
            fail "$part has $sampled ms in $log, but spent $spent of $whole"
    done
}

expect_status 0 "$UNSPOOL" record -o split -- ./workload
expect_parts split seventy thirty
expect_share split ';main;(seventy|thirty);churn ' 80 100
text=$("$UNSPOOL" report split)
expect_match "$text" '(0\.99|1\.[01].). s of CPU time, 1 thread in 1 process'
expect_match "$text" '^100.0% of stacks are complete$'
expect_match "$text" 'churn \(workload\) \[inlined\]'
expect_match "$(ghc-events show split 2>&1)" 'unspool sample'
"$UNSPOOL" report --format pprof split >split.pprof 2>/dev/null
expect_match "$(HOME=$WORK go tool pprof -top -lines split.pprof)" 'churn .*workload.c:[0-9]+ \(inline\)'

expect_status 0 "$UNSPOOL" record -o python -- /usr/bin/python3 -c '
import decimal, json, re, time, zlib
while time.process_time() < 1.5:
    text = json.dumps([{"n": str(decimal.Decimal(i) / 7)} for i in range(3000)])
    re.findall(r"\d+", zlib.decompress(zlib.compress(text.encode())).decode())'
# Its main is a tail call of Py_BytesMain.
expect_share python ';Py_BytesMain;' 99 100

# Five equal parts, in threads, a child and an exec that end in every rude way.
expect_status 137 "$UNSPOOL" record -o family -- ./workload family
expect_parts family in_thread in_c11_thread in_child before_exec after_exec

expect_status 0 "$UNSPOOL" record -o handler -- ./workload handler
expect_share handler thirty 90 100
expect_status 0 "$UNSPOOL" record -o sleep --clock wall -F 500 -- ./workload sleep
expect_share sleep ';asleep;' 50 100

expect_status 0 "$UNSPOOL" record -o headless -F 20 -- ./workload orphan
(cd / && expect_share "$WORK/headless" ';outlive;thirty' 90 100)

if [[ $HOST_ARCH == x86_64 ]]; then
    $CC -O2 -I"$SRCDIR/include" "$SRCDIR/tests/trace/generated_x86_64.c" -o generated \
        -L"$BUILDDIR/.libs" -Wl,-rpath,"$BUILDDIR/.libs" -lunspool
    expect_status 0 "$UNSPOOL" record -o tiers -- ./generated
    expect_parts tiers first_tier second_tier
    expect_share tiers ';main;(first|second)_tier ' 80 100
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
