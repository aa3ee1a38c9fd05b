/* Frames whose size depends on the vector length. */
#include <sys/auxv.h>

#include "support/live.h"

enum {
    HAS_VECTORS = 1 << ('V' - 'A')
};

static bool reports_vectors = true;

/* qemu 7.2 runs vector code, but does not say so as the kernel does. */
unsigned long __real_getauxval(unsigned long type); /* NOLINT: the linker's names. */
unsigned long __wrap_getauxval(unsigned long type)  /* NOLINT */
{
    unsigned long value = __real_getauxval(type);
    if (type != AT_HWCAP)
        return value;
    return reports_vectors ? value | HAS_VECTORS : value & ~(unsigned long)HAS_VECTORS;
}

/* It has room for one vector, so its CFA is sp + 16 + vlenb. That CSR is 0xc22, and the psABI adds
 * 4096 to make its DWARF number. */
void vector_frame(void (*callee)(uintptr_t beyond));
__asm__("vector_frame: .cfi_startproc\n"
        "addi sp, sp, -16\n sd ra, 8(sp)\n .cfi_offset ra, -8\n"
        "csrr t0, 0xc22\n sub sp, sp, t0\n"
        ".cfi_escape 0x0f, 7, 0x72, 16, 0x92, 0xa2, 0x38, 0, 0x22\n"
        "mv t1, a0\n mv a0, ra\n jalr t1\n"
        "csrr t0, 0xc22\n add sp, sp, t0\n ld ra, 8(sp)\n addi sp, sp, 16\n ret\n"
        ".cfi_endproc\n");

static KEEP void walk(uintptr_t beyond)
{
    expect_found_by(beyond, UNSPOOL_METHOD_CFI);
    expect(RETURN_ADDRESS());
    check_walk();
    NO_TAIL_CALL();
}

static void the_cpu_gives_the_vector_length(void)
{
    vector_frame(walk);
    NO_TAIL_CALL();
}

static KEEP void walk_until_stopped(uintptr_t beyond)
{
    (void)beyond;
    void *pcs[8];
    int stop;
    live_walk(WALK_CURSOR, pcs, LENGTH(pcs), &stop);
    CHECK_EQUAL(stop, UNSPOOL_ERROR_UNKNOWN_REGISTER);
}

static void a_cpu_without_vectors_is_not_asked(void)
{
    reports_vectors = false;
    vector_frame(walk_until_stopped);
}

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(the_cpu_gives_the_vector_length),
        LIVE_CASE(a_cpu_without_vectors_is_not_asked),
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
