/* An open object file or debug file. Async-signal-safe.
 *
 * Nothing in it depends on where a module is loaded, so any number of spaces may share one. */
#ifndef UNSPOOL_DEBUGFILE_IMAGE_H
#define UNSPOOL_DEBUGFILE_IMAGE_H

#include "elf/elf.h"
#include "os/file.h"

/* The symbol tables of an ELF file. */
enum image_table {
    IMAGE_SYMTAB,
    IMAGE_DYNSYM,
    IMAGE_MINI_DEBUG_INFO,
    IMAGE_TABLES
};

/* It lives in its own arena. */
struct image {
    /* One of these describes the file. `elf` is all zero unless the others are NULL. */
    struct elf elf;
    struct pe *pe;
    struct msf *pdb;
    struct macho *macho;

    struct build_id build_id; /* A Mach-O file's UUID, or a PDB's GUID and age. */
    uint8_t word_size;
    const char *path; /* What was opened, which may be under /proc or a sysroot. "" for no file. */
    const uint64_t *placement; /* For an ELF object file: the address given to each section. */
    struct file file;
    struct arena arena;
    /* The arena of each table's index, or NULL. Published by compare-and-swap. */
    _Atomic(struct arena *) indexes[IMAGE_TABLES];
    _Alignas(8) _Atomic uint64_t checksum; /* 0 until it is asked for. */
    struct image *next;                    /* For its owner's use. */
};

static inline bool image_is_elf(const struct image *image)
{
    return !image->pe && !image->pdb && !image->macho;
}

/* Each of these returns 0 or a negative unspool_error, and sets `*image` only on success. */

/* Opens an ELF file. */
int image_open(const char *path, struct image **image);

/* Opens the ELF file at `base` in a source that outlives the image. */
int image_open_source(const struct source *source, uint64_t base, struct image **image);

/* Opens an ELF file in memory that outlives the image. */
int image_open_bytes(const void *bytes, size_t size, struct image **image);

/* Opens a file without reading it, for the caller to describe. */
int image_open_file(const char *path, struct image **image);

/* Describes an image as ELF. Returns as elf_open does. */
int image_read_elf(struct image *image, const struct source *source, uint64_t base);

/* Gives what file_checksum does, and reads the file for it only once. Returns as that does. */
int image_checksum(const struct image *image, uint64_t *checksum);

/* Ignores NULL. */
void image_close(struct image *image);

/* Tells whether an ELF file is a separate debug file, which has headers for code that it lacks. */
bool image_is_debug_file(const struct image *image);

#endif
