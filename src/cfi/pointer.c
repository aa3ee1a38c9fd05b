/* Decodes encoded pointers. */
#include "cfi/pointer.h"

#include "cfi/dwarf.h"

size_t cfi_encoded_size(const struct cfi_encoding *encoding)
{
    switch (encoding->code & DW_EH_PE_FORMAT_MASK & ~DW_EH_PE_signed) {
    case DW_EH_PE_absptr:
        return encoding->address_size;
    case DW_EH_PE_udata2:
        return sizeof(uint16_t);
    case DW_EH_PE_udata4:
        return sizeof(uint32_t);
    case DW_EH_PE_udata8:
        return sizeof(uint64_t);
    default:
        return 0;
    }
}

uint64_t cfi_read_number(struct reader *in, const struct cfi_encoding *encoding)
{
    bool is_signed = encoding->code & DW_EH_PE_signed;
    size_t size = cfi_encoded_size(encoding);
    if (size != 0)
        return is_signed ? (uint64_t)read_signed(in, size) : read_unsigned(in, size);
    if ((encoding->code & DW_EH_PE_FORMAT_MASK & ~DW_EH_PE_signed) == DW_EH_PE_uleb128)
        return read_leb(in, is_signed);
    reader_fail(in);
    return 0;
}

/* Returns what to add to the number that comes next, once past any padding. */
static uint64_t read_base(const struct cfi_format *format, struct cfi_bytes *bytes,
                          const struct cfi_encoding *encoding)
{
    uint64_t here = bytes->address + reader_offset(&bytes->in);
    switch (encoding->code & DW_EH_PE_BASE_MASK) {
    case DW_EH_PE_pcrel:
        return here;
    case DW_EH_PE_absptr:
        return format->bias;
    case DW_EH_PE_textrel:
        return format->text_base;
    case DW_EH_PE_datarel:
        return format->data_base;
    case DW_EH_PE_funcrel:
        return encoding->function_start;
    case DW_EH_PE_aligned:
        read_bytes(&bytes->in, align_up(here, encoding->address_size) - here);
        return format->bias;
    default:
        reader_fail(&bytes->in);
        return 0;
    }
}

struct cfi_pointer cfi_read_pointer(const struct cfi_format *format, struct cfi_bytes *bytes,
                                    const struct cfi_encoding *encoding)
{
    if (encoding->code == DW_EH_PE_omit)
        return (struct cfi_pointer){0};
    uint64_t base = read_base(format, bytes, encoding);
    uint64_t number = cfi_read_number(&bytes->in, encoding);
    if (number == 0)
        return (struct cfi_pointer){0};
    return (struct cfi_pointer){(base + number) & arch_address_mask(format->arch),
                                encoding->code & DW_EH_PE_indirect};
}

uint64_t cfi_read_address(const struct cfi_format *format, struct cfi_bytes *bytes,
                          const struct cfi_encoding *encoding)
{
    uint64_t base = read_base(format, bytes, encoding);
    uint64_t address = base + cfi_read_number(&bytes->in, encoding);
    address &= arch_address_mask(format->arch);
    if (!(encoding->code & DW_EH_PE_indirect))
        return address;
    uint64_t target = 0;
    if (!format->memory || source_read_number(format->memory, address, format->arch->word_size,
                                              format->arch->order, &target) < 0)
        reader_fail(&bytes->in);
    return target;
}
