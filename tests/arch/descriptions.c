/* What the walk assumes of every description, and each one's knowledge of call instructions. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <elf.h>

#include "arch.h"
#include "base/reader.h"
#include "instruction.h"
#include "remote/process/tracee.h"
#include "unspool/arch.h"

static const unsigned machines[] = {EM_X86_64, EM_386,   EM_AARCH64, EM_ARM,
                                    EM_RISCV,  EM_PPC64, EM_S390};

/* Returns the slots that a layout has, after checking that they lie apart and within it. */
static uint64_t slots_of(const struct arch *arch, const struct register_layout *layout)
{
    uint64_t slots = 0;
    for (unsigned slot = 0; layout && slot < SLOT_LIMIT; slot++) {
        if (!layout->offsets[slot])
            continue;
        slots |= SLOT_BIT(slot);
        assert_true(layout->offsets[slot] - 1 + arch_slot_size(arch, slot) <= layout->size);
        for (unsigned other = 0; other < slot; other++)
            assert_int_not_equal(layout->offsets[slot], layout->offsets[other]);
    }
    return slots;
}

static void every_layout_has_every_register(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        const struct arch *arch = arch_for_machine(machines[i]);
        assert_int_equal(arch->machine, machines[i]);
        uint64_t all = SLOT_BIT(SLOT_PC);
        for (unsigned number = 0; number < arch->slots_count; number++) {
            if (arch_slot(arch, number) >= 0)
                all |= SLOT_BIT(arch_slot(arch, number));
        }
        all &= ~arch->constants;
        assert_int_equal(arch->callee_saved & ~all, 0);
        uint64_t mode = arch->mode_flag ? SLOT_BIT(arch->mode_slot) : 0;
        assert_int_equal(slots_of(arch, arch->signal_context), all | mode);
        /* A saved context may have only the link register to serve as its pc. */
        assert_int_equal(slots_of(arch, arch->suspended_context) | (all & SLOT_BIT(SLOT_LINK)),
                         all);
        assert_int_equal(slots_of(arch, arch->thread_registers), (all | mode) & ~arch->floats);
        assert_int_equal(slots_of(arch, arch->thread_floats), arch->floats);
    }
}

static void unknown_machines_and_registers_have_no_name(void **state)
{
    (void)state;
    assert_string_equal(unspool_arch_name(UNSPOOL_ARCH_AARCH64), "aarch64");
    assert_null(unspool_arch_name((unspool_arch)EM_SPARCV9));
    assert_string_equal(unspool_register_name(UNSPOOL_ARCH_RISCV64, 18), "s2");
    assert_null(unspool_register_name(UNSPOOL_ARCH_I386, 10));
    assert_null(unspool_register_name(UNSPOOL_ARCH_I386, 101));
    assert_null(unspool_register_name(UNSPOOL_ARCH_I386, -5));
    assert_null(unspool_register_name((unspool_arch)EM_SPARCV9, 0));
}

/* The last two words before `pc`, as the GNU assembler encodes them. */
static bool follows(const struct arch *arch, uint32_t first, uint32_t last, uint64_t pc)
{
    return arch->follows_call((uint8_t[]){BYTES_32(first), BYTES_32(last)}, pc);
}

static void aarch64_calls(void **state)
{
    (void)state;
    assert_true(follows(&arch_aarch64, 0, 0x97ffffff, 8));  /* bl */
    assert_true(follows(&arch_aarch64, 0, 0xd63f0200, 8));  /* blr x16 */
    assert_true(follows(&arch_aarch64, 0, 0xd73f0822, 8));  /* blraa x1, x2 */
    assert_true(follows(&arch_aarch64, 0, 0xd63f0c3f, 8));  /* blrabz x1 */
    assert_false(follows(&arch_aarch64, 0, 0x17ffffff, 8)); /* b */
    assert_false(follows(&arch_aarch64, 0, 0xd61f0200, 8)); /* br x16 */
    assert_false(follows(&arch_aarch64, 0, 0x97ffffff, 10));
}

