/* The DW_EH_PE_* pointer encodings (LSB, "DWARF Exception Header Encoding"). */
#ifndef UNSPOOL_CFI_POINTER_H
#define UNSPOOL_CFI_POINTER_H

#include "cfi/entry.h"

/* How one pointer is stored. */
struct cfi_encoding {
    uint8_t code;
    uint8_t address_size;
    uint64_t function_start; /* For DW_EH_PE_funcrel. */
};

/* An encoding that is not defined makes these fail the reader. */

/* Reads a number in the encoding's format, and adds no base. */
uint64_t cfi_read_number(struct reader *in, const struct cfi_encoding *encoding);

/* Reads a pointer for which a stored 0 means none, whatever its base. */
struct cfi_pointer cfi_read_pointer(const struct cfi_format *format, struct cfi_bytes *bytes,
                                    const struct cfi_encoding *encoding);

/* Reads an address, and follows it if it is indirect. */
uint64_t cfi_read_address(const struct cfi_format *format, struct cfi_bytes *bytes,
                          const struct cfi_encoding *encoding);

/* Returns the size of an encoded pointer, or 0 if that varies. */
size_t cfi_encoded_size(const struct cfi_encoding *encoding);

#endif
