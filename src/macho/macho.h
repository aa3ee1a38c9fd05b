/* Apple's programs, libraries, object files and .dSYM files, read from a source. */
#ifndef UNSPOOL_MACHO_MACHO_H
#define UNSPOOL_MACHO_MACHO_H

#include "base/container/vector.h"
#include "base/object_section.h"
#include "base/source.h"

enum {
    MACHO_UUID_SIZE = 16,
    MACHO_SLICES_MAX = 32, /* A Java class has a fat file's magic, and then a larger number. */
};

/* The part of a fat file that is for one CPU. */
struct macho_slice {
    uint32_t cpu;
    uint32_t cpu_subtype;
    uint64_t offset;
    uint64_t size;
};

/* A range of the source. */
struct macho_table {
    uint64_t offset;
    uint64_t size;
};

/* It lasts as long as its source and arena do. */
struct macho {
    const struct source *source;
    uint32_t cpu;
    uint32_t cpu_subtype;
    uint8_t word_size;
    bool has_uuid;
    uint8_t uuid[MACHO_UUID_SIZE];
    uint64_t start; /* Of __TEXT, which holds the header. */
    uint64_t end;
    struct vector sections; /* Of struct object_section. */
    struct macho_table symbols;
    struct macho_table strings;
    struct macho_table function_starts;
    struct macho_symbols *index; /* NULL until macho_index_symbols. */
    int index_error;
};

/* Describes a slice of a fat file. Any other file is one slice, for CPU 0. Returns false if there
 * is no such slice. */
bool macho_slice_at(const struct source *source, uint32_t index, struct macho_slice *slice);

/* Tells whether a slice is for the CPU that Apple's tools call `name`, such as "arm64". */
bool macho_slice_is_named(const struct macho_slice *slice, const char *name);

/* Returns the ELF machine that a slice's CPU is, or 0. */
unsigned macho_slice_machine(const struct macho_slice *slice);

/* Opens the file whose header is at `base`. Returns 0, UNSPOOL_ERROR_NOT_FOUND if it is of another
 * format, or another negative unspool_error. */
int macho_open(struct macho *macho, const struct source *source, uint64_t base,
               struct arena *arena);

#endif