static bool lacks_frame(const struct arch *arch, uint32_t next)
{
    return arch->lacks_frame((uint8_t[]){BYTES_32(next)});
}

static void the_edges_of_a_frame(void **state)
{
    (void)state;
    assert_true(lacks_frame(&arch_aarch64, 0xa9be7bfd));  /* stp x29, x30, [sp, #-32]! */
    assert_true(lacks_frame(&arch_aarch64, 0xd503237f));  /* pacibsp */
    assert_true(lacks_frame(&arch_aarch64, 0xd50323bf));  /* autiasp */
    assert_true(lacks_frame(&arch_aarch64, 0xd65f0fff));  /* retab */
    assert_false(lacks_frame(&arch_aarch64, 0xa8c27bfd)); /* ldp x29, x30, [sp], #32 */
    assert_false(lacks_frame(&arch_aarch64, 0xd503201f)); /* nop */
    assert_true(lacks_frame(&arch_arm, 0xe92d4010));      /* push {r4, lr} */
    assert_true(lacks_frame(&arch_arm, 0x4ff0e92d));      /* Thumb: push.w {r4-r11, lr} */
    assert_true(lacks_frame(&arch_arm, 0xbf004770));      /* bx lr; nop */
    assert_false(lacks_frame(&arch_arm, 0xbf00bd10));     /* pop {r4, pc}; nop */
    assert_true(lacks_frame(&arch_riscv64, 0x00018082));  /* c.ret; c.nop */
    assert_false(lacks_frame(&arch_riscv64, 0x80820001)); /* c.nop; c.ret */
}

static void riscv64_calls(void **state)
{
    (void)state;
    assert_true(follows(&arch_riscv64, 0, 0xffdff0ef, 8));  /* jal ra */
    assert_true(follows(&arch_riscv64, 0, 0x010080e7, 10)); /* jalr ra, 16(ra) */
    assert_true(follows(&arch_riscv64, 0, 0x97820001, 8));  /* c.nop; c.jalr a5 */
    assert_false(follows(&arch_riscv64, 0, 0xffdff06f, 8)); /* j */
    assert_false(follows(&arch_riscv64, 0, 0x87820001, 8)); /* c.nop; c.jr a5 */
    assert_false(follows(&arch_riscv64, 0, 0x90020001, 8)); /* c.nop; c.ebreak */
    assert_false(follows(&arch_riscv64, 0, 0xffdff0ef, 9));
}

static void arm_and_thumb_calls(void **state)
{
    (void)state;
    assert_true(follows(&arch_arm, 0, 0x1bfffffe, 8));          /* blne */
    assert_true(follows(&arch_arm, 0, 0xfafffffe, 8));          /* blx to Thumb */
    assert_true(follows(&arch_arm, 0, 0xe12fff33, 8));          /* blx r3 */
    assert_true(follows(&arch_arm, 0xe1a0e00f, 0xe12fff13, 8)); /* mov lr, pc; bx r3 */
    assert_false(follows(&arch_arm, 0, 0xe12fff13, 8));         /* bx r3 */
    assert_true(follows(&arch_arm, 0, 0xfffef7ff, 9));          /* Thumb: bl */
    assert_true(follows(&arch_arm, 0, 0x47e0bf00, 9));          /* nop; blx ip */
    assert_false(follows(&arch_arm, 0, 0xbffef7ff, 9));         /* b.w */
    assert_false(follows(&arch_arm, 0, 0x47e0bf00, 8));
}

static void ppc64le_calls(void **state)
{
    (void)state;
    assert_true(follows(&arch_ppc64le, 0, 0x4bfffffd, 8));  /* bl */
    assert_true(follows(&arch_ppc64le, 0, 0x4e800421, 8));  /* bctrl */
    assert_false(follows(&arch_ppc64le, 0, 0x4bfffffc, 8)); /* b */
    assert_false(follows(&arch_ppc64le, 0, 0x4e800420, 8)); /* bctr */
    assert_false(follows(&arch_ppc64le, 0, 0x429f0005, 8)); /* bcl 20, 31, which finds the pc */
    assert_false(follows(&arch_ppc64le, 0, 0x4bfffffd, 10));
}

