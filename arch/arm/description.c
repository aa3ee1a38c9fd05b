/* 32-bit ARM and Thumb, from AADWARF32 (section 4.1), AAPCS and the kernel's sigframe. */
#include "arch.h"
#include "decoder.h"
#include "instruction.h"

#include <elf.h>

enum {
    R4 = SLOT_FIRST_SAVED,
    R5,
    R6,
    R7,
    R8,
    R9,
    R10,
    R0,
    R1,
    R2,
    R3,
    R12,
};

#define D(number) (SLOT_FIRST_FLOAT + (number)-8) /* d8 to d15 */

#define CPSR (D(15) + 1) /* It has no DWARF number. */

/* Each of these applies `ENTRY` to the slot and the number of every register of a kind. */
/* clang-format off */
#define INTEGERS(ENTRY) \
    ENTRY(R0, 0), ENTRY(R1, 1), ENTRY(R2, 2), ENTRY(R3, 3), \
    ENTRY(R4, 4), ENTRY(R5, 5), ENTRY(R6, 6), ENTRY(R7, 7), \
    ENTRY(R8, 8), ENTRY(R9, 9), ENTRY(R10, 10), ENTRY(SLOT_FP, 11), \
    ENTRY(R12, 12), ENTRY(SLOT_SP, 13), ENTRY(SLOT_LINK, 14), ENTRY(SLOT_PC, 15)
#define FLOATS(ENTRY) \
    ENTRY(D(8), 8), ENTRY(D(9), 9), ENTRY(D(10), 10), ENTRY(D(11), 11), \
    ENTRY(D(12), 12), ENTRY(D(13), 13), ENTRY(D(14), 14), ENTRY(D(15), 15)

/* GCC describes a saved d8 by the obsolete numbers of its halves, s16 and s17. They are adjacent in
 * memory, so the rule for the low half serves for the whole. */
#define DWARF_R(slot, number) [number] = PRESENT(slot)
#define DWARF_S(slot, number) [64 + 2 * (number)] = PRESENT(slot)
#define DWARF_D(slot, number) [256 + (number)] = PRESENT(slot)
static const uint8_t slots[] = {INTEGERS(DWARF_R), FLOATS(DWARF_S), FLOATS(DWARF_D)};

/* readelf has no names for this machine, and falls back on "r" and the DWARF number. */
static const char register_names[][REGISTER_NAME_SIZE] = {
    "r0", "r1", "r2", "r3", "r4", "r5", "r6", "r7",
    "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
};

/* uc_regspace holds records, each with a header of a magic number and a size. A kernel that is built
 * for iWMMXt puts that unit's record before the VFP's, or padding if the thread does not use it. */
static unsigned skip_iwmmxt(uint64_t header)
{
    const uint32_t iwmmxt = 0x12ef842a, padding = 0xb0d9ed01, size = 160;
    uint32_t magic = (uint32_t)header;
    return (magic == iwmmxt || magic == padding) && header >> 32 == size ? size : 0;
}

/* In the VFP's record, d0 onward follow the header. */
#define CONTEXT_R(slot, number) [slot] = PRESENT(32 + 4 * (number))
#define SIGNAL_D(slot, number) [slot] = PRESENT(232 + 8 + 8 * (number))
static const struct register_layout signal_context = {
    .size = 232 + 8 + 8 * 16,
    .offsets = {INTEGERS(CONTEXT_R), CONTEXT_R(CPSR, 16), FLOATS(SIGNAL_D)},
    .floats_shift = skip_iwmmxt,
    .header = 232,
};

/* glibc's getcontext writes only d8 to d15 there. */
#define SUSPENDED_D(slot, number) [slot] = PRESENT(232 + 8 * ((number)-8))
static const struct register_layout suspended_context = {
    .size = 232 + 8 * 8,
    .offsets = {INTEGERS(CONTEXT_R), FLOATS(SUSPENDED_D)},
};

#define USER_R(slot, number) [slot] = PRESENT(4 * (number))
static const struct register_layout thread_registers = {
    .size = 4 * 17,
    .offsets = {INTEGERS(USER_R), USER_R(CPSR, 16)},
};

#define USER_D(slot, number) [slot] = PRESENT(8 * (number))
static const struct register_layout thread_floats = {
    .size = 8 * 16,
    .offsets = {FLOATS(USER_D)},
};

#define ARM_MOV_R7(value) BYTES_32(0xe3a07000 | (value))
#define ARM_SVC(comment) BYTES_32(0xef000000 | (comment))
#define THUMB_MOV_R7(value) BYTES_16(0xf04f), BYTES_16(0x0700 | (value))
#define THUMB_SVC BYTES_16(0xdf00)

/* Each form is "mov r7, #call; svc". The kernel's own ARM form repeats the number in the svc, as
 * the old ABI wanted, and its Thumb form has a 16-bit mov. */
#define STOP(at, offset, size, ...) \
    {{__VA_ARGS__}, size, .position = (at), .context_offset = (offset)}
#define WIDE_FORMS(at, call, offset) \
    STOP(at, offset, 8, ARM_MOV_R7(call), ARM_SVC(0)), \
    STOP(at, offset, 8, ARM_MOV_R7(call), ARM_SVC(0x900000 | (call))), \
    STOP(at, offset, 6, THUMB_MOV_R7(call), THUMB_SVC)
