/* Asks the dynamic loader what is loaded, without its lock. */
#ifndef UNSPOOL_LOCAL_LOADER_LOADER_H
#define UNSPOOL_LOCAL_LOADER_LOADER_H

#include <stdbool.h>
#include <stdint.h>

struct loaded_object {
    uintptr_t header;   /* The ELF header. */
    uintptr_t link_map; /* 0 for the program and the vDSO. It is freed when the object goes. */
    bool is_lasting;    /* It cannot be unloaded. */
    bool is_relocated;  /* The loader is known to have finished with it. */
    bool is_program;
    bool is_vdso;
};

struct dl_find_object;
struct link_map;

/* _dl_find_object, or NULL where the C library has none. A test may replace it. */
extern int (*loader_find_object)(void *address, struct dl_find_object *result);

/* Describes the `attempt`th object, from 0, that may hold `address`; its program headers decide.
 * `is_running` says that a thread has a frame there. Returns 1, 0 to skip that attempt, or -1 if
 * there are no more. */
int loader_suggest(uintptr_t address, bool is_running, unsigned attempt,
                   struct loaded_object *object);

/* Tells whether the loader has an object with this record, at `address`. */
bool loader_still_lists(uintptr_t link_map, uintptr_t address);

/* Returns where the loader itself is, or 0 in a static program. */
uintptr_t loader_base(void);

/* Goes through objects that are sure to be from start-up, from the program to the loader itself.
 * Start with NULL. Returns NULL at the end. */
const struct link_map *loader_next_from_start_up(const struct link_map *map);

/* Tells whether no dlopen or dlclose is changing the mappings now. */
bool loader_is_quiet(void);

/* Tells whether nothing can be unloaded until this thread next calls the loader. That is so if the
 * process has only this thread, and no signal has interrupted it in the loader. */
bool loader_is_ours(void);

/* Returns the address of the name that an object was loaded by, or 0. Read it with safe_read. */
uintptr_t loader_name_of(uintptr_t link_map);

/* Tells whether a record of the loader's list may be read in place. With musl it takes a system
 * call. */
bool loader_record_is_there(const struct link_map *map);

#endif
