/* AArch64, from AADWARF64 (section 4.1), AAPCS64 and the kernel's sigcontext and user_pt_regs. */
#include "arch.h"
#include "decoder.h"
#include "instruction.h"

#include <elf.h>

#define X_SCRATCH(number) (SLOT_FIRST_FLOAT + 8 + (number)) /* x0 to x18 */
#define X_SAVED(number) (SLOT_FIRST_SAVED + (number)-19)    /* x19 to x28 */
#define D_SAVED(number) (SLOT_FIRST_FLOAT + (number)-8)     /* d8 to d15 */
#define VG (X_SAVED(28) + 1) /* The SVE vector length in 8-byte units, which sizes some frames. */

enum {
    NOTE_VECTORS = 0x405,       /* NT_ARM_SVE */
    NOTE_POINTER_MASKS = 0x406, /* NT_ARM_PAC_MASK */
    CFA_SET_RA_STATE = 0x2b,
    CFA_NEGATE_RA_STATE_WITH_PC = 0x2c,
    CFA_NEGATE_RA_STATE = 0x2d,
};

/* Each of these applies `ENTRY` to the slot and the number of every register of a kind. */
/* clang-format off */
#define FOUR(ENTRY, SLOT, first) \
    ENTRY(SLOT(first), first), ENTRY(SLOT((first) + 1), (first) + 1), \
    ENTRY(SLOT((first) + 2), (first) + 2), ENTRY(SLOT((first) + 3), (first) + 3)
#define INTEGERS(ENTRY) \
    FOUR(ENTRY, X_SCRATCH, 0), FOUR(ENTRY, X_SCRATCH, 4), FOUR(ENTRY, X_SCRATCH, 8), \
    FOUR(ENTRY, X_SCRATCH, 12), \
    ENTRY(X_SCRATCH(16), 16), ENTRY(X_SCRATCH(17), 17), ENTRY(X_SCRATCH(18), 18), \
    FOUR(ENTRY, X_SAVED, 19), FOUR(ENTRY, X_SAVED, 23), \
    ENTRY(X_SAVED(27), 27), ENTRY(X_SAVED(28), 28), \
    ENTRY(SLOT_FP, 29), ENTRY(SLOT_LINK, 30), ENTRY(SLOT_SP, 31), ENTRY(SLOT_PC, 32)
#define FLOATS(ENTRY) FOUR(ENTRY, D_SAVED, 8), FOUR(ENTRY, D_SAVED, 12)

#define DWARF_X(slot, number) [number] = PRESENT(slot)
#define DWARF_V(slot, number) [64 + (number)] = PRESENT(slot)
#define DWARF_Z(slot, number) [96 + (number)] = PRESENT(slot) /* Its low bytes are the V's. */
static const uint8_t slots[] = {
    INTEGERS(DWARF_X), [46] = PRESENT(VG), FLOATS(DWARF_V), FLOATS(DWARF_Z),
};

static const char register_names[][REGISTER_NAME_SIZE] = {
    "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7",
    "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15",
    "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23",
    "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp",
    [33] = "elr",
    [46] = "vg", "ffr",
    "p0", "p1", "p2", "p3", "p4", "p5", "p6", "p7",
    "p8", "p9", "p10", "p11", "p12", "p13", "p14", "p15",
    "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7",
    "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15",
    "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23",
    "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31",
    "z0", "z1", "z2", "z3", "z4", "z5", "z6", "z7",
    "z8", "z9", "z10", "z11", "z12", "z13", "z14", "z15",
    "z16", "z17", "z18", "z19", "z20", "z21", "z22", "z23",
    "z24", "z25", "z26", "z27", "z28", "z29", "z30", "z31",
};

/* The kernel and glibc both put the fpsimd_context first in the mcontext's reserved space. */
#define CONTEXT_X(slot, number) [slot] = PRESENT(184 + 8 * (number))
#define CONTEXT_V(slot, number) [slot] = PRESENT(480 + 16 * (number))
static const struct register_layout signal_context = {
    .size = 480 + 16 * 15 + 8,
    .offsets = {INTEGERS(CONTEXT_X), FLOATS(CONTEXT_V)},
};

#define USER_X(slot, number) [slot] = PRESENT(8 * (number))
static const struct register_layout thread_registers = {
    .size = 8 * 33,
    .offsets = {INTEGERS(USER_X)},
};