#define NARROW_FORM(at, call, offset) STOP(at, offset, 4, BYTES_16(0x2700 | (call)), THUMB_SVC)
#define BOTH_CALLS(FORM, at) FORM(at, RT_SIGRETURN, 128), FORM(at, SIGRETURN, 0)
/* clang-format on */

enum {
    EXIT = 1,
    SIGRETURN = 119,
    RT_SIGRETURN = 173, /* Its frame has a siginfo_t before the context. */
};

/* Neighbours with one position share a read of the code. EXIDX cannot mark a frame as the
 * outermost, so clone's is known by the exit that follows it. */
static const struct trampoline trampolines[] = {
    BOTH_CALLS(WIDE_FORMS, 0),
    BOTH_CALLS(NARROW_FORM, 0),
    {{ARM_MOV_R7(EXIT), ARM_SVC(0)}, 8, .is_exit = true},
    {{THUMB_MOV_R7(EXIT), THUMB_SVC}, 6, .is_exit = true},
    BOTH_CALLS(WIDE_FORMS, 4),
    BOTH_CALLS(NARROW_FORM, 2),
};

/* Compilers never agreed on one. GCC's Thumb code keeps no chain at all. */
static const struct frame_record frame_records[] = {
    /* GCC, ARM code. */
    {.slot = SLOT_FP, .previous = -1, .return_address = 0, .cfa = 1, .cfa_is_exact = true},
    /* Clang, ARM code and then Thumb code. */
    {.slot = SLOT_FP, .previous = 0, .return_address = 1, .cfa = 2, .cfa_is_exact = true},
    {.slot = R7, .previous = 0, .return_address = 1, .cfa = 2, .cfa_is_exact = true},
    /* -mapcs-frame. */
    {.slot = SLOT_FP, .previous = -3, .return_address = -1, .cfa = 1, .cfa_is_exact = true},
};

static bool follows_thumb_call(const uint8_t code[CALL_CODE_SIZE])
{
    uint32_t first = instruction_16(code + CALL_CODE_SIZE - 4);
    uint32_t last = instruction_16(code + CALL_CODE_SIZE - 2);
    bool is_bl_or_blx = (first & 0xf800) == 0xf000 && (last & 0xc000) == 0xc000;
    bool is_blx_register = (last & 0xff87) == 0x4780;
    return is_bl_or_blx || is_blx_register;
}

static bool follows_call(const uint8_t code[CALL_CODE_SIZE], uint64_t pc)
{
    if (pc & 1)
        return follows_thumb_call(code);
    uint32_t last = instruction_32(code + CALL_CODE_SIZE - 4);
    bool is_bl = (last & 0x0f000000) == 0x0b000000;
    bool is_blx = (last & 0xfe000000) == 0xfa000000;
    bool is_blx_register = (last & 0x0ffffff0) == 0x012fff30;
    /* Before blx existed, an indirect call was "mov lr, pc" and then any jump. */
    bool sets_link = (instruction_32(code + CALL_CODE_SIZE - 8) & 0x0fffffff) == 0x01a0e00f;
    return pc % 4 == 0 && (is_bl || is_blx || is_blx_register || sets_link);
}

/* An interrupted pc does not say which instruction set runs, so this tries both. */
static bool lacks_frame(const uint8_t code[EDGE_CODE_SIZE])
{
    uint32_t word = instruction_32(code);
    uint32_t half = instruction_16(code);
    bool pushes_link = (word & 0xffff4000) == 0xe92d4000 || word == 0xe52de004;
    bool thumb_pushes_link = (half & 0xff00) == 0xb500 || (word & 0x4000ffff) == 0x4000e92d;
    bool returns = word == 0xe12fff1e || half == 0x4770; /* bx lr */
    return pushes_link || thumb_pushes_link || returns;
}

const struct arch arch_arm = {
    .name = "arm",
    .machine = EM_ARM,
    .word_size = 4,
    .order = ORDER_LITTLE,
    .slots = slots,
    .slots_count = COUNT_OF(slots),
    .register_names = register_names,
    .register_names_count = COUNT_OF(register_names),
    .callee_saved = SLOT_BIT(SLOT_FP) | SLOT_RANGE(R4, 7) | SLOT_RANGE(D(8), 8),
    .floats = SLOT_RANGE(D(8), 8),
    .first_float_column = 256 + 8,
    .return_column = 14,
    .return_address_mask = UINT32_MAX,
    .mode_bits = 1,
    .mode_slot = CPSR,
    .mode_flag = 0x20,
    .signal_context = &signal_context,
    .suspended_context = &suspended_context,
    .thread_registers = &thread_registers,
    .thread_floats = &thread_floats,
    .floats_note = NT_ARM_VFP,
    .trampolines = trampolines,
    .trampolines_count = COUNT_OF(trampolines),
    .frame_records = frame_records,
    .frame_records_count = COUNT_OF(frame_records),
    .exidx_segment = PT_ARM_EXIDX,
    .decoder = &decoder_arm,
    .follows_call = follows_call,
    .lacks_frame = lacks_frame,
};
