/* 64-bit IBM Z, from the s390x ELF ABI supplement and the kernel's sigcontext. */
#include "arch.h"
#include "decoder.h"

#include <elf.h>

#define SAVED(index) (SLOT_FIRST_SAVED + (index))
/* f8 to f15 are callee-saved. Leaf functions keep integer registers in the others. */
#define F(number) (SLOT_FIRST_FLOAT + ((number) ^ 8))
#define SCRATCH(number) (SLOT_FIRST_FLOAT + 16 + (number))

/* Each of these applies `ENTRY` to the slot and the number of every register of a kind. */
/* clang-format off */
#define INTEGERS(ENTRY) \
    ENTRY(SCRATCH(0), 0), ENTRY(SCRATCH(1), 1), ENTRY(SCRATCH(2), 2), ENTRY(SCRATCH(3), 3), \
    ENTRY(SCRATCH(4), 4), ENTRY(SCRATCH(5), 5), ENTRY(SAVED(0), 6), ENTRY(SAVED(1), 7), \
    ENTRY(SAVED(2), 8), ENTRY(SAVED(3), 9), ENTRY(SAVED(4), 10), ENTRY(SLOT_FP, 11), \
    ENTRY(SAVED(5), 12), ENTRY(SAVED(6), 13), ENTRY(SLOT_SP, 15)
#define FLOATS(ENTRY) \
    ENTRY(F(0), 0), ENTRY(F(1), 1), ENTRY(F(2), 2), ENTRY(F(3), 3), \
    ENTRY(F(4), 4), ENTRY(F(5), 5), ENTRY(F(6), 6), ENTRY(F(7), 7), \
    ENTRY(F(8), 8), ENTRY(F(9), 9), ENTRY(F(10), 10), ENTRY(F(11), 11), \
    ENTRY(F(12), 12), ENTRY(F(13), 13), ENTRY(F(14), 14), ENTRY(F(15), 15)

/* In each group of eight floats, DWARF numbers the even ones before the odd ones. */
#define DWARF_R(slot, number) [number] = PRESENT(slot)
#define DWARF_F(slot, number) DWARF_R(slot, 16 + ((number) & 8) + (number) % 2 * 4 + (number) % 8 / 2)
static const uint8_t slots[] = {INTEGERS(DWARF_R), DWARF_R(SLOT_LINK, 14), FLOATS(DWARF_F),
                                DWARF_R(SLOT_PC, 65)};

static const char register_names[][REGISTER_NAME_SIZE] = {
    "r0", "r1", "r2", "r3", "r4", "r5", "r6", "r7",
    "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
    "f0", "f2", "f4", "f6", "f1", "f3", "f5", "f7",
    "f8", "f10", "f12", "f14", "f9", "f11", "f13", "f15",
    "cr0", "cr1", "cr2", "cr3", "cr4", "cr5", "cr6", "cr7",
    "cr8", "cr9", "cr10", "cr11", "cr12", "cr13", "cr14", "cr15",
    "a0", "a1", "a2", "a3", "a4", "a5", "a6", "a7",
    "a8", "a9", "a10", "a11", "a12", "a13", "a14", "a15",
    "pswm", "pswa", "", "",
    "v16", "v18", "v20", "v22", "v17", "v19", "v21", "v23",
    "v24", "v26", "v28", "v30", "v25", "v27", "v29", "v31",
};

/* The pc is the second word of the PSW, which comes just before r0. */
#define CONTEXT_R(slot, number) [slot] = PRESENT(56 + 8 * (number))
#define CONTEXT_F(slot, number) [slot] = PRESENT(256 + 8 * (number))
static const struct register_layout signal_context = {
    .size = 256 + 8 * 16,
    .offsets = {CONTEXT_R(SLOT_PC, -1), CONTEXT_R(SLOT_LINK, 14), INTEGERS(CONTEXT_R),
                FLOATS(CONTEXT_F)},
};

/* getcontext leaves the PSW alone, and setcontext returns through r14. */
static const struct register_layout suspended_context = {
    .size = 256 + 8 * 16,
    .offsets = {CONTEXT_R(SLOT_PC, 14), INTEGERS(CONTEXT_R), FLOATS(CONTEXT_F)},
};

#define USER_R(slot, number) [slot] = PRESENT(16 + 8 * (number))
static const struct register_layout thread_registers = {
    .size = 16 + 8 * 16,
    .offsets = {USER_R(SLOT_PC, -1), USER_R(SLOT_LINK, 14), INTEGERS(USER_R)},
};

