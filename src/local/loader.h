/* Asks the dynamic loader what is loaded, without its lock. */
#ifndef UNSPOOL_LOCAL_LOADER_H
#define UNSPOOL_LOCAL_LOADER_H

#include <stdbool.h>
#include <stdint.h>

struct loaded_object {
    uintptr_t header;   /* The ELF header. */
    uintptr_t end;      /* As the loader reckons it, or 0. */
    uintptr_t link_map; /* 0 for the program and the vDSO. It is freed when the object goes. */
    bool is_lasting;    /* It cannot be unloaded. */
    bool is_program;
    bool is_vdso;
};

struct dl_find_object;

/* _dl_find_object, or NULL where the C library has none. Tests clear it to take the other path. */
extern int (*loader_find_object)(void *address, struct dl_find_object *result);

/* Describes the `attempt`th object, from 0, that may hold `address`; its program headers decide.
 * Returns 1, 0 to skip that attempt, or -1 if there are no more. */
int loader_suggest(uintptr_t address, unsigned attempt, struct loaded_object *object);

/* Finds the bounds of the object at `address`. Returns 1, 0 if there is none, or -1 if this C
 * library cannot say so quickly. */
int loader_find(uintptr_t address, struct loaded_object *object);

/* Tells whether no dlopen or dlclose is changing the mappings now. */
bool loader_is_quiet(void);

/* Returns the address of the name that an object was loaded by, or 0. Read it with peek_read. */
uintptr_t loader_name_of(uintptr_t link_map);

#endif
