/* Little-endian 64-bit PowerPC, from the ELF V2 ABI and the kernel's sigcontext. */
#include "arch.h"
#include "decoder.h"
#include "instruction.h"

#include <elf.h>

/* Compilers save registers from r31 downward, so those are the ones that a packed rule can hold. */
#define HIGH(number) (SLOT_FIRST_SAVED + 30 - (number)) /* r19 to r30. */
#define F(number) (SLOT_FIRST_FLOAT + (number)-14)
#define LOW(number) (F(31) + 1 + (number)-14) /* r14 to r18. */
/* Five slots are left: for the three registers that prologues use, and the two of a landing pad. */
#define SCRATCH(index) (LOW(18) + 1 + (index))

enum {
    LINK_COLUMN = 65,
    /* Positions in the kernel's pt_regs. */
    NIP_POSITION = 32,
    LINK_POSITION = 36
};

/* Each of these applies `ENTRY` to the slot and the number of every register of a kind. */
/* clang-format off */
#define INTEGERS(ENTRY) \
    ENTRY(SCRATCH(0), 0), ENTRY(SLOT_SP, 1), ENTRY(SCRATCH(1), 3), ENTRY(SCRATCH(2), 4), \
    ENTRY(SCRATCH(3), 11), ENTRY(SCRATCH(4), 12), ENTRY(LOW(14), 14), ENTRY(LOW(15), 15), \
    ENTRY(LOW(16), 16), ENTRY(LOW(17), 17), ENTRY(LOW(18), 18), ENTRY(HIGH(19), 19), \
    ENTRY(HIGH(20), 20), ENTRY(HIGH(21), 21), ENTRY(HIGH(22), 22), ENTRY(HIGH(23), 23), \
    ENTRY(HIGH(24), 24), ENTRY(HIGH(25), 25), ENTRY(HIGH(26), 26), ENTRY(HIGH(27), 27), \
    ENTRY(HIGH(28), 28), ENTRY(HIGH(29), 29), ENTRY(HIGH(30), 30), ENTRY(SLOT_FP, 31)
#define FLOATS(ENTRY) \
    ENTRY(F(14), 14), ENTRY(F(15), 15), ENTRY(F(16), 16), ENTRY(F(17), 17), ENTRY(F(18), 18), \
    ENTRY(F(19), 19), ENTRY(F(20), 20), ENTRY(F(21), 21), ENTRY(F(22), 22), ENTRY(F(23), 23), \
    ENTRY(F(24), 24), ENTRY(F(25), 25), ENTRY(F(26), 26), ENTRY(F(27), 27), ENTRY(F(28), 28), \
    ENTRY(F(29), 29), ENTRY(F(30), 30), ENTRY(F(31), 31)

#define DWARF_R(slot, number) [number] = PRESENT(slot)
#define DWARF_F(slot, number) [32 + (number)] = PRESENT(slot)
static const uint8_t slots[] = {INTEGERS(DWARF_R), FLOATS(DWARF_F), DWARF_R(SLOT_LINK, LINK_COLUMN)};

/* readelf has no names for this CPU, and writes "r" before each number. */
static const char register_names[][REGISTER_NAME_SIZE] = {
    "r0", "r1", "r2", "r3", "r4", "r5", "r6", "r7",
    "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
    "r16", "r17", "r18", "r19", "r20", "r21", "r22", "r23",
    "r24", "r25", "r26", "r27", "r28", "r29", "r30", "r31",
};

#define CONTEXT_OFFSET(position) (232 + 8 * (position))
#define CONTEXT_R(slot, position) [slot] = PRESENT(CONTEXT_OFFSET(position))
#define CONTEXT_F(slot, number) CONTEXT_R(slot, 48 + (number))
static const struct register_layout signal_context = {
    .size = CONTEXT_OFFSET(48 + 32),
    .offsets = {CONTEXT_R(SLOT_PC, NIP_POSITION), CONTEXT_R(SLOT_LINK, LINK_POSITION),
                INTEGERS(CONTEXT_R), FLOATS(CONTEXT_F)},
};

#define USER(slot, position) [slot] = PRESENT(8 * (position))
static const struct register_layout thread_registers = {
    .size = 8 * (LINK_POSITION + 1),
    .offsets = {USER(SLOT_PC, NIP_POSITION), USER(SLOT_LINK, LINK_POSITION), INTEGERS(USER)},
};

