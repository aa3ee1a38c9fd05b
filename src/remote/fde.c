/* Copies CFI entries from a target, reading no byte beyond them. */
#include "remote/fde.h"

/* The length takes 4 bytes, or 12 if those are all ones (DWARF 5, section 7.4). */
static int read_entry_size(unspool_space *space, uint64_t address, size_t *size)
{
    uint64_t length;
    int error = space_read_number(space, address, sizeof(uint32_t), &length);
    if (error)
        return error;
    *size = sizeof(uint32_t);
    if (length == UINT32_MAX) {
        error = space_read_number(space, address + *size, sizeof length, &length);
        *size += sizeof length;
    }
    if (error || length > FDE_COPY_LIMIT)
        return error ? error : UNSPOOL_ERROR_BAD_CFI;
    *size += (size_t)length;
    return 0;
}

static int copy_entry(struct vector *copy, unspool_space *space, const struct cfi_format *format,
                      uint64_t address, struct cfi_entry *entry)
{
    size_t size;
    int error = read_entry_size(space, address, &size);
    if (error)
        return error;
    if (!vector_reserve(copy, size, 1, &space->arena))
        return UNSPOOL_ERROR_NO_MEMORY;
    error = source_read(&space->memory, address, copy->items, size);
    if (error)
        return error;
    const struct cfi_section section = {.format = *format,
                                        .bytes = region_over(copy->items, size, space->arch->order),
                                        .address = address};
    return cfi_read_entry(&section, 0, entry);
}

int fde_copy_read(struct fde_copy *copy, unspool_space *space, uint64_t address,
                  struct cfi_fde *fde)
{
    fde->format = (struct cfi_format){.arch = space->arch, .memory = &space->memory};
    struct cfi_entry entry, cie;
    int error = copy_entry(&copy->fde, space, &fde->format, address, &entry);
    if (error || entry.kind != CFI_FDE)
        return error ? error : UNSPOOL_ERROR_BAD_CFI;
    uint64_t cie_address = (address + entry.cie_offset) & arch_address_mask(space->arch);
    error = copy_entry(&copy->cie, space, &fde->format, cie_address, &cie);
    if (error || cie.kind != CFI_CIE)
        return error ? error : UNSPOOL_ERROR_BAD_CFI;
    error = cfi_parse_cie(&fde->format, cie.body, &fde->cie);
    return error ? error : cfi_parse_fde(entry.body, fde);
}
