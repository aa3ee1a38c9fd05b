/* RISC-V 64, from its psABI ("DWARF Register Numbers") and the kernel's sigcontext. */
#include "arch.h"
#include "decoder.h"
#include "instruction.h"

#include <elf.h>

#define S(number) (SLOT_FIRST_SAVED + (number)-1) /* s1 to s11; s0 is the frame pointer. */
#define GP (S(11) + 1)
#define FS(number) (SLOT_FIRST_FLOAT + (number))
#define TP (FS(11) + 1)
#define T(number) (TP + 1 + (number))
#define A(number) (T(6) + 1 + (number))

/* Each of these applies `ENTRY` to the slot and the number of every register of a kind. */
/* clang-format off */
#define INTEGERS(ENTRY) \
    ENTRY(SLOT_LINK, 1), ENTRY(SLOT_SP, 2), ENTRY(GP, 3), ENTRY(TP, 4), \
    ENTRY(T(0), 5), ENTRY(T(1), 6), ENTRY(T(2), 7), ENTRY(SLOT_FP, 8), ENTRY(S(1), 9), \
    ENTRY(A(0), 10), ENTRY(A(1), 11), ENTRY(A(2), 12), ENTRY(A(3), 13), \
    ENTRY(A(4), 14), ENTRY(A(5), 15), ENTRY(A(6), 16), ENTRY(A(7), 17), \
    ENTRY(S(2), 18), ENTRY(S(3), 19), ENTRY(S(4), 20), ENTRY(S(5), 21), ENTRY(S(6), 22), \
    ENTRY(S(7), 23), ENTRY(S(8), 24), ENTRY(S(9), 25), ENTRY(S(10), 26), ENTRY(S(11), 27), \
    ENTRY(T(3), 28), ENTRY(T(4), 29), ENTRY(T(5), 30), ENTRY(T(6), 31)
#define FLOATS(ENTRY) \
    ENTRY(FS(0), 8), ENTRY(FS(1), 9), ENTRY(FS(2), 18), ENTRY(FS(3), 19), \
    ENTRY(FS(4), 20), ENTRY(FS(5), 21), ENTRY(FS(6), 22), ENTRY(FS(7), 23), \
    ENTRY(FS(8), 24), ENTRY(FS(9), 25), ENTRY(FS(10), 26), ENTRY(FS(11), 27)

#define DWARF_X(slot, number) [number] = PRESENT(slot)
#define DWARF_F(slot, number) [32 + (number)] = PRESENT(slot)
static const uint8_t slots[] = {INTEGERS(DWARF_X), FLOATS(DWARF_F)};

static const char register_names[][REGISTER_NAME_SIZE] = {
    "zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2",
    "s0", "s1", "a0", "a1", "a2", "a3", "a4", "a5",
    "a6", "a7", "s2", "s3", "s4", "s5", "s6", "s7",
    "s8", "s9", "s10", "s11", "t3", "t4", "t5", "t6",
    "ft0", "ft1", "ft2", "ft3", "ft4", "ft5", "ft6", "ft7",
    "fs0", "fs1", "fa0", "fa1", "fa2", "fa3", "fa4", "fa5",
    "fa6", "fa7", "fs2", "fs3", "fs4", "fs5", "fs6", "fs7",
    "fs8", "fs9", "fs10", "fs11", "ft8", "ft9", "ft10", "ft11",
    [96] = "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7",
    "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15",
    "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23",
    "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31",
};

/* The kernel keeps the pc where x0 would be. */
#define CONTEXT_X(slot, number) [slot] = PRESENT(176 + 8 * (number))
#define CONTEXT_F(slot, number) CONTEXT_X(slot, 32 + (number))
static const struct register_layout signal_context = {
    .size = 176 + 8 * (32 + 28),
    .offsets = {CONTEXT_X(SLOT_PC, 0), INTEGERS(CONTEXT_X), FLOATS(CONTEXT_F)},
};

#define USER(slot, number) [slot] = PRESENT(8 * (number))
static const struct register_layout thread_registers = {
    .size = 8 * 32,
    .offsets = {USER(SLOT_PC, 0), INTEGERS(USER)},
};

static const struct register_layout thread_floats = {
    .size = 8 * 28,
    .offsets = {FLOATS(USER)},
};

/* li a7, __NR_rt_sigreturn; ecall. A siginfo_t comes before the context. */
#define SIGRETURN {BYTES_32(0x08b00893), BYTES_32(0x00000073)}, 8
/* clang-format on */

static const struct trampoline trampolines[] = {
    {SIGRETURN, .position = 0, .context_offset = 128},
    {SIGRETURN, .position = 4, .context_offset = 128},
};

static const struct frame_record frame_record = {
    .slot = SLOT_FP, .previous = -2, .return_address = -1, .cfa = 0, .cfa_is_exact = true};

static bool follows_call(const uint8_t code[CALL_CODE_SIZE], uint64_t pc)
{
    uint32_t last = instruction_32(code + CALL_CODE_SIZE - 4);
    uint32_t compressed = instruction_16(code + CALL_CODE_SIZE - 2);
    bool is_jal_ra = (last & 0xfff) == 0x0ef;
    bool is_jalr_ra = (last & 0x7fff) == 0x00e7;
    /* With no source register, the same bits are c.ebreak. */
    bool is_compressed_jalr = (compressed & 0xf07f) == 0x9002 && compressed != 0x9002;
    return pc % 2 == 0 && (is_jal_ra || is_jalr_ra || is_compressed_jalr);
}

static bool lacks_frame(const uint8_t code[EDGE_CODE_SIZE])
{
    return instruction_32(code) == 0x00008067 || instruction_16(code) == 0x8082; /* ret */
}

const struct arch arch_riscv64 = {
    .name = "riscv64",
    .machine = EM_RISCV,
    .word_size = 8,
    .order = ORDER_LITTLE,
    .slots = slots,
    .slots_count = COUNT_OF(slots),
    .register_names = register_names,
    .register_names_count = COUNT_OF(register_names),
    .callee_saved = SLOT_BIT(SLOT_FP) | SLOT_RANGE(S(1), 11) | SLOT_RANGE(FS(0), 12),
    .floats = SLOT_RANGE(FS(0), 12),
    .machine_column = 4096 + 0xc22, /* The CSR vlenb, which sizes a frame that holds vectors. */
    .return_column = 1,
    .return_address_mask = UINT64_MAX,
    .signal_context = &signal_context,
    .suspended_context = &signal_context,
    .thread_registers = &thread_registers,
    .thread_floats = &thread_floats,
    .floats_note = NT_FPREGSET,
    .trampolines = trampolines,
    .trampolines_count = COUNT_OF(trampolines),
    .frame_records = &frame_record,
    .frame_records_count = 1,
    .decoder = &decoder_riscv64,
    .follows_call = follows_call,
    .lacks_frame = lacks_frame,
};