static const struct register_layout thread_floats = {
    .size = 8 * 32,
    .offsets = {FLOATS(USER)},
};

/* addi r1, r1, 128; li r0, __NR_rt_sigreturn; sc. qemu's lacks the first, and has a larger frame. */
#define KERNEL_SIGRETURN {BYTES_32(0x38210080), BYTES_32(0x380000ac), BYTES_32(0x44000002)}, 12
#define QEMU_SIGRETURN {BYTES_32(0x380000ac), BYTES_32(0x44000002)}, 8
/* Where glibc's makecontext has a fiber return to: ld r1, 0(r1); ld r3, 32(r1); ld r2, 24(r1). */
#define FIBER_EXIT {BYTES_32(0xe8210000), BYTES_32(0xe8610020), BYTES_32(0xe8410018)}, 12
/* clang-format on */

/* The kernel's come first, since qemu's code is the end of it. */
static const struct trampoline trampolines[] = {
    {KERNEL_SIGRETURN, .position = 0, .context_offset = 128},
    {KERNEL_SIGRETURN, .position = 4, .context_offset = 0},
    {KERNEL_SIGRETURN, .position = 8, .context_offset = 0},
    {QEMU_SIGRETURN, .position = 0, .context_offset = 144},
    {QEMU_SIGRETURN, .position = 4, .context_offset = 144},
    {FIBER_EXIT, .is_exit = true},
};

/* In the order that host.h and entry.S expect: cr2 to cr4, and v20 to v31. */
static const struct untracked_registers untracked = {
    .columns = {70, 71, 72, 97, 98, 99, 100, 101, 102, 103, 104, 105, 106, 107, 108},
    .toc_reload = 0xe8410018, /* ld r2, 24(r1) */
    .toc_stack_offset = 24,
    .toc_context_offset = CONTEXT_OFFSET(2),
};

static const struct frame_record back_chain = {
    .slot = SLOT_SP, .return_address = 2, .cfa_is_exact = true, .is_mandatory = true};

static bool follows_call(const uint8_t code[CALL_CODE_SIZE], uint64_t pc)
{
    uint32_t last = instruction_32(code + CALL_CODE_SIZE - 4);
    bool is_bl = (last & 0xfc000001) == 0x48000001;
    bool is_bctrl = (last & 0xfc0007ff) == 0x4c000421;
    bool is_blrl = (last & 0xfc0007ff) == 0x4c000021;
    return pc % 4 == 0 && (is_bl || is_bctrl || is_blrl);
}

/* A function has two entry points. The global one sets r2 from r12, and runs on into the other. */
static bool lacks_frame(const uint8_t code[EDGE_CODE_SIZE])
{
    uint32_t next = instruction_32(code);
    bool sets_toc = next >> 16 == 0x3c4c || next >> 16 == 0x3842; /* addis r2, r12; addi r2, r2 */
    bool opens_frame = (next & 0xffff0003) == 0xf8210001;         /* stdu r1, SIZE(r1) */
    bool saves_link = next == 0x7c0802a6 || next == 0xf8010010;   /* mflr r0; std r0, 16(r1) */
    return sets_toc || opens_frame || saves_link || next == 0x4e800020; /* blr */
}

const struct arch arch_ppc64le = {
    .name = "ppc64le",
    .machine = EM_PPC64,
    .word_size = 8,
    .order = ORDER_LITTLE,
    .slots = slots,
    .slots_count = COUNT_OF(slots),
    .register_names = register_names,
    .register_names_count = COUNT_OF(register_names),
    .callee_saved = SLOT_BIT(SLOT_FP) | SLOT_RANGE(HIGH(30), 12) | SLOT_RANGE(F(14), 18) |
                    SLOT_RANGE(LOW(14), 5),
    .floats = SLOT_RANGE(F(14), 18),
    .untracked = &untracked,
    .return_column = LINK_COLUMN,
    .red_zone = 288,
    .linkage_size = 32,
    .return_address_mask = UINT64_MAX,
    .signal_context = &signal_context,
    .suspended_context = &signal_context,
    .thread_registers = &thread_registers,
    .thread_floats = &thread_floats,
    .floats_note = NT_FPREGSET,
    .trampolines = trampolines,
    .trampolines_count = COUNT_OF(trampolines),
    .frame_records = &back_chain,
    .frame_records_count = 1,
    .decoder = &decoder_ppc64le,
    .follows_call = follows_call,
    .lacks_frame = lacks_frame,
};
