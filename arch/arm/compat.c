/* libunwind's registers and contexts on 32-bit ARM. */
#include "compat.h"

/* libunwind's numbers are DWARF's. Contexts and NT_PRSTATUS both hold the first 16 in order. */
#define INTEGER(n, name, number) [n] = {name, COMPAT_INTEGER, number, 4 * (n)}
#define R(n) INTEGER(n, "r" #n, n)
#define D(n) [UNW_ARM_D##n] = {"d" #n, COMPAT_FLOAT, UNW_ARM_D##n, 0}
#define FLOAT(NAME, name) [UNW_ARM_##NAME] = {#name, COMPAT_FLOAT, COMPAT_UNTRACKED, 0}
#define S(n) FLOAT(S##n, s##n)
#define OLD_FLOATS(n) FLOAT(F##n, f##n), FLOAT(wCGR##n, wCGR##n), FLOAT(wC##n, wC##n)
#define WR(n) FLOAT(wR##n, wR##n)
#define NAMED(NAME, text) [UNW_ARM_##NAME] = {.name = #text}
#define BANKED(n) NAMED(R##n##_USR, r##n##_usr), NAMED(R##n##_FIQ, r##n##_fiq)
#define MODE(MODE, mode)                                                                           \
    NAMED(SPSR_##MODE, spsr_##mode), NAMED(R13_##MODE, r13_##mode), NAMED(R14_##MODE, r14_##mode)

/* clang-format off */
const struct compat_register compat_registers[] = {
    EACH_OF_8(R), R(8), R(9), R(10), INTEGER(11, "fp", 11), INTEGER(12, "ip", 12),
    INTEGER(13, "sp", 13), INTEGER(14, "lr", 14), INTEGER(15, "pc", UNSPOOL_REGISTER_PC),
    EACH_OF_32(D), EACH_OF_32(S), EACH_OF_8(OLD_FLOATS), EACH_OF_16(WR),
    NAMED(SPSR, spsr), NAMED(SPSR_FIQ, spsr_fiq),
    MODE(IRQ, irq), MODE(ABT, abt), MODE(UND, und), MODE(SVC, svc),
    BANKED(8), BANKED(9), BANKED(10), BANKED(11), BANKED(12), BANKED(13), BANKED(14),
    [UNW_ARM_CFA] = {"", COMPAT_CFA, UNSPOOL_REGISTER_SP, 0},
};
/* clang-format on */

#define IN_THREAD(n) [n] = (4 * (n))
const int _UPT_reg_offset[] = {EACH_OF_16(IN_THREAD)};

/* CPSR's T and IT bits. */
const struct compat_habits compat_habits = {.odd_set_flag = 0x20, .sequence_bits = 0x0600fc00};

enum {
    SAVED_FLOATS = 8
};

/* The pc of any context is the next instruction to run, so every frame starts as an interrupted
 * one would. */
int compat_start_cursor(unspool_cursor *cursor, unw_context_t *context, bool interrupted)
{
    (void)interrupted;
    unspool_register registers[COMPAT_START_LIMIT];
    size_t count = 0;

#ifdef __ARM_FP
    /* The context has no room for these. Nothing in the drop-in has changed the live ones. */
    uint64_t floats[SAVED_FLOATS] = {0};
    __asm__ volatile("vstm %0, {d8-d15}" : : "r"(floats) : "memory");
    for (int i = 0; i < SAVED_FLOATS; i++)
        registers[count++] = (unspool_register){UNW_ARM_D8 + i, floats[i]};
#endif
    for (int i = UNW_ARM_R0; i <= UNW_ARM_R15; i++)
        registers[count++] = (unspool_register){compat_registers[i].number, context->regs[i]};
    return unspool_cursor_init_registers(cursor, unspool_space_local(), registers, count, 0);
}
