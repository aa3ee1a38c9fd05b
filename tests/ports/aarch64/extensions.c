/* Signed return addresses, and frames whose size depends on the SVE vector length. */
#include <arm_sve.h>
#include <sys/auxv.h>
#include <sys/prctl.h>

#include "support/live.h"

enum {
    ADDRESS_BITS = 48,
    TRIES = 8 /* One signature in 128 is all zeros. */
};

static bool saw_signature;

/* The frame record holds the return address as this function's prologue signed it. */
static KEEP void signed_frames(int depth)
{
    const uintptr_t *record = __builtin_frame_address(0);
    saw_signature |= record[1] >> ADDRESS_BITS != 0;
    expect((uintptr_t)record[1] << (64 - ADDRESS_BITS) >> (64 - ADDRESS_BITS));
    if (depth > 0)
        signed_frames(depth - 1);
    else
        check_walk();
    NO_TAIL_CALL();
}

static void signatures_are_stripped(void)
{
    signed_frames(TRIES);
    CHECK(saw_signature);
}

static int *volatile null_pointer;

static HANDLER void walk_from_handler(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    expect_signal(((ucontext_t *)context)->uc_mcontext.pc, RETURN_ADDRESS());
    check_walk();
    live_pass();
}

/* With a vector on its stack, the function's CFA is an expression of the vector length. */
static KEEP void vector_frames(int depth, bool faults)
{
    svint32_t vector = svdup_s32(depth);
    ESCAPE(&vector);
    expect(RETURN_ADDRESS());
    if (depth > 0)
        vector_frames(depth - 1, faults);
    else if (faults)
        *null_pointer = 0;
    else
        check_walk();
    ESCAPE(&vector);
}

/* The rules that the first length leaves in the cache must not serve for the others. */
static void vector_frames_of_each_length(void)
{
    CHECK(getauxval(AT_HWCAP) & HWCAP_SVE);
    for (int bytes = 16; bytes <= 256; bytes *= 4) {
        CHECK_EQUAL(prctl(PR_SVE_SET_VL, bytes) & PR_SVE_VL_LEN_MASK, bytes);
        expect_only(0);
        vector_frames(3, false);
    }
}

static void vector_frames_beyond_a_signal(void)
{
    live_handle(SIGSEGV, walk_from_handler, 0);
    vector_frames(3, true);
    FAIL("no fault");
}

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(signatures_are_stripped),
        LIVE_CASE(vector_frames_of_each_length),
        LIVE_CASE(vector_frames_beyond_a_signal),
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
