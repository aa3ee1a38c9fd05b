/* What the library knows of an architecture: data, and a few hooks. Every host builds every
 * description. doc/porting.md has the checklist for a new one. */
#ifndef UNSPOOL_ARCH_ARCH_H
#define UNSPOOL_ARCH_ARCH_H

#include "order.h"
#include "unspool/arch.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* DWARF numbers are sparse and differ between targets, so each register that we track has a dense
 * slot. The order is what lets one cached rule format serve every target. */
enum {
    SLOT_PC,
    SLOT_SP,
    SLOT_FP,
    SLOT_LINK,             /* Unused where calls push the return address. */
    SLOT_FIRST_SAVED,      /* The first 12 of the other callee-saved integer registers. */
    SLOT_FIRST_FLOAT = 16, /* The floating-point registers, and then any integers that are left. */
    SLOT_LIMIT = 44, /* Scratch registers take any slot from SLOT_FIRST_SAVED on that is left. */
    SLOT_NONE = SLOT_LIMIT /* Asks a host for the description's `machine_column`. */
};

#define SLOT_BIT(slot) (UINT64_C(1) << (slot))
#define SLOT_RANGE(first, count) ((SLOT_BIT(count) - 1) << (first))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Marks an entry of a sparse table as present, so that those left out read as 0, for absent. */
#define PRESENT(value) ((value) + 1)

/* Where registers sit in a structure that the kernel or the C library fills. */
struct register_layout {
    uint16_t size;                /* Bytes from the start to the end of the last register. */
    uint16_t offsets[SLOT_LIMIT]; /* PRESENT(offset), by slot. */
    /* Unless NULL, the floats are further on by what this returns for the 8 bytes at `header`. */
    unsigned (*floats_shift)(uint64_t header);
    uint16_t header;
};

enum {
    TRAMPOLINE_CODE_LIMIT = 12
};

/* A signal trampoline, stopped at one of its instructions. A profiler can interrupt any of them, so
 * each has an entry. */
struct trampoline {
    uint8_t code[TRAMPOLINE_CODE_LIMIT];
    uint8_t length;
    uint8_t position;       /* The offset of the pc in `code`. */
    int16_t context_offset; /* From the stack pointer to where a ucontext_t starts, or would. */
    bool is_exit;           /* It ends the thread instead, so its frame is the outermost. */
    int16_t signal_offset;  /* For late faults with no siginfo_t: from there to the number. */
};

/* The walk's view of a stack, and its way to read a number there, which returns 0 if it can. */
struct memory;
typedef int memory_loader(struct memory *memory, uint64_t address, size_t size, uint64_t *value);

/* Faults at which the CPU leaves the pc after the instruction, and so perhaps past the function. */
struct late_faults {
    uint32_t signals;    /* A bit for each, by number. */
    int16_t info_offset; /* From a signal's ucontext_t to its siginfo_t. */
    uint8_t trap[4];     /* What compilers emit for a trap from which no path goes on. */
    /* Tells whether the signal whose ucontext_t is at `context` came from the instruction before
     * `pc`. `signal_offset` is that of the frame's trampoline, or 0. */
    bool (*is_past_fault)(memory_loader *load, struct memory *memory, uint64_t context,
                          int signal_offset, uint64_t pc);
};

/* Code with no true CFI, at which a C library's swapcontext leaves the saved pc. It only returns,
 * to the address in another register. */
struct switch_stub {
    uint8_t code[8];
    uint8_t offset; /* Of `code`, from the pc. */
    uint8_t return_slot;
};

/* A frame record, as offsets in words from the register that points to it. If that register is the
 * stack pointer, the record is a back chain: the word there is the caller's stack pointer, and the
 * return address counts from that. */
struct frame_record {
    uint8_t slot; /* That register. */
    int8_t previous;
    int8_t return_address;
    int8_t cfa;
    bool cfa_is_exact; /* False if the record may sit anywhere in its frame. */
    bool is_mandatory; /* The ABI makes every function that calls another keep one. */
};

