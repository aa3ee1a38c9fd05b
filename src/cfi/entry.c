/* Parses CIEs and FDEs (DWARF 5, section 6.4.1; LSB, "The .eh_frame section"). */
#include "cfi/entry.h"

#include "cfi/dwarf.h"
#include "cfi/pointer.h"
#include "unspool/base.h"

enum {
    LONGEST_INITIAL_LENGTH = 12
};

static struct cfi_bytes read_part(struct cfi_bytes *bytes, uint64_t size)
{
    uint64_t address = bytes->address + reader_offset(&bytes->in);
    return (struct cfi_bytes){read_block(&bytes->in, size), address};
}

static struct cfi_bytes read_rest(struct cfi_bytes *bytes)
{
    return read_part(bytes, reader_left(&bytes->in));
}

/* After a 64-bit length, the LSB and LLVM put a 4-byte ID, and binutils an 8-byte one. The upper
 * half would be 0, which a version or a code address is not. */
static uint64_t read_eh_frame_id(struct reader *in, uint8_t offset_size)
{
    uint32_t id = read_u32(in);
    struct reader ahead = *in;
    if (offset_size == sizeof(uint64_t) && read_u32(&ahead) == 0)
        *in = ahead;
    return id;
}

int cfi_read_entry(const struct cfi_section *section, uint64_t offset, struct cfi_entry *entry)
{
    struct reader head = region_reader(&section->bytes, offset, LONGEST_INITIAL_LENGTH);
    uint8_t offset_size;
    uint64_t length = read_initial_length(&head, &offset_size);
    offset += reader_offset(&head);
    if (head.overrun || !range_fits(offset, length, section->bytes.size))
        return UNSPOOL_ERROR_BAD_CFI;
    entry->next_offset = offset + length;
    if (length == 0) {
        entry->kind = CFI_TERMINATOR;
        return 0;
    }

    struct cfi_bytes bytes = {region_reader(&section->bytes, offset, length),
                              section->address + offset};
    if (section->format.is_debug_frame) {
        entry->cie_offset = read_unsigned(&bytes.in, offset_size);
        uint64_t cie_id = offset_size == sizeof(uint64_t) ? UINT64_MAX : UINT32_MAX;
        entry->kind = entry->cie_offset == cie_id ? CFI_CIE : CFI_FDE;
    } else {
        /* The distance is signed: generated tables may put the CIE last. */
        int32_t distance = (int32_t)read_eh_frame_id(&bytes.in, offset_size);
        entry->cie_offset = offset - (uint64_t)(int64_t)distance;
        entry->kind = distance == 0 ? CFI_CIE : CFI_FDE;
    }
    entry->body = read_rest(&bytes);
    return bytes.in.overrun ? UNSPOOL_ERROR_BAD_CFI : 0;
}

/* Returns false for a letter that is not known. */
static bool read_augmentation_letter(const struct cfi_format *format, char letter,
                                     struct cfi_bytes *data, struct cfi_cie *cie)
{
    switch (letter) {
    case 'R':
        cie->address_encoding = read_u8(&data->in);
        return true;
    case 'L':
        cie->lsda_encoding = read_u8(&data->in);
        return true;
    case 'P': {
        struct cfi_encoding encoding = {read_u8(&data->in), cie->address_size, 0};
        cie->personality = cfi_read_pointer(format, data, &encoding);
        return true;
    }
    case 'S':
        cie->is_signal_frame = true;
        return true;
    case 'B': /* Return addresses are signed with the B key. Stripping is the same for both. */
    case 'G': /* The frame has tagged memory. */
        return true;
    default:
        return false;
    }
}

static bool read_augmentation(const struct cfi_format *format, const char *letters,
                              struct cfi_bytes *body, struct cfi_cie *cie)
{
    cie->has_augmentation_data = letters[0] == 'z';
    uint64_t size = cie->has_augmentation_data ? read_uleb(&body->in) : 0;
    struct cfi_bytes data = read_part(body, size);
    for (letters += cie->has_augmentation_data; *letters; letters++) {
        /* Only the length that comes with 'z' makes it safe to pass over the unknown. */
        if (!read_augmentation_letter(format, *letters, &data, cie))
            return cie->has_augmentation_data && !data.in.overrun;
    }
    return !data.in.overrun;
}

