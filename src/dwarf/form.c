/* Reads the forms whose size only their bytes tell. */
#include "dwarf/form.h"

struct attribute form_read_varying(struct reader *in, uint64_t form, struct encoding encoding)
{
    while (form == DW_FORM_indirect)
        form = read_uleb(in);

    struct attribute attribute = {(uint32_t)form, 0};
    switch (form) {
    case DW_FORM_string:
        attribute.value = reader_offset(in);
        read_string(in);
        break;
    case DW_FORM_sdata:
        attribute.value = (uint64_t)read_sleb(in);
        break;
    case DW_FORM_udata:
    case DW_FORM_ref_udata:
    case DW_FORM_strx:
    case DW_FORM_addrx:
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index:
        attribute.value = read_uleb(in);
        break;
    case DW_FORM_block:
    case DW_FORM_exprloc:
        read_bytes(in, read_uleb(in));
        break;
    case DW_FORM_block1:
        read_bytes(in, read_u8(in));
        break;
    case DW_FORM_block2:
        read_bytes(in, read_u16(in));
        break;
    case DW_FORM_block4:
        read_bytes(in, read_u32(in));
        break;
    case DW_FORM_data16:
        read_bytes(in, 16);
        break;
    default:
        /* A form of fixed size gets here only through DW_FORM_indirect. An unknown form has a size
         * so large that the reader overruns. */
        attribute.value = read_unsigned(in, (size_t)form_size(form, encoding));
    }
    return attribute;
}
