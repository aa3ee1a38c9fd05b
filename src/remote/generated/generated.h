/* Finds the code that another process generated, by the three ways it may have announced it: our
 * own registry, GDB's JIT interface and a perf map file, in that order of preference. */
#ifndef UNSPOOL_REMOTE_GENERATED_GENERATED_H
#define UNSPOOL_REMOTE_GENERATED_GENERATED_H

#include "jit/perf_map.h"
#include "remote/fde.h"
#include "remote/remote.h"
#include "space/code.h"
#include "unspool/jit.h"

/* One copy of the library's registry, or one GDB descriptor, in the target. */
struct code_list {
    uint64_t address;
    uint64_t version; /* Changes when the list does. */
};

struct code_lists {
    struct vector all; /* Of struct code_list, in the space's arena. */
    uint64_t searched; /* A hash of the modules that were searched for them. */
};

struct generated {
    struct code_provider provider;
    struct remote *remote;
    bool is_walking; /* The look-up under way is for a cursor. */
    bool areas_changed;
    uint64_t modules_hash;
    struct arena scratch;  /* Lasts for one search of the modules. */
    uint64_t scanned_size; /* By that search. */

    struct code_lists registries;
    struct code_lists descriptors;
    struct ranges objects; /* The code of GDB's entries. The value is the object's extent. */
    bool has_objects;
    struct perf_map perf_map;

    /* What the last answer points into. */
    struct fde_copy fde;
    struct source object;
    uint64_t object_address;
    struct arena object_arena;
    char name[UNSPOOL_JIT_NAME_MAX + 1];
    char file[UNSPOOL_JIT_NAME_MAX + 1];
};

/* Makes a zeroed struct the code provider of its space. */
void generated_init(struct generated *generated, struct remote *remote);

/* Forgets whatever the target may have changed by running. */
void generated_refresh(struct generated *generated);
void generated_free(struct generated *generated);

/* Notes a list that a search has found. If memory is short, its code goes unnamed. */
void generated_add_list(struct generated *generated, struct code_lists *lists,
                        struct code_list list);

static inline struct code_list *code_lists_at(const struct code_lists *lists, size_t index)
{
    return (struct code_list *)lists->all.items + index;
}

/* Each `search` adds the lists of the module whose header may be at `header`, and each `find`
 * returns 0, UNSPOOL_ERROR_NOT_FOUND or another negative unspool_error. */

void registry_search(struct generated *generated, uint64_t header);
uint64_t registry_version(unspool_space *space, uint64_t registry);
int registry_find(struct generated *generated, uint64_t registry, uint64_t address,
                  struct generated_code *code);

void gdb_jit_search(struct generated *generated, uint64_t header);
uint64_t gdb_jit_version(unspool_space *space, uint64_t descriptor);
int gdb_jit_find(struct generated *generated, uint64_t address, struct generated_code *code);

#endif
