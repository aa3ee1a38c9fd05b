#!/bin/bash
# Probes as a user builds them, and as ghc-events and gdb see them.
. "$SRCDIR/tests/support/test.sh"
cd "$WORK"

build() {
    $CC -O2 -g -I"$SRCDIR/include" "$SRCDIR/tests/trace/$1.c" -o "${@:2}"
}
build probes shared -L"$BUILDDIR/.libs" -Wl,-rpath,"$BUILDDIR/.libs" -lunspool
build probes static "$BUILDDIR/static/libunspool.a"

# With no variable there is no log. With one, ghc-events reads all of it.
./shared
[[ ! -e shared.eventlog ]] || fail "a log that nobody asked for"
for program in shared static; do
    SECRET=hunter2 UNSPOOL_TRACE=all,raise+stack ./$program one 'two words'
    shown=$(ghc-events show $program.eventlog 2>&1)
    for line in 'created capset 5 of type CapsetCustom' 'created cap 0' \
        'assigned cap 0 to capset 5' 'creating thread 42' 'thread 42 has label "worker"' \
        'cap 0: running thread 42' 'cap 0: hello \?' 'cap 0: marker: halfway' \
        'cap 0: stopping thread 42 \(thread finished\)' 'removed cap 0 from capset 5' \
        'deleted cap 0' 'deleted capset 5' '[0-9]: last' "args: \\[\"./$program\",\"one\",\"two words\"" \
        'pid [0-9]+' 'parent pid [0-9]+' 'wall clock time' 'RTS version "unspool-' \
        'cap 0: unspool raise' 'cap 0: unspool declared'; do
        expect_match "$shown" "$line"
    done
    [[ $shown != *hunter2* ]] || fail "the environment was logged"
done
expect_match "$("$UNSPOOL" report -f chrome shared.eventlog)" \
    '"name":"collect".*"generation":2,"bytes":4096,"stack":\[.*"main"'

# The header still declares each type of version 1 as that version did, but for what frames gained.
/usr/bin/python3 -B - <<END
import sys
sys.path.insert(0, "$SRCDIR/tests/trace")
from eventlog import TYPES, type_record
log = open("shared.eventlog", "rb").read()
for name, layout in TYPES.items():
    assert name in ("origin", "frame") or type_record(*layout) in log, name
END

SECRET=hunter2 UNSPOOL_TRACE=environment UNSPOOL_TRACE_FILE=chosen ./shared
expect_match "$(ghc-events show chosen)" SECRET=hunter2
UNSPOOL_TRACE=user UNSPOOL_TRACE_FILE=launched "$UNSPOOL" run -- ./shared
expect_match "$(ghc-events show launched)" halfway
rm shared.eventlog
UNSPOOL_TRACE=user UNSPOOL_TRACE_FILE='' ./shared
[[ -e shared.eventlog ]] || fail "an empty name did not mean the default"
UNSPOOL_TRACE=usr expect_status 0 ./shared
expect_match "$(cat err)" "unknown class"
UNSPOOL_TRACE=all UNSPOOL_TRACE_FILE=missing/log expect_status 0 ./shared
expect_match "$(cat err)" "cannot create the event log"

# USDT works with no log.
# shellcheck disable=SC2016
seen=$(gdb -batch -nx -ex 'break -probe-stap unspool:thread_label' \
    -ex 'break -probe-stap unspool:event' -ex run \
    -ex 'printf "label %d %s\n", $_probe_arg0, (char *)$_probe_arg1' -ex continue \
    -ex 'printf "event %d %d of %d\n", $_probe_arg1, $_probe_arg2, $_probe_argc' ./shared 2>&1)
expect_match "$seen" '^label 42 worker$'
expect_match "$seen" '^event 2 4096 of 5$'

# One macro leaves nothing behind, even with no optimization.
build probes bare -O0 -DUNSPOOL_NO_PROBES
[[ $(nm bare; readelf -n bare) != *unspool* ]] || fail "UNSPOOL_NO_PROBES left a trace"

build instrumented instrumented -finstrument-functions "$BUILDDIR/.libs/libunspool-ring.a" \
    -L"$BUILDDIR/.libs" -Wl,-rpath,"$BUILDDIR/.libs" -lunspool
expect_equal "$(./instrumented)" ""
expect_equal "$(UNSPOOL_RING=3 ./instrumented | sed 's/ (.*instrumented.c:[0-9]*)//' | tr '\n' ,)" \
    "#00: by hand,#01: returned_second,#02: returned_first,"
build instrumented optimized -finstrument-functions -flto -Wl,-u,__cyg_profile_func_enter \
    -L"$BUILDDIR/.libs" -Wl,-rpath,"$BUILDDIR/.libs" -lunspool-ring -lunspool
expect_match "$(UNSPOOL_RING=3 ./optimized)" '^#01: returned_second '

# A static program that only takes backtraces has none of this.
echo '#include <unspool.h>
int main(void) { void *pcs[4]; return !unspool_backtrace(pcs, 4, 0, NULL); }' >walk.c
$CC -I"$SRCDIR/include" walk.c -o walk "$BUILDDIR/static/libunspool.a"
if nm walk | grep -E 'unspool_(trace|ring|log)_'; then fail "tracing was linked in"; fi