#define USER_F(slot, number) [slot] = PRESENT(8 + 8 * (number))
static const struct register_layout thread_floats = {
    .size = 8 + 8 * 16,
    .offsets = {FLOATS(USER_F)},
};
/* clang-format on */

/* svc __NR_rt_sigreturn, whose context follows a siginfo_t; and svc __NR_sigreturn, whose frame has
 * only an mcontext_t. */
static const struct trampoline trampolines[] = {
    {{0x0a, 173}, 2, .context_offset = 160 + 8 + 128},
    {{0x0a, 119}, 2, .context_offset = 160 + 16 - 40, .signal_offset = 40 + 344},
};

enum {
    INFO_OFFSET = -128,
    INFO_ADDRESS_OFFSET = INFO_OFFSET + 16,
    LONGEST_INSTRUCTION = 6
};

static bool is_past_fault(memory_loader *load, struct memory *memory, uint64_t context,
                          int signal_offset, uint64_t pc)
{
    uint64_t signal;
    if (load(memory, context + (uint64_t)(signal_offset ? signal_offset : INFO_OFFSET),
             sizeof(int32_t), &signal) != 0 ||
        !arch_reports_late(&arch_s390x, signal))
        return false;
    /* A signal that was only sent has no address in its siginfo_t. */
    uint64_t address;
    return signal_offset ||
           (load(memory, context + (uint64_t)INFO_ADDRESS_OFFSET, sizeof address, &address) == 0 &&
            pc - 1 - address < LONGEST_INSTRUCTION);
}

/* SIGILL, SIGTRAP and SIGFPE. The trap is "j .+2", whose second half is an illegal instruction. */
static const struct late_faults late_faults = {
    .signals = 1 << 4 | 1 << 5 | 1 << 8,
    .info_offset = INFO_OFFSET,
    .trap = {0xa7, 0xf4, 0x00, 0x01},
    .is_past_fault = is_past_fault,
};

/* Only code that was built with -mbackchain keeps it. */
static const struct frame_record back_chain = {
    .slot = SLOT_SP, .return_address = 14, .cfa_is_exact = true};

static bool follows_call(const uint8_t code[CALL_CODE_SIZE], uint64_t pc)
{
    const uint8_t *end = code + CALL_CODE_SIZE;
    bool is_brasl = end[-6] == 0xc0 && end[-5] == 0xe5;
    bool is_bras = end[-4] == 0xa7 && end[-3] == 0xe5;
    bool is_bas = end[-4] == 0x4d && end[-3] >> 4 == 14;
    /* With r0 as its target, basr does not jump. */
    bool is_basr = end[-2] == 0x0d && end[-1] >> 4 == 14 && end[-1] != 0xe0;
    return pc % 2 == 0 && (is_brasl || is_bras || is_bas || is_basr);
}

static bool lacks_frame(const uint8_t code[EDGE_CODE_SIZE])
{
    bool opens_frame = code[0] == 0xa7 && code[1] == 0xfb && code[2] >= 0x80; /* aghi %r15, -SIZE */
    return opens_frame || (code[0] == 0x07 && code[1] == 0xfe);               /* br %r14 */
}

const struct arch arch_s390x = {
    .name = "s390x",
    .machine = EM_S390,
    .word_size = 8,
    .order = ORDER_BIG,
    .slots = slots,
    .slots_count = COUNT_OF(slots),
    .register_names = register_names,
    .register_names_count = COUNT_OF(register_names),
    .callee_saved = SLOT_BIT(SLOT_FP) | SLOT_RANGE(SAVED(0), 7) | SLOT_RANGE(F(8), 8),
    .floats = SLOT_RANGE(SLOT_FIRST_FLOAT, 16),
    .return_column = 14,
    .linkage_size = 160,
    .cfa_bias = 160,
    .return_address_mask = UINT64_MAX,
    .signal_context = &signal_context,
    .suspended_context = &suspended_context,
    .thread_registers = &thread_registers,
    .thread_floats = &thread_floats,
    .floats_note = NT_FPREGSET,
    .trampolines = trampolines,
    .trampolines_count = COUNT_OF(trampolines),
    .late_faults = &late_faults,
    .frame_records = &back_chain,
    .frame_records_count = 1,
    .decoder = &decoder_s390x,
    .follows_call = follows_call,
    .lacks_frame = lacks_frame,
};
