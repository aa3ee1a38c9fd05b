# `unspool cfi`: its output on known directives, and its errors.
. "$SRCDIR/tests/support/test.sh"
cd "$WORK"

clang --target=x86_64-linux-gnu -x assembler -nostdlib -static -fuse-ld=lld -Wl,-Ttext=0x401000 \
    -o sample - <<'END'
    .globl _start
_start:
    .cfi_startproc
    push %r13
    .cfi_def_cfa_offset 16
    .cfi_offset r13, -16
    nop
    .cfi_register rbx, rcx
    .cfi_same_value rbp
    .cfi_escape 0x14, 12, 4
    .cfi_escape 0x10, 14, 1, 0x30
    .cfi_escape 0x16, 15, 1, 0x30
    .cfi_undefined rip
    nop
    .cfi_escape 0x0f, 2, 0x77, 8
    ret
    .cfi_endproc
END
rules='rbx=r2 rbp=s r12=v-32 r13=c-16 r14=exp r15=vexp ra=u'
expect_equal "$("$UNSPOOL" cfi sample)" "401000 401002 cfa=rsp+8 ra=c-8
401002 401003 cfa=rsp+16 r13=c-16 ra=c-8
401003 401004 cfa=rsp+16 $rules
401004 401005 cfa=exp $rules"
/usr/bin/python3 "$SRCDIR/tests/cli/readelf.py" sample

expect_status 1 "$UNSPOOL" cfi sample 0x401002 401005 401001
expect_equal "$(cat out)" "401002 401003 cfa=rsp+16 r13=c-16 ra=c-8
401000 401002 cfa=rsp+8 ra=c-8"
expect_equal "$(cat err)" "unspool: sample: 0x401005: no unwind data"

# .debug_frame alone, as it is, compressed as Go's is, and in a separate file.
for i in {1..20}; do echo "int call$i(int (*call)(void)) { return call() + 1; }"; done |
    clang --target=x86_64-linux-gnu -xc - -g -fno-asynchronous-unwind-tables -c -o debug.o
ld.lld -e call1 debug.o -o debug
llvm-objcopy --compress-debug-sections=zlib debug.o compressed.o
llvm-objcopy --compress-debug-sections=zlib debug compressed
llvm-objcopy --strip-debug --add-gnu-debuglink=compressed debug stripped
expect_match "$(readelf -SW compressed)" 'debug_frame .* C '
/usr/bin/python3 "$SRCDIR/tests/cli/readelf.py" debug compressed
expect_equal "$("$UNSPOOL" cfi stripped)" "$("$UNSPOOL" cfi debug)"

# GNU as moves the directives at a function's start into the CIE. There, restoring leaves no rule,
# as in libgcc.
$CC -c -x assembler -o folded - <<'END'
    .cfi_startproc
    .cfi_offset 3, -16
    .cfi_restore 3
    nop
    .cfi_endproc
END
[[ $("$UNSPOOL" cfi folded) != *c-16* ]] || fail "a restored register has a rule"
expect_match "$(/usr/bin/python3 "$SRCDIR/tests/cli/readelf.py" folded)" '1 of those rows'

expect_status 2 "$UNSPOOL" cfi
expect_status 2 "$UNSPOOL" cfi sample main
expect_match "$(cat err)" "'main' is not an address"
expect_status 1 "$UNSPOOL" cfi $'no\033such'
expect_match "$(cat err)" '^unspool: cannot open no\\x1bsuch: '

: >empty
head -c 100 sample >short
mkfifo fifo
for file in empty short fifo . "$SRCDIR/LICENSE"; do
    expect_status 1 timeout 60 "$UNSPOOL" cfi "$file"
    expect_match "$(cat err)" "^unspool: .*$file"
    [[ -f $file ]] || expect_match "$(cat err)" 'not a regular file'
done

expect_status 1 "$UNSPOOL" cfi compressed.o
expect_match "$(cat err)" 'compressed; run objcopy'

objcopy --remove-section .eh_frame --remove-section .eh_frame_hdr sample bare
expect_status 1 "$UNSPOOL" cfi bare
expect_match "$(cat err)" 'no .eh_frame or .debug_frame'

# With no section headers, the tables are searched for. A segment that claims 64 GiB must not make
# that take longer than the file is large.
/usr/bin/python3 - <<'END'
import struct
data = bytearray(open("sample", "rb").read())
(table,), (count,) = struct.unpack_from("<Q", data, 32), struct.unpack_from("<H", data, 56)
struct.pack_into("<Q", data, 40, 0)
for entry in range(table, table + 56 * count, 56):
    if struct.unpack_from("<I", data, entry) == (1,):
        struct.pack_into("<QQ", data, entry + 32, 1 << 36, 1 << 36)
    else:
        struct.pack_into("<I", data, entry, 0)
open("huge", "wb").write(data)
END
timeout 60 "$UNSPOOL" cfi huge >out 2>err || (($? == 1)) || fail "the search did not end"