#define USER_V(slot, number) [slot] = PRESENT(16 * (number))
static const struct register_layout thread_floats = {
    .size = 16 * 15 + 8,
    .offsets = {FLOATS(USER_V)},
};

/* mov x8, #__NR_rt_sigreturn; svc #0. A siginfo_t comes before the context. */
#define SIGRETURN {BYTES_32(0xd2801168), BYTES_32(0xd4000001)}, 8
/* clang-format on */

static const struct trampoline trampolines[] = {
    {SIGRETURN, .position = 0, .context_offset = 128},
    {SIGRETURN, .position = 4, .context_offset = 128},
};

/* glibc's: a landing pad, which is a nop or a bti; mov x30, x1; ret. */
static const struct switch_stub switch_stub = {
    .code = {BYTES_32(0xaa0103fe), BYTES_32(0xd65f03c0)}, .offset = 4, .return_slot = X_SCRATCH(1)};

/* GCC puts the record below the locals and Clang above, so it gives only a bound on the CFA. */
static const struct frame_record frame_record = {
    .slot = SLOT_FP, .previous = 0, .return_address = 1, .cfa = 2, .cfa_is_exact = false};

/* These say whether the return address is signed. Masking is harmless if it is not, and is the same
 * for both keys, so the state need not be kept. */
static int vendor_operands(uint8_t opcode)
{
    if (opcode == CFA_SET_RA_STATE)
        return 2;
    return opcode == CFA_NEGATE_RA_STATE || opcode == CFA_NEGATE_RA_STATE_WITH_PC ? 0 : -1;
}

static bool follows_call(const uint8_t code[CALL_CODE_SIZE], uint64_t pc)
{
    uint32_t last = instruction_32(code + CALL_CODE_SIZE - 4);
    bool is_bl = (last & 0xfc000000) == 0x94000000;
    bool is_blr = (last & 0xfffffc1f) == 0xd63f0000;
    bool is_authenticated_blr = (last & 0xfefff800) == 0xd63f0800;
    return pc % 4 == 0 && (is_bl || is_blr || is_authenticated_blr);
}

static bool lacks_frame(const uint8_t code[EDGE_CODE_SIZE])
{
    uint32_t next = instruction_32(code);
    bool pushes_record = (next & 0xffc07fff) == 0xa9807bfd;   /* stp x29, x30, [sp, #n]! */
    bool signs_or_checks = (next & 0xffffff3f) == 0xd503233f; /* paci[ab]sp, auti[ab]sp */
    bool returns = next == 0xd65f03c0 || (next & 0xfffffbff) == 0xd65f0bff; /* ret, reta[ab] */
    return pushes_record || signs_or_checks || returns;
}

const struct arch arch_aarch64 = {
    .name = "aarch64",
    .machine = EM_AARCH64,
    .word_size = 8,
    .order = ORDER_LITTLE,
    .slots = slots,
    .slots_count = COUNT_OF(slots),
    .register_names = register_names,
    .register_names_count = COUNT_OF(register_names),
    .callee_saved = SLOT_BIT(SLOT_FP) | SLOT_RANGE(X_SAVED(19), 10) | SLOT_RANGE(D_SAVED(8), 8),
    .floats = SLOT_RANGE(D_SAVED(8), 8),
    .constants = SLOT_BIT(VG),
    .first_float_column = 64 + 8,
    .return_column = 30,
    /* Linux maps nothing higher unless a program asks it to. */
    .return_address_mask = (UINT64_C(1) << 48) - 1,
    .signal_context = &signal_context,
    .suspended_context = &signal_context,
    .switch_stub = &switch_stub,
    .thread_registers = &thread_registers,
    .thread_floats = &thread_floats,
    .floats_note = NT_FPREGSET,
    .signature_note = NOTE_POINTER_MASKS,
    .vector_note = NOTE_VECTORS,
    .trampolines = trampolines,
    .trampolines_count = COUNT_OF(trampolines),
    .frame_records = &frame_record,
    .frame_records_count = 1,
    .vendor_operands = vendor_operands,
    .decoder = &decoder_aarch64,
    .follows_call = follows_call,
    .lacks_frame = lacks_frame,
};
