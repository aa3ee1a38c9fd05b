/* Functions that are compiled with frame pointers and without unwind tables. */
#include "arch/bare.h"

#include "support/live.h"

KEEP void bare_call(int depth, void (*callee)(void))
{
    char local[40];
    ESCAPE(local);
    expect_found_by(RETURN_ADDRESS(), UNSPOOL_METHOD_FRAME_POINTER);
    if (depth > 0)
        bare_call(depth - 1, callee);
    else
        callee();
    NO_TAIL_CALL();
}
