/* A section of an object file, in the terms that every format shares. */
#ifndef UNSPOOL_BASE_OBJECT_SECTION_H
#define UNSPOOL_BASE_OBJECT_SECTION_H

#include <stdbool.h>
#include <stdint.h>

struct object_section {
    const char *name;
    uint64_t address;
    uint64_t size;
    uint64_t offset; /* In the source. */
    uint64_t stored_size;
    bool is_code;
    bool is_unloaded; /* It has no address. */
};

#endif
