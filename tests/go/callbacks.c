/* The callbacks for runtime.SetCgoTraceback, called as Go calls them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/compiler.h"
#include "unspool/cgo.h"

/* Go's helper, which has returned by the time that the context is used. */
static NOINLINE uintptr_t record_context(void)
{
    uintptr_t context = 0;
    unspool_cgo_context(&context);
    return context;
}

/* Stands for the stub of an exported function, nested `depth` times. Returns how many had a
 * context.
 */
static NOINLINE size_t call_go(size_t depth)
{
    uintptr_t context = record_context();
    size_t recorded = depth > 1 ? call_go(depth - 1) : 0;
    if (context == 0)
        return recorded;
    uintptr_t pcs[2];
    uintptr_t request[] = {context, 0, (uintptr_t)pcs, 2};
    unspool_cgo_traceback(request);
    /* The low bit of an ARM address chooses the instruction set. */
    assert_in_range((uintptr_t)__builtin_return_address(0) - pcs[1], 1, 2);
    unspool_cgo_context(&context);
    return recorded + 1;
}

static void contexts_are_bounded_and_reused(void **state)
{
    (void)state;
    assert_in_range(call_go(UNSPOOL_CGO_CONTEXTS_MAX + 100), UNSPOOL_CGO_CONTEXTS_MAX * 9 / 10,
                    UNSPOOL_CGO_CONTEXTS_MAX);
    assert_int_equal(call_go(UNSPOOL_CGO_CONTEXTS_MAX / 4), UNSPOOL_CGO_CONTEXTS_MAX / 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(contexts_are_bounded_and_reused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