enum {
    UNTRACKED_TOC = 15, /* The index of the TOC pointer's home, after those of the columns. */
    UNTRACKED_HOMES
};

/* Registers that a resumed frame needs, but for which there is no slot. */
struct untracked_registers {
    uint8_t columns[UNTRACKED_TOC]; /* The DWARF numbers of those that CFI describes. */
    /* No CFI describes the TOC pointer. This instruction loads it from the frame after a call. */
    uint32_t toc_reload;
    uint8_t toc_stack_offset;
    uint16_t toc_context_offset; /* In a ucontext_t. */
};

enum {
    CALL_CODE_SIZE = 8,
    EDGE_CODE_SIZE = 4,
    REGISTER_NAME_SIZE = 16
};

struct decoder;

struct arch {
    char name[12];
    uint16_t machine; /* ELF's e_machine. */
    uint8_t word_size;
    enum byte_order order;

    const uint8_t *slots; /* PRESENT(slot), by DWARF number. */
    uint16_t slots_count;
    const char (*register_names)[REGISTER_NAME_SIZE]; /* By DWARF number, as readelf has them. */
    uint16_t register_names_count;
    uint64_t callee_saved; /* The slots that a call keeps, with SLOT_FP but not SLOT_SP. */
    uint64_t floats;       /* The slots that hold 8 bytes whatever the word size. */
    uint64_t constants;    /* The slots that are the same in every frame, unless CFI saves them. */
    /* Where the floats have two DWARF numbers each, the usual one of SLOT_FIRST_FLOAT. Or 0. */
    uint16_t first_float_column;
    /* The DWARF number of a constant that has no slot, and that only the CPU can give. Or 0. */
    uint16_t machine_column;
    const struct untracked_registers *untracked; /* May be NULL. */

    /* The state at a function's first instruction: the caller's stack pointer is ours plus
     * `call_pushes`. The return address is what was pushed or, if nothing was, in SLOT_LINK. */
    uint8_t call_pushes;
    uint16_t return_column;
    uint16_t red_zone; /* Bytes below the stack pointer that a signal leaves alone. */
    /* Bytes above a caller's stack pointer in which its callee may save the return address. */
    uint8_t linkage_size;
    uint8_t cfa_bias; /* From the caller's stack pointer up to the CFA. */

    /* The bits of a return address that are address, not signature, unless the target says. */
    uint64_t return_address_mask;
    /* The low bits of a pc that choose an instruction set. They stay in the pc, but are not part of
     * the lookup address or of a function symbol's value. */
    uint8_t mode_bits;
    /* An interrupted pc lacks those bits. They apply if the register in this slot has this flag. */
    uint8_t mode_slot;
    uint8_t mode_flag;

    const struct register_layout *signal_context;    /* A ucontext_t from the kernel. */
    const struct register_layout *suspended_context; /* One from getcontext or swapcontext. */
    const struct switch_stub *switch_stub;           /* May be NULL. */
    const struct register_layout *thread_registers;  /* NT_PRSTATUS in ptrace; pr_reg in a core. */
    const struct register_layout *thread_floats;     /* The register set `floats_note`, or NULL. */
    uint32_t floats_note;
    /* A register set whose second word marks the signature bits of a return address, or 0. */
    uint32_t signature_note;
    /* A register set that gives the vector length in bytes, as 16 bits at offset 8, or 0. An eighth
     * of that is the one slot in `constants`. */
    uint32_t vector_note;

    const struct trampoline *trampolines;
    uint8_t trampolines_count;
    const struct late_faults *late_faults;    /* May be NULL. */
    const struct frame_record *frame_records; /* The likeliest first. */
    uint8_t frame_records_count;

    /* The type of the program header that locates .ARM.exidx, or 0. */
    uint32_t exidx_segment;

    /* For inferring rows from instructions. May be NULL. */
    const struct decoder *decoder;