int cfi_parse_cie(const struct cfi_format *format, struct cfi_bytes body, struct cfi_cie *cie)
{
    struct reader *in = &body.in;
    *cie = (struct cfi_cie){.address_size = format->arch->word_size,
                            .address_encoding = DW_EH_PE_absptr,
                            .lsda_encoding = DW_EH_PE_omit};
    uint8_t version = read_u8(in);
    if ((version != 1 && version != 3 && version != 4) || reader_left(in) > CFI_CIE_SIZE_LIMIT)
        return UNSPOOL_ERROR_BAD_CFI;
    /* It is too short to be worth a call to memchr, and the page fault that a first one costs. */
    const char *augmentation = (const char *)in->at;
    while (read_u8(in) != 0)
        continue;
    if (in->overrun)
        return UNSPOOL_ERROR_BAD_CFI;
    /* GCC 2 put a pointer to its exception table here. */
    if (augmentation[0] == 'e' && augmentation[1] == 'h') {
        read_bytes(in, cie->address_size);
        augmentation += 2;
    }
    if (version == 4) {
        cie->address_size = read_u8(in);
        cie->segment_size = read_u8(in);
    }
    cie->code_alignment = read_uleb(in);
    cie->data_alignment = read_sleb(in);
    /* Version 1 is the only one that stores this as a byte. */
    uint64_t return_column = version == 1 ? read_u8(in) : read_uleb(in);
    cie->return_column = (uint16_t)return_column;
    if (return_column >= UINT16_MAX ||
        (cie->address_size != sizeof(uint32_t) && cie->address_size != sizeof(uint64_t)) ||
        !read_augmentation(format, augmentation, &body, cie))
        return UNSPOOL_ERROR_BAD_CFI;
    cie->program = read_rest(&body);
    return in->overrun ? UNSPOOL_ERROR_BAD_CFI : 0;
}

int cfi_parse_fde(struct cfi_bytes body, struct cfi_fde *fde)
{
    const struct cfi_cie *cie = &fde->cie;
    struct cfi_encoding encoding = {cie->address_encoding, cie->address_size, 0};
    read_bytes(&body.in, cie->segment_size);
    fde->start = cfi_read_address(&fde->format, &body, &encoding);
    fde->start &= ~(uint64_t)fde->format.arch->mode_bits;
    uint64_t length = cfi_read_number(&body.in, &encoding) & arch_address_mask(fde->format.arch);
    /* Linkers mark discarded code with a start of all ones. */
    fde->end = fde->start + min_u64(length, UINT64_MAX - fde->start);
    fde->lsda = (struct cfi_pointer){0};
    if (cie->has_augmentation_data) {
        struct cfi_bytes data = read_part(&body, read_uleb(&body.in));
        encoding = (struct cfi_encoding){cie->lsda_encoding, cie->address_size, fde->start};
        if (reader_left(&data.in) > 0)
            fde->lsda = cfi_read_pointer(&fde->format, &data, &encoding);
        if (data.in.overrun)
            return UNSPOOL_ERROR_BAD_CFI;
    }
    fde->program = read_rest(&body);
    return body.in.overrun ? UNSPOOL_ERROR_BAD_CFI : 0;
}

static int read_cie(const struct cfi_section *section, uint64_t offset, struct cfi_fde *fde)
{
    struct cfi_entry entry;
    if (cfi_read_entry(section, offset, &entry) < 0 || entry.kind != CFI_CIE)
        return UNSPOOL_ERROR_BAD_CFI;
    fde->format = section->format;
    return cfi_parse_cie(&section->format, entry.body, &fde->cie);
}

static int finish_fde(const struct cfi_section *section, uint64_t offset,
                      const struct cfi_entry *entry, struct cfi_fde *fde)
{
    fde->address = section->format.is_debug_frame ? 0 : section->address + offset;
    return cfi_parse_fde(entry->body, fde);
}

int cfi_read_fde(const struct cfi_section *section, uint64_t offset, struct cfi_fde *fde)
{
    struct cfi_entry entry;
    if (cfi_read_entry(section, offset, &entry) < 0 || entry.kind != CFI_FDE ||
        read_cie(section, entry.cie_offset, fde) < 0)
        return UNSPOOL_ERROR_BAD_CFI;
    return finish_fde(section, offset, &entry, fde);
}

static int scan_fde(struct cfi_scan *scan, const struct cfi_entry *entry, struct cfi_fde *fde)
{
    if (scan->cie_number == 0 || scan->cie_number != entry->cie_offset + 1) {
        scan->cie_number = 0;
        if (read_cie(scan->section, entry->cie_offset, fde) < 0)
            return UNSPOOL_ERROR_BAD_CFI;
        scan->cie_number = entry->cie_offset + 1;
    }
    return finish_fde(scan->section, scan->offset, entry, fde) < 0 ? UNSPOOL_ERROR_BAD_CFI : 1;
}

int cfi_scan_next(struct cfi_scan *scan, struct cfi_fde *fde)
{
    const struct cfi_section *section = scan->section;
    scan->next_offset = max_u64(scan->next_offset, section->first_offset);
    while (range_fits(scan->next_offset, sizeof(uint32_t), section->bytes.size)) {
        struct cfi_entry entry;
        scan->offset = scan->next_offset;
        /* Without its length there is no finding the entry after a damaged one. */
        scan->next_offset = section->bytes.size;
        if (cfi_read_entry(section, scan->offset, &entry) < 0)
            return UNSPOOL_ERROR_BAD_CFI;
        if (entry.kind == CFI_TERMINATOR && section->is_open_ended)
            break;
        scan->next_offset = entry.next_offset;
        if (entry.kind == CFI_FDE)
            return scan_fde(scan, &entry, fde);
    }
    return 0;
}
