/* Windows programs and libraries (Microsoft's "PE Format"), read from a source. */
#ifndef UNSPOOL_PE_PE_H
#define UNSPOOL_PE_PE_H

#include "base/container/vector.h"
#include "base/object_section.h"
#include "base/source.h"
#include "base/text.h"

enum {
    PDB_ID_SIZE = 20, /* A GUID and an age, as both files store them. */
    PE_SECTION_HEADER_SIZE = 40,
    PE_MACHINE_I386 = 0x14c,
    PE_MACHINE_ARM = 0x1c4,
    PE_MACHINE_AMD64 = 0x8664,
};

/* It lasts as long as its source and arena do. Addresses include the image base. */
struct pe {
    uint16_t machine;
    uint8_t word_size;
    uint64_t image_base;
    uint32_t image_size;
    struct vector sections;  /* Of struct object_section. */
    struct region functions; /* The exception table, .pdata. */
    const char *pdb_path;    /* As the linker recorded it, or NULL. */
    uint8_t pdb_id[PDB_ID_SIZE];
};

/* Returns 0, UNSPOOL_ERROR_NOT_FOUND if the file is of another format, or another negative
 * unspool_error. */
int pe_open(struct pe *pe, const struct source *source, struct arena *arena);

/* Reads a section header, but for its name. A PDB has copies of them. */
struct object_section pe_read_section(struct reader *in, uint64_t image_base);

/* Returns the last address at or below `address` where the exception table starts a function, or
 * 0. The table leaves out leaf functions, and 32-bit x86 has none. */
uint64_t pe_function_start(const struct pe *pe, uint64_t address);

/* Spells a GUID and an age as the folders of a symbol store do. */
void text_add_pdb_id(struct text *text, const uint8_t id[PDB_ID_SIZE]);

#endif
