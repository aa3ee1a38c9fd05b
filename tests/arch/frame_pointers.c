/* The step without tables, on the frame records that this CPU's compilers build. */
#include "arch/bare.h"
#include "support/live.h"

static KEEP void innermost(void)
{
    expect_found_by(RETURN_ADDRESS(), UNSPOOL_METHOD_CFI);
    check_walk();
    NO_TAIL_CALL();
}

/* Its table needs the stack pointer, which an AArch64 frame record does not give. */
static KEEP void described_caller(void)
{
    char local[200];
    ESCAPE(local);
    expect(RETURN_ADDRESS());
    bare_call(3, innermost);
    NO_TAIL_CALL();
}

static void tables_take_over_again_after_frame_pointers(void)
{
    unspool_space_set_fallbacks(unspool_space_local(),
                                UNSPOOL_FALLBACK_ALL & ~UNSPOOL_FALLBACK_INFERENCE);
    described_caller();
    NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(tables_take_over_again_after_frame_pointers),
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
