/* Reads the value of an attribute in any form (DWARF 5, section 7.5.6). */
#ifndef UNSPOOL_DWARF_FORM_H
#define UNSPOOL_DWARF_FORM_H

#include "base/reader.h"
#include "dwarf/constants.h"

/* What the sizes of forms depend on. */
struct encoding {
    uint8_t version;
    uint8_t address_size;
    uint8_t offset_size;
};

/* A value as stored: an index or an offset is not yet followed. */
struct attribute {
    uint32_t form;
    uint64_t value; /* For DW_FORM_string, the reader's offset. A block has none. */
};

enum {
    FORM_SIZE_VARIES = -1
};

/* Returns how many bytes a form takes, or FORM_SIZE_VARIES, as also for an unknown one. */
static inline int form_size(uint64_t form, struct encoding encoding)
{
    /* Each is stored plus one, to leave 0 for the forms that are not here. */
    static const uint8_t constant_sizes[] = {
        [DW_FORM_flag_present] = 1 + 0, [DW_FORM_implicit_const] = 1 + 0,
        [DW_FORM_data1] = 1 + 1,        [DW_FORM_flag] = 1 + 1,
        [DW_FORM_ref1] = 1 + 1,         [DW_FORM_strx1] = 1 + 1,
        [DW_FORM_addrx1] = 1 + 1,       [DW_FORM_data2] = 1 + 2,
        [DW_FORM_ref2] = 1 + 2,         [DW_FORM_strx2] = 1 + 2,
        [DW_FORM_addrx2] = 1 + 2,       [DW_FORM_strx3] = 1 + 3,
        [DW_FORM_addrx3] = 1 + 3,       [DW_FORM_data4] = 1 + 4,
        [DW_FORM_ref4] = 1 + 4,         [DW_FORM_ref_sup4] = 1 + 4,
        [DW_FORM_strx4] = 1 + 4,        [DW_FORM_addrx4] = 1 + 4,
        [DW_FORM_data8] = 1 + 8,        [DW_FORM_ref8] = 1 + 8,
        [DW_FORM_ref_sig8] = 1 + 8,     [DW_FORM_ref_sup8] = 1 + 8,
        [DW_FORM_data16] = 1 + 16,
    };
    if (form < sizeof constant_sizes && constant_sizes[form])
        return constant_sizes[form] - 1;

    switch (form) {
    case DW_FORM_addr:
        return encoding.address_size;
    case DW_FORM_ref_addr:
        return encoding.version == 2 ? encoding.address_size : encoding.offset_size;
    case DW_FORM_strp:
    case DW_FORM_line_strp:
    case DW_FORM_strp_sup:
    case DW_FORM_sec_offset:
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_GNU_strp_alt:
        return encoding.offset_size;
    default:
        return FORM_SIZE_VARIES;
    }
}

/* Reads a form of varying size. An unknown form is an overrun, as nothing after it can be found. */
struct attribute form_read_varying(struct reader *in, uint64_t form, struct encoding encoding);

/* The value of DW_FORM_implicit_const is in the abbreviation, for the caller to supply. */
static inline struct attribute form_read(struct reader *in, uint64_t form, struct encoding encoding)
{
    int size = form_size(form, encoding);
    if (size == FORM_SIZE_VARIES)
        return form_read_varying(in, form, encoding);
    if (form == DW_FORM_data16) {
        read_bytes(in, (size_t)size);
        return (struct attribute){DW_FORM_data16, 0};
    }
    return (struct attribute){(uint32_t)form, read_unsigned(in, (size_t)size)};
}

#endif
