/* The entries of .eh_frame and .debug_frame: CIEs and FDEs. Parsing allocates nothing. */
#ifndef UNSPOOL_CFI_ENTRY_H
#define UNSPOOL_CFI_ENTRY_H

#include "arch.h"
#include "base/source.h"

enum {
    CFI_CIE_SIZE_LIMIT = 4096
};

/* What it takes to decode a section's pointers into addresses of the target. */
struct cfi_format {
    const struct arch *arch;
    bool is_debug_frame;
    uint64_t bias;      /* Added to absolute pointers. 0 for bytes that the loader has relocated. */
    uint64_t text_base; /* For DW_EH_PE_textrel. */
    uint64_t data_base; /* For DW_EH_PE_datarel. */
    const struct source *memory; /* By address, for an indirect code address. May be NULL. */
};

struct cfi_section {
    struct cfi_format format;
    struct region bytes;
    uint64_t address; /* Of the first byte, in the target. */
    /* If only the segment around the section is known, `bytes` is all of that. The entries then run
     * from `first_offset` to a terminator. */
    bool is_open_ended;
    size_t first_offset;
};

/* Bytes, and where the first of them is in the target. */
struct cfi_bytes {
    struct reader in;
    uint64_t address;
};

/* A pointer that may hold the address of the real one. Its value is 0 if there is none. */
struct cfi_pointer {
    uint64_t value;
    bool is_indirect;
};

/* An entry, parsed only as far as is the same for both kinds. */
struct cfi_entry {
    enum {
        CFI_TERMINATOR,
        CFI_CIE,
        CFI_FDE
    } kind;
    struct cfi_bytes body; /* What follows the CIE ID or pointer. */
    uint64_t next_offset;
    uint64_t cie_offset; /* For an FDE. It wraps below 0 if the CIE is before the section. */
};

struct cfi_cie {
    uint64_t code_alignment;
    int64_t data_alignment;
    uint16_t return_column;
    uint8_t address_size;
    uint8_t segment_size;
    uint8_t address_encoding;
    uint8_t lsda_encoding;
    bool has_augmentation_data;
    bool is_signal_frame;
    struct cfi_pointer personality;
    struct cfi_bytes program;
};

/* An FDE with everything needed to run it. It points into its section's bytes, and nowhere else. */
struct cfi_fde {
    struct cfi_format format;
    struct cfi_cie cie;
    uint64_t address; /* Of the FDE itself, or 0 if it is not in the target's memory. */
    uint64_t start;
    uint64_t end;
    struct cfi_pointer lsda;
    struct cfi_bytes program;
};

/* Each of these returns 0 or UNSPOOL_ERROR_BAD_CFI. */

int cfi_read_entry(const struct cfi_section *section, uint64_t offset, struct cfi_entry *entry);
int cfi_parse_cie(const struct cfi_format *format, struct cfi_bytes body, struct cfi_cie *cie);

/* The caller has set the FDE's `format` and `cie`. */
int cfi_parse_fde(struct cfi_bytes body, struct cfi_fde *fde);

/* Parses the FDE at `offset`, and its CIE. */
int cfi_read_fde(const struct cfi_section *section, uint64_t offset, struct cfi_fde *fde);

/* Goes through a section's FDEs in order. Start with only `section` set. */
struct cfi_scan {
    const struct cfi_section *section;
    uint64_t next_offset;
    uint64_t offset;     /* Of the FDE last returned, or of the damaged entry. */
    uint64_t cie_number; /* The offset of the CIE last parsed, plus 1. */
};

/* Returns 1 for an FDE, 0 at the end, or UNSPOOL_ERROR_BAD_CFI, after which the scan can go on.
 * Pass the same `fde` each time: its CIE is kept for the next one. */
int cfi_scan_next(struct cfi_scan *scan, struct cfi_fde *fde);

#endif
