# C++ unwinds as under libgcc, with libunspool-eh preloaded or linked. Runs on every port but ARM.
# shellcheck source=tests/eh/preload.sh
. "$SRCDIR/tests/eh/preload.sh"
cd "$WORK" || exit
read -ra cc <<<"$CC"
read -ra cxx <<<"$CXX"

# The compiler knows how large its libgcc's contexts are.
if macros=$("${cc[@]}" -fbuilding-libgcc -dM -E -include "$SRCDIR/arch/$HOST_ARCH/libgcc.h" - \
    </dev/null 2>/dev/null); then
    expect_equal "$(awk '$2 == "LIBGCC_COLUMNS" { print $3 }' <<<"$macros")" \
        "$(awk '$2 == "__LIBGCC_DWARF_FRAME_REGISTERS__" { print $3 + 1 }' <<<"$macros")"
fi

"${cc[@]}" -O1 -I"$SRCDIR/include" -c "$SRCDIR"/tests/jit/{generate.c,templates.S}
"${cxx[@]}" -O2 -shared -fPIC -static-libgcc -static-libstdc++ -Wl,--exclude-libs,ALL \
    -Wl,--gc-sections "$HERE/relay.cc" -o relay.so
export PLUGIN=$WORK/relay.so
rest=(generate.o templates.o "$BUILDDIR/static/libunspool.a" -pthread -ldl)

"${cxx[@]}" -O2 -fnon-call-exceptions -I"$SRCDIR"/{include,tests} -c "$HERE/exceptions.cc"
"${cxx[@]}" exceptions.o "${rest[@]}" -o preloaded
# On ppc64le libgcc does not know qemu's signal trampoline, so ours is held to the result alone.
if [[ $HOST_ARCH == ppc64le && ${EMULATOR:-} ]]; then
    expect_ours "LD_PRELOAD=$LIBRARIES/libunspool-eh.so" ./preloaded >actual
    expect_equal "$(grep -A8 ^exceptions_leave_signal actual | grep -cE 'caught thrown|6 9 12 .* 25.5$')" 8
    export WITHOUT_SIGNALS=1
fi
expect_unchanged '^done$' ./preloaded

# The static library would export part of a second copy, and libunspool-eh would bind to both.
"${cxx[@]}" exceptions.o generate.o templates.o -L"$LIBRARIES" -lunspool-eh -lunspool -pthread -ldl \
    -o linked
expect_ours LC_ALL=C ./linked >actual
diff -u expected actual

clang++ --target="$("${cc[@]}" -dumpmachine)" -O2 -I"$SRCDIR"/{include,tests} -c "$HERE/exceptions.cc"
"${cxx[@]}" exceptions.o "${rest[@]}" -o by-clang
expect_unchanged '^done$' ./by-clang

"${cc[@]}" -O2 -D_GNU_SOURCE -I"$SRCDIR/include" -I"$SRCDIR/tests" "$HERE/lent_objects.c" \
    "$SRCDIR/tests/support/live.c" -L"$LIBRARIES" -lunspool-eh -lunspool -pthread -ldl -o lent-objects
run_with "LD_LIBRARY_PATH=$LIBRARIES" ./lent-objects

"${cxx[@]}" -O2 -I"$SRCDIR"/{include,tests} "$HERE/throws_through_jit.cc" generate.o templates.o \
    -L"$LIBRARIES" -lunspool -o through-jit
expect_equal "$(expect_ours "LD_PRELOAD=$LIBRARIES/libunspool-eh.so" ./through-jit)" \
    "cfi: caught 1, kept 7
frame pointer: caught 1, kept 7
hook: caught 1, kept 7
unregistered: 5
status 0"