static void s390x_calls(void **state)
{
    (void)state;
    static const struct {
        uint8_t code[CALL_CODE_SIZE];
        bool is_call;
    } cases[] = {
        {{0, 0, 0xc0, 0xe5, 0xff, 0xff, 0xff, 0xfd}, true},  /* brasl %r14 */
        {{0, 0, 0, 0, 0, 0, 0x0d, 0xe1}, true},              /* basr %r14, %r1 */
        {{0, 0, 0xc0, 0xf4, 0xff, 0xff, 0xff, 0xfd}, false}, /* jg */
        {{0, 0, 0, 0, 0, 0, 0x0d, 0xe0}, false},             /* basr %r14, 0 */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(arch_s390x.follows_call(cases[i].code, 8), cases[i].is_call);
}

/* Returns the result with which a thread would go on, or 0 if its registers would be left alone. */
static int64_t plan_restart(const struct arch *arch, const int64_t *words, size_t count,
                            size_t result_position, uint32_t noted_call)
{
    struct register_set set = {.size = count * sizeof *words};
    for (size_t i = 0; i < count; i++)
        store_number(set.bytes + i * sizeof *words, sizeof *words, arch->order, (uint64_t)words[i]);
    if (!tracee_plan_restart(arch, &(struct task_wait){0}, noted_call, &set))
        return 0;
    return (int64_t)load_number(set.bytes + result_position * sizeof *words, sizeof *words,
                                arch->order);
}

/* qemu-user has no ptrace, so these two hold the restart to the kernel's signal.c instead. There
 * EINTR is 4, ERESTARTNOHAND is 514, and close is call 6. */
static void ppc64le_waits_restart_after_sc_and_scv(void **state)
{
    (void)state;
    static const struct {
        int64_t trap, r0, r3, ccr, planned;
    } cases[] = {
        {0xc00, 238, 4, 0x10000000, 514},
        {0xc00, 238, 4, 0, 0}, /* Four events are ready. */
        {0xc00, 238, -4, 0, 0},
        {0xc00, 6, 4, 0x10000000, 0},
        {0xc01, 238, 4, 0x10000000, 0}, /* The kernel would not restart it. */
        {0x3000, 238, -4, 0, -514},
        {0x3000, 238, 4, 0x10000000, 0},
        {0x3000, 6, -4, 0, 0},
        {0x900, 238, -4, 0, 0}, /* A timer's interrupt. */
        {0x900, 238, 4, 0x10000000, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const int64_t words[48] = {
            [0] = cases[i].r0, [3] = cases[i].r3, [38] = cases[i].ccr, [40] = cases[i].trap};
        assert_int_equal(plan_restart(&arch_ppc64le, words, 48, 3, 0), cases[i].planned);
    }
}

static void s390x_waits_restart_by_the_noted_call(void **state)
{
    (void)state;
    const int64_t failed[27] = {[4] = -4};
    const int64_t done[27] = {[4] = 4};
    assert_int_equal(plan_restart(&arch_s390x, failed, 27, 4, 0x20000 | 251), -514);
    assert_int_equal(plan_restart(&arch_s390x, failed, 27, 4, 0x20000 | 6), 0);
    assert_int_equal(plan_restart(&arch_s390x, failed, 27, 4, 0), 0);
    assert_int_equal(plan_restart(&arch_s390x, done, 27, 4, 0x20000 | 251), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_layout_has_every_register),
        cmocka_unit_test(unknown_machines_and_registers_have_no_name),
        cmocka_unit_test(aarch64_calls),
        cmocka_unit_test(the_edges_of_a_frame),
        cmocka_unit_test(riscv64_calls),
        cmocka_unit_test(ppc64le_calls),
        cmocka_unit_test(s390x_calls),
        cmocka_unit_test(arm_and_thumb_calls),
        cmocka_unit_test(ppc64le_waits_restart_after_sc_and_scv),
        cmocka_unit_test(s390x_waits_restart_by_the_noted_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
