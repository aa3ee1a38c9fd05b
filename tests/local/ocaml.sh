# A stack through native OCaml code, a callback from C and a handler is complete and named.
# shellcheck source=tests/support/test.sh
. "$SRCDIR/tests/support/test.sh"
cd "$WORK" || exit

cat >stubs.c <<'END'
#include <caml/callback.h>
#include <unspool/print.h>

value print_stack(value unit) { return Val_int(unspool_print_stack(1, 0)); }
value call_back(value function) { return caml_callback(function, Val_unit) + 2; }
END

cat >subject.ml <<'END'
external print_stack : unit -> int = "print_stack"
external call_back : (unit -> int) -> int = "call_back"
let[@inline never] innermost () = 1 + print_stack ()
let[@inline never] guarded () = try 1 + call_back innermost with Not_found -> 0
let[@inline never] rec descend n = if n = 0 then 1 + guarded () else 1 + descend (n - 1)
let () = ignore (Sys.opaque_identity (descend 2))
END

ocamlopt -g -ccopt -I"$SRCDIR/include" stubs.c subject.ml "$BUILDDIR/static/libunspool.a" -o subject
./subject >stack
cat stack

# A last line would say why the walk stopped early, and a tag that a frame was a guess.
grep -vE '^#[0-9]+: \w.* \(.*\)( \[inlined\])?$' stack && fail "the stack is not whole and exact"
names=$(grep -v inlined stack | awk '{ print $2 }' | sed -E 's/_[0-9]+$//; s/^caml(Subject)(__|\.)/\1./')
expect_match "$(xargs <<<"$names")" "^print_stack (caml_c_call )?Subject.innermost .*call_back \
(caml_c_call )?Subject.guarded Subject.descend Subject.descend Subject.descend Subject.entry \
caml_program .* main .* _start$"
expect_match "$(cat stack)" 'guarded_[0-9]+ \(.*subject\.ml:4\)'
