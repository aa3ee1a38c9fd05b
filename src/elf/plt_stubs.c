/* Decodes the PLT stubs of each CPU. */
#include "elf/plt_stubs.h"

#include "elf/elf.h"

enum {
    X86_SHORT_STUB_SIZE = 8
};

static bool take_code(struct reader *in, const char *code)
{
    size_t size = strlen(code);
    return reader_left(in) >= size && memcmp(in->at, code, size) == 0 && read_bytes(in, size);
}

/* [endbr] [mov $index, %r11d or %ecx] [bnd] jmp *slot [push $index; jmp plt | padding] */
static uint64_t read_x86_stub(struct reader *in, uint64_t address, uint64_t got, bool is_64_bit)
{
    const uint8_t *start = in->at;
    take_code(in, is_64_bit ? "\xf3\x0f\x1e\xfa" : "\xf3\x0f\x1e\xfb");
    if (take_code(in, is_64_bit ? "\x41\xbb" : "\xb9"))
        read_u32(in);
    take_code(in, "\xf2");
    bool is_from_got = !is_64_bit && take_code(in, "\xff\xa3");
    if (!is_from_got && !take_code(in, "\xff\x25"))
        return 0;
    uint64_t slot = (uint64_t)read_signed(in, sizeof(uint32_t));
    size_t size = (size_t)(in->at - start);
    slot += is_64_bit ? address + size : 0;
    bool is_long = size > X86_SHORT_STUB_SIZE || take_code(in, "\x68");
    reader_seek(in, (size_t)(start - in->start) + (is_long ? 2U : 1U) * X86_SHORT_STUB_SIZE);
    return is_64_bit ? slot : (uint32_t)(slot + (is_from_got ? got : 0));
}

static uint64_t read_x86_64_stub(struct reader *in, uint64_t address, uint64_t got)
{
    return read_x86_stub(in, address, got, true);
}

static uint64_t read_i386_stub(struct reader *in, uint64_t address, uint64_t got)
{
    return read_x86_stub(in, address, got, false);
}

static uint64_t sign_extend(uint64_t value, unsigned bits)
{
    uint64_t sign = UINT64_C(1) << (bits - 1);
    return (value ^ sign) - sign;
}

/* [bti c] adrp x16, slot; ldr x17, [x16, slot]; add x16, x16, slot; [autia1716] br x17 */
static uint64_t read_aarch64_stub(struct reader *in, uint64_t address, uint64_t got)
{
    (void)got;
    address += take_code(in, "\x5f\x24\x03\xd5") ? sizeof(uint32_t) : 0;
    uint32_t adrp = read_u32(in);
    uint32_t load = read_u32(in);
    if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
        return 0;
    read_u32(in);
    take_code(in, "\x9f\x21\x03\xd5");
    read_u32(in);
    uint64_t pages = sign_extend((adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3), 21);
    return align_down(address, 1 << 12) + (pages << 12) + (load >> 10 & 0xfff) * sizeof(uint64_t);
}

/* [bx pc; nop] add ip, pc, #a; add ip, ip, #b; [add ip, ip, #c] ldr pc, [ip, #d]! */
static uint64_t read_arm_stub(struct reader *in, uint64_t address, uint64_t got)
{
    (void)got;
    if (take_code(in, "\x78\x47") && read_u16(in))
        address += sizeof(uint32_t);
    uint32_t slot = (uint32_t)address + 2 * sizeof(uint32_t);
    uint32_t instruction = read_u32(in);
    if (instruction >> 12 != 0xe28fc)
        return 0;
    for (int adds = 0; adds == 0 || (adds < 3 && instruction >> 12 == 0xe28cc); adds++) {
        unsigned rotation = (instruction >> 8 & 0xf) * 2;
        slot += (instruction & 0xff) >> rotation | (instruction & 0xff) << (-rotation & 31);
        instruction = read_u32(in);
    }
    return instruction >> 12 == 0xe5bcf ? slot + (instruction & 0xfff) : 0;
}

/* auipc t3, slot; ld t3, slot(t3); jalr t1, t3; nop */
static uint64_t read_riscv_stub(struct reader *in, uint64_t address, uint64_t got)
{
    (void)got;
    uint32_t auipc = read_u32(in);
    uint32_t load = read_u32(in);
    read_u64(in);
    if ((auipc & 0xfff) != 0xe17 || (load & 0xfffff) != 0xe3e03)
        return 0;
    return address + sign_extend(auipc & 0xfffff000, 32) + sign_extend(load >> 20, 12);
}

/* larl %r1, slot; and the jump and the call of the resolver, in 32 bytes. */
static uint64_t read_s390_stub(struct reader *in, uint64_t address, uint64_t got)
{
    (void)got;
    struct reader stub = read_block(in, 32);
    stub.order = ORDER_BIG;
    if (!take_code(&stub, "\xc0\x10"))
        return 0;
    return address + 2 * (uint64_t)read_signed(&stub, sizeof(uint32_t));
}

/* PowerPC's stubs are among the code, and have symbols of their own. */
static const struct stub_format formats[] = {
    {EM_X86_64, 8, read_x86_64_stub},   {EM_386, 8, read_i386_stub},
    {EM_AARCH64, 4, read_aarch64_stub}, {EM_ARM, 4, read_arm_stub},
    {EM_RISCV, 16, read_riscv_stub},    {EM_S390, 32, read_s390_stub},
};

const struct stub_format *stub_format_for(unsigned machine)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i].machine == machine)
            return &formats[i];
    return NULL;
}
