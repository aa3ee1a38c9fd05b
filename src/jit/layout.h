/* The registry of generated code as it lies in memory, for readers in other processes.
 *
 * A reader finds it by an ELF note, which survives static linking and strip. The note's descriptor
 * is an int32_t: the distance from itself to the jit_registry. Each copy of the library in a
 * process has its own. The layout is the same for 32-bit and 64-bit targets: every pointer is a
 * uint64_t.
 *
 * The records form a skip list, by rising `start`, and do not overlap. Level 0 links them all. Each
 * change is one store of a link, so the list is whole wherever a process stops. */
#ifndef UNSPOOL_JIT_LAYOUT_H
#define UNSPOOL_JIT_LAYOUT_H

#include "space/code.h"

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#define JIT_NOTE_OWNER "unspool"
#define JIT_NOTE_TYPE 0x54494a                  /* "JIT" */
#define JIT_REGISTRY_MAGIC UINT32_C(0x54494a55) /* "UJIT" */

enum {
    JIT_REGISTRY_VERSION = 1,
    JIT_LEVELS = 16
};

/* The address of a jit_record, or 0. */
typedef _Atomic uint64_t jit_link;

struct jit_registry {
    uint32_t magic;
    uint32_t version;
    _Alignas(8) _Atomic uint64_t changes; /* Grows with each addition and removal. */
    jit_link first[JIT_LEVELS];
};

/* Locates one FDE. */
struct jit_index_entry {
    uint32_t code_offset; /* Of its first address, from the record's `start`. */
    uint32_t fde_offset;  /* From the record's `eh_frame`. */
};

struct jit_record {
    _Alignas(8) uint64_t start;
    uint64_t end;
    uint64_t name;  /* A terminated string, or 0. */
    uint64_t file;  /* A terminated string, or 0. */
    uint64_t lines; /* `line_count` of unspool_jit_line, by rising offset. */
    union {
        struct {
            uint64_t eh_frame; /* Also the base of its pc-relative pointers. */
            uint64_t index;    /* `fde_count` of jit_index_entry, by rising code offset. */
        };
        struct {
            uint64_t hook;
            uint64_t hook_data;
        };
    };
    uint32_t line_count;
    uint32_t eh_frame_size;
    uint32_t fde_count;
    uint8_t kind;       /* An enum code_kind. */
    uint8_t height;     /* The number of links, from 1 to JIT_LEVELS. */
    uint8_t in_section; /* 1 if it is one FDE of a section that was registered whole. */
    uint8_t reserved;
    jit_link next[];
};

_Static_assert(sizeof(struct jit_registry) == 16 + 8 * JIT_LEVELS, "one layout on every host");
_Static_assert(offsetof(struct jit_record, next) == 72, "one layout on every host");

#endif
