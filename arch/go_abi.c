/* Go's conventions on each CPU. */
#include "go_abi.h"

#include "decoder.h"
#include "instruction.h"

#include <elf.h>

static uint64_t distance(uint32_t value, unsigned bits)
{
    return (uint64_t)sign_extend(value, bits);
}

static uint64_t x86_target(const uint8_t code[CALL_CODE_SIZE], uint64_t pc)
{
    return code[3] == 0xe8 ? pc + distance(instruction_32(code + 4), 32) : 0;
}

static uint64_t aarch64_target(const uint8_t code[CALL_CODE_SIZE], uint64_t pc)
{
    uint32_t bl = instruction_32(code + 4);
    return bl >> 26 == 0x25 ? pc - 4 + distance(bl << 2, 28) : 0;
}

/* Go emits no Thumb code. The offset is from two instructions past the call. */
static uint64_t arm_target(const uint8_t code[CALL_CODE_SIZE], uint64_t pc)
{
    return (code[7] & 0x0f) == 0x0b ? pc + 4 + distance(instruction_32(code + 4) << 2, 26) : 0;
}

static uint64_t riscv_target(const uint8_t code[CALL_CODE_SIZE], uint64_t pc)
{
    uint32_t first = instruction_32(code);
    uint32_t last = instruction_32(code + 4);
    if ((first & 0x7f) == 0x17 && (last & 0x7fff) == 0xe7) /* auipc; jalr ra */
        return pc - 8 + distance(first & 0xfffff000, 32) + distance(last >> 20, 12);
    uint32_t offset =
        (last >> 11 & 0x100000) | (last & 0xff000) | (last >> 9 & 0x800) | (last >> 20 & 0x7fe);
    return (last & 0xfff) == 0xef ? pc - 4 + distance(offset, 21) : 0; /* jal ra */
}

static uint64_t ppc64le_target(const uint8_t code[CALL_CODE_SIZE], uint64_t pc)
{
    uint32_t bl = instruction_32(code + 4);
    return (bl & 0xfc000003) == 0x48000001 ? pc - 4 + distance(bl - 1, 26) : 0;
}

static uint64_t s390x_target(const uint8_t code[CALL_CODE_SIZE], uint64_t pc)
{
    uint32_t halfwords = __builtin_bswap32(instruction_32(code + 4));
    return code[2] == 0xc0 && code[3] == 0xe5 ? pc - 6 + 2 * distance(halfwords, 32) : 0;
}

static const struct go_abi abis[] = {
    {.machine = EM_X86_64,
     .frame_pointer = GO_FRAME_POINTER_ON_TOP,
     .goroutine_column = 14,
     .cgo = {{48, 40}, {8, 0}},
     .call_target = x86_target},
    {.machine = EM_386,
     .cgo = {{8, 4}, {8, 4}},
     .crosscall2 = {.frame_pointer = -8},
     .call_target = x86_target},
    {.machine = EM_AARCH64,
     .frame_pointer = GO_FRAME_POINTER_BELOW_SP,
     .goroutine_column = 28,
     .arguments = 8,
     .injected_size = 16,
     .cgo = {{0, 8}, {0, 8}},
     .crosscall2 = {.return_address = -8, .frame_pointer = -16},
     .call_target = aarch64_target},
    {.machine = EM_ARM,
     .goroutine_column = 10,
     .arguments = 4,
     .injected_size = 4,
     .cgo = {{20, 16}, {20, 16}},
     .crosscall2 = {.size = 124, .return_address = -124, .frame_pointer = -96},
     .sigtramp = {.size = 52, .return_address = -4},
     .call_target = arm_target},
    {.machine = EM_RISCV,
     .goroutine_column = 27,
     .arguments = 8,
     .injected_size = 8,
     .cgo = {{0, 8}, {0, 8}},
     .crosscall2 = {.return_address = -104, .frame_pointer = -200},
     .call_target = riscv_target},
    {.machine = EM_PPC64,
     .goroutine_column = 30,
     .arguments = 32,
     .injected_size = 32,
     .cgo = {{40, 32}, {40, 32}},
     .crosscall2 = {.return_address = 16},
     .sigtramp = {.return_address = 16},
     .call_target = ppc64le_target},
    {.machine = EM_S390,
     .goroutine_column = 13,
     .arguments = 8,
     .injected_size = 8,
     .cgo = {{168, 160}, {168, 160}},
     .crosscall2 = {.size = 96, .return_address = 112, .frame_pointer = 88},
     .call_target = s390x_target},
};

const struct go_abi *arch_go_abi(unsigned machine)
{
    for (size_t i = 0; i < COUNT_OF(abis); i++)
        if (abis[i].machine == machine)
            return &abis[i];
    return NULL;
}
