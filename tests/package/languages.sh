# The examples in C++, Rust and Go build against the library and print true stacks.
. "$SRCDIR/tests/support/test.sh"
cd "$WORK"
cp "$SRCDIR"/doc/examples/*.{cc,rs,go} .
lib=$BUILDDIR/.libs
export LD_LIBRARY_PATH=$lib

# expect_frame FUNCTION FILE TEXT: the output has that frame, at the line of FILE that holds TEXT.
expect_frame() {
    local line
    line=$(grep -nF -- "$3" "$2" | cut -d: -f1)
    expect_match "$(cat out err)" "^#[0-9]+: $1.* \\(.*$2:$line\\)"
}

$CXX -g -Wall -Wextra -Werror -I"$SRCDIR/include" traced_error.cc -L"$lib" -lunspool -o traced_error
expect_status 0 ./traced_error
expect_frame config::parse_port traced_error.cc 'throw traced_error'
expect_frame main traced_error.cc 'parse_port("http")'

rustc -g -D warnings -L "$lib" panic_hook.rs
expect_status 0 ./panic_hook
expect_frame panic_hook::parse_port panic_hook.rs 'expect("not a port")'

printf 'Name: unspool\nDescription: the build\nVersion: 0\nCflags: -I%s\nLibs: -L%s -lunspool\n' \
    "$SRCDIR/include" "$lib" >unspool.pc
export PKG_CONFIG_PATH=$WORK GOCACHE=$BUILDDIR/go.d GO111MODULE=off CGO_ENABLED=1
go build cgo_traceback.go
expect_status 0 ./cgo_traceback
line=$(grep -n 'static int visit_twice' cgo_traceback.go | cut -d: -f1)
expect_match "$(tr -d '\n' <err)" \
    "main\.visit\(.*visit_twice\s+\S*cgo_traceback.go:$line .*main\._Cfunc_visit_twice.*main\.main\("

echo "Go's report of a fault in C has its inlined calls"
cp "$SRCDIR/tests/go/fault.go" .
go build fault.go
expect_status 2 ./fault
expect_match "$(tr -d '\n' <err)" \
    "store\s+\S*fault.go:9 .*fill\s+\S*fault.go:10 .*start\s+\S*fault.go:11 .*runtime\.cgocall\("
