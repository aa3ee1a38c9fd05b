# Installs under DESTDIR, moves the prefix, and uses it as other projects and the manual do.
. "$SRCDIR/tests/support/test.sh"
cd "$WORK"

run_make() {
    MAKEFLAGS='' make --silent --no-print-directory -C "$BUILDDIR" -o Makefile "$@"
}
read -r prefix bindir libdir mandir docdir < <(
    run_make --eval='show: ; @echo $(prefix) $(bindir) $(libdir) $(mandir) $(docdir)' show)

run_make install DESTDIR="$WORK/staged" >install.log 2>&1 || fail "$(cat install.log)"
moved=$WORK/moved
mv "staged$prefix" "$moved"
unspool=$moved${bindir#"$prefix"}/unspool
lib=$moved${libdir#"$prefix"}
for file in "$lib"/{libunspool.so,libunspool.a,libunspool-eh.so,unspool/compat/libunwind.so.8} \
    "$moved${mandir#"$prefix"}"/{man1/unspool.1,man3/unspool_step.3}; do
    [[ -e $file ]] || fail "$file is not installed"
done
manual=$moved${docdir#"$prefix"}
links=$(grep -oP '\]\(\K[^)#]+' "$manual/README.md")
for link in $links; do
    [[ -e $manual/$link ]] || fail "the installed README links to $link, which is not there"
done
export PKG_CONFIG_PATH=$lib/pkgconfig
[[ $prefix != /usr ]] || { ln -s . "$moved/usr" && export PKG_CONFIG_SYSROOT_DIR=$moved; }
read -r -a flags < <(pkg-config --cflags --libs unspool)

echo "the command finds its libraries"
expect_match "$(sh "$SRCDIR/build-aux/demo" "$unspool")" '#[0-9]+: execute_command '
"$unspool" record -o profile -- bash -c 'for ((i = 0; i < 200000; i++)); do :; done'
expect_match "$("$unspool" report --top 0 profile)" 'execute_command'

echo "each example, and each program in the README, builds alone and runs"
mkdir examples
cp "$SRCDIR"/doc/examples/*.c examples
awk '/^```/ { file = ($0 == "```c") ? "examples/readme" ++count ".c" : ""; next }
     file { print >file }' "$SRCDIR/README.md"
[[ -e examples/readme1.c ]] || fail "the README has no program"
for example in examples/*.c; do
    $CC -g -O2 -Wall -Wextra -Werror "$example" "${flags[@]}" -o "${example%.c}"
    LD_LIBRARY_PATH=$lib expect_status 0 timeout 60 "${example%.c}"
    cat out err >"${example%.c}.out"
done
expect_match "$(cat examples/readme1.out)" '^#[0-9]+: main \(.*readme1.c:[0-9]+\)'
expect_match "$(cat examples/backtrace.out)" '^#[0-9]+: show_stack \(.*backtrace.c:[0-9]+\)'
expect_match "$(cat examples/sampling_handler.out)" '^#[0-9]+: round_trip '

echo "C and C++ projects find the library with pkg-config and with CMake"
mkdir project
cp "$SRCDIR/tests/package/user.c" project/user.c
cp "$SRCDIR/tests/package/user.c" project/user.cc
$CXX project/user.cc "${flags[@]}" -o user
LD_LIBRARY_PATH=$lib ./user
cat >project/CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.13)
project(user C CXX)
find_package(unspool 2 QUIET)
if(unspool_FOUND)
    message(FATAL_ERROR "another major version was accepted")
endif()
find_package(unspool 1.0 REQUIRED)
add_executable(shared user.c)
add_executable(static user.cc)
target_link_libraries(shared unspool::unspool)
target_link_libraries(static unspool::static)
set_target_properties(static PROPERTIES ENABLE_EXPORTS ON)
END
cmake -S project -B project/build -DCMAKE_PREFIX_PATH="$moved" >/dev/null
MAKEFLAGS='' cmake --build project/build >/dev/null
project/build/shared
project/build/static

echo "a program that exports its symbols keeps its static copy of the library to itself"
read -r -a flags < <(pkg-config --static --cflags --libs unspool)
$CC -rdynamic project/user.c -Wl,-Bstatic "${flags[@]}" -Wl,-Bdynamic -o exporter
for program in exporter project/build/static; do
    expect_equal "$(nm -D --defined-only "$program" | grep -oE ' (main|unspool_.*)$')" " main"
done

echo "a static program that takes backtraces gains under 96 KiB of code"
text_size() {
    size -A "$1" | awk '$1 == ".text" { print $2 }'
}
echo 'int main(void) { return 0; }' | $CC -O2 -static -x c - -o empty
$CC -O2 -static project/user.c "${flags[@]}" -o user
./user
gain=$(($(text_size user) - $(text_size empty)))
echo "it gains $gain bytes"
((gain < 96 * 1024)) || fail "the static library adds too much"

echo "uninstall leaves no file"
rm -f "$moved/usr"
mv "$moved" "staged$prefix"
run_make uninstall DESTDIR="$WORK/staged" >/dev/null
expect_equal "$(find staged ! -type d)" ""
