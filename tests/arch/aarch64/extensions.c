/* Signed return addresses, frames whose size depends on the SVE vector length, and SME's ZA. */
#include <arm_sve.h>
#include <string.h>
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

/* Saves VG and says so, as AADWARF64 asks of a function that changes the vector length. */
void saves_vector_length(void (*callee)(uintptr_t beyond));
__asm__(".type saves_vector_length, %function\n"
        "saves_vector_length: .cfi_startproc\n"
        "stp x29, x30, [sp, #-32]!\n"
        ".cfi_def_cfa_offset 32\n .cfi_offset x29, -32\n .cfi_offset x30, -24\n"
        "cntd x1\n str x1, [sp, #16]\n .cfi_offset 46, -16\n"
        "mov x1, x0\n mov x0, x30\n blr x1\n"
        "ldp x29, x30, [sp], #32\n ret\n"
        ".cfi_endproc\n");

static KEEP void walk_with_longer_vectors(uintptr_t beyond)
{
    expect(beyond);
    expect(RETURN_ADDRESS());
    CHECK_EQUAL(prctl(PR_SVE_SET_VL, 64) & PR_SVE_VL_LEN_MASK, 64);
    check_walk();
    live_pass();
}

static KEEP void vector_frame_above_a_change(void)
{
    svint32_t vector = svdup_s32(0);
    ESCAPE(&vector);
    expect(RETURN_ADDRESS());
    saves_vector_length(walk_with_longer_vectors);
    ESCAPE(&vector);
}

static void a_saved_vector_length_sizes_the_outer_frames(void)
{
    CHECK_EQUAL(prctl(PR_SVE_SET_VL, 16) & PR_SVE_VL_LEN_MASK, 16);
    vector_frame_above_a_change();
    FAIL("no walk");
}

#define SME ".arch armv9-a+sme\n"

static KEEP void resume_in_caller(void)
{
    unspool_cursor cursor;
    unspool_cursor_init(&cursor);
    CHECK_EQUAL(unspool_step(&cursor), 1);
    FAIL("resume gave %d", unspool_cursor_resume(&cursor, 0));
}

static void resuming_commits_a_lazy_save_of_za(void)
{
    enum {
        SLICES = 3,
        LONGEST = 256
    };
    static uint8_t contents[(SLICES + 1) * LONGEST], saved[sizeof contents];
    const struct {
        void *buffer;
        uint16_t slices;
        uint16_t reserved[3];
    } __attribute__((aligned(16))) block = {saved, SLICES, {0}};
    for (size_t i = 0; i < sizeof contents; i++)
        contents[i] = (uint8_t)(1 + i % 251);
    size_t length;
    __asm__ volatile(SME "rdsvl %0, #1\n smstart za\n mov w12, #0\n"
                         ".irp n, 0, 1, 2, 3\n ldr za[w12, \\n], [%1, #\\n, mul vl]\n .endr\n"
                         "msr tpidr2_el0, %2"
                     : "=&r"(length)
                     : "r"(contents), "r"(&block)
                     : "x12", "memory");
    resume_in_caller();
    uint64_t pending, modes;
    __asm__ volatile(SME "mrs %0, tpidr2_el0\n mrs %1, svcr"
                     : "=r"(pending), "=r"(modes)
                     :
                     : "memory");
    CHECK_EQUAL(pending, 0);
    CHECK_EQUAL(modes, 0);
    CHECK(memcmp(saved, contents, SLICES * length) == 0);
    CHECK_EQUAL(saved[SLICES * length], 0);
}

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(signatures_are_stripped),
        LIVE_CASE(vector_frames_of_each_length),
        LIVE_CASE(vector_frames_beyond_a_signal),
        LIVE_CASE(a_saved_vector_length_sizes_the_outer_frames),
        LIVE_CASE(resuming_commits_a_lazy_save_of_za),
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
