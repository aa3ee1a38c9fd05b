# CMake's FetchContent builds both libraries from a git URL, with no autotools.
. "$SRCDIR/tests/package/readme.sh"
cd "$WORK"

mkdir upstream
"$SRCDIR/build-aux/list-sources" | tar -C "$SRCDIR" -cf - -T - | tar -C upstream -xf -
git -C upstream init --quiet --initial-branch=main
git -C upstream add .
git -C upstream -c user.name=test -c user.email=test@localhost commit --quiet --message=Import

cat >CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.18)
project(user C)
include(FetchContent)
FetchContent_Declare(unspool GIT_REPOSITORY file://$WORK/upstream GIT_TAG main SOURCE_SUBDIR build-aux/cmake)
FetchContent_MakeAvailable(unspool)
foreach(kind static unspool)
    add_executable(with_\${kind} readme.c clash.c)
    target_compile_options(with_\${kind} PRIVATE -g)
    target_link_libraries(with_\${kind} unspool::\${kind})
endforeach()
END
echo 'int text_add, file_open; /* The library has its own. */' >clash.c
export MAKEFLAGS=''
{ cmake -S . -B built && cmake --build built --parallel "$(nproc)"; } >cmake.log 2>&1 || fail "$(tail -n 30 cmake.log)"
expect_names built/with_static
expect_names built/with_unspool

exports() {
    nm -D --defined-only "$1" | cut -d ' ' -f 3
}
expect_equal "$(exports built/_deps/unspool-build/libunspool.so.1)" "$(exports "$BUILDDIR/.libs/libunspool.so")"
