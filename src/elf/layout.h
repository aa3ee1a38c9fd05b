/* Where the parts of a loaded ELF file are. */
#ifndef UNSPOOL_ELF_LAYOUT_H
#define UNSPOOL_ELF_LAYOUT_H

#include "elf/elf.h"

/* A range of the target's addresses. Its size is 0 if the module has no such part. */
struct extent {
    uint64_t address;
    uint64_t size;
};

/* What the program headers say, with the bias added. */
struct module_layout {
    uint64_t start;
    uint64_t end;
    uint64_t bias;
    uint64_t header;   /* The ELF header, or 0 if the target's memory does not hold it. */
    uint64_t segments; /* The program headers, or 0 if they are as far from it as in the file. */
    uint64_t entry;
    struct extent first_segment; /* As far as the file backs it. */
    struct extent code;          /* From the first executable segment to the end of the last. */
    struct extent frame_header;  /* .eh_frame_hdr */
    struct extent frame_segment; /* The loaded segment that holds it. */
    struct extent exidx;
    struct extent dynamic;
    bool is_dynamic_writable;
    uint64_t build_id_address;
    struct build_id build_id;
};

/* Opens the image that a layout was filled from, as elf_open_image does. */
int module_open_image(const struct module_layout *layout, struct elf *elf,
                      const struct source *memory, struct arena *arena);

/* Copies the bytes that a file loads at `address`, in its own terms. Returns 0 or
 * UNSPOOL_ERROR_UNREADABLE. */
int elf_read_loaded(const struct elf *elf, uint64_t address, void *buffer, size_t size);

#endif