    /* Returns how many LEB128 operands follow an opcode from DW_CFA's vendor range that is defined
     * here and leaves the rules as they are, or -1 for any other. May be NULL. */
    int (*vendor_operands)(uint8_t opcode);
    /* Tells whether `code`, the bytes before the return address `pc`, ends in a call. */
    bool (*follows_call)(const uint8_t code[CALL_CODE_SIZE], uint64_t pc);
    /* Tells whether a function that keeps a frame record has none, not yet or no longer, when it is
     * about to run `code`. May be NULL. */
    bool (*lacks_frame)(const uint8_t code[EDGE_CODE_SIZE]);
};

/* The registers that a host's entry stubs save, as they will be when the stub returns. */
struct capture {
    uintptr_t words[SLOT_FIRST_FLOAT]; /* By slot: the pc, the sp and the callee-saved ones. */
    uint64_t floats[12];               /* By slot, from SLOT_FIRST_FLOAT. */
    uintptr_t shadow_stack;            /* The hardware shadow stack's pointer at entry, or 0. */
    uint64_t more[];                   /* The slots after those, if any is callee-saved. */
};

extern const struct arch arch_x86_64;
extern const struct arch arch_i386;
extern const struct arch arch_aarch64;
extern const struct arch arch_arm;
extern const struct arch arch_riscv64;
extern const struct arch arch_ppc64le;
extern const struct arch arch_s390x;

/* Returns the description for an ELF machine number, or NULL. */
const struct arch *arch_for_machine(unsigned machine);

/* Tells whether an ABI's function symbols point at descriptors and not at code, so that not even
 * the names in its files can be trusted. Of those that share a machine number with a port, only
 * big-endian PowerPC64 does. */
static inline bool arch_has_function_descriptors(unsigned machine, enum byte_order order)
{
    return machine == UNSPOOL_ARCH_PPC64LE && order == ORDER_BIG;
}

/* Returns the slot of a DWARF register, or -1 if it is not tracked. */
static inline int arch_slot(const struct arch *arch, uint64_t number)
{
    return number < arch->slots_count ? arch->slots[number] - 1 : -1;
}

/* Returns the first DWARF number of a slot, or `slots_count` if it has none. */
static inline unsigned arch_column(const struct arch *arch, unsigned slot)
{
    unsigned column = 0;
    while (column < arch->slots_count && arch->slots[column] != PRESENT(slot))
        column++;
    return column;
}

/* Returns the usual DWARF number of a register that may have another. */
static inline unsigned arch_usual_column(const struct arch *arch, unsigned number)
{
    int slot = arch->first_float_column ? arch_slot(arch, number) : -1;
    if (slot < 0 || !(arch->floats & SLOT_BIT(slot)))
        return number;
    return arch->first_float_column + (unsigned)(slot - SLOT_FIRST_FLOAT);
}

/* Returns the bits that an address has on the target. */
static inline uint64_t arch_address_mask(const struct arch *arch)
{
    return arch->word_size == sizeof(uint64_t) ? UINT64_MAX : UINT32_MAX;
}

/* Returns where a slot that `layout` has is in one of this process's contexts. */
static inline size_t arch_context_offset(const struct arch *arch,
                                         const struct register_layout *layout, const void *context,
                                         unsigned slot)
{
    size_t offset = layout->offsets[slot] - 1U;
    if (!layout->floats_shift || !(arch->floats & SLOT_BIT(slot)))
        return offset;
    uint64_t header;
    memcpy(&header, (const char *)context + layout->header, sizeof header);
    return offset + layout->floats_shift(header);
}

static inline bool arch_reports_late(const struct arch *arch, uint64_t signal)
{
    return arch->late_faults && signal < 32 && (arch->late_faults->signals >> signal & 1);
}

/* Returns how many bytes a saved register takes. */
static inline size_t arch_slot_size(const struct arch *arch, unsigned slot)
{
    return arch->floats & SLOT_BIT(slot) ? sizeof(uint64_t) : arch->word_size;
}

#endif
