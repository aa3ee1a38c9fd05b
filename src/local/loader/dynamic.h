/* Reads what a walk needs of a loaded library's dynamic section. Async-signal-safe. */
#ifndef UNSPOOL_LOCAL_LOADER_DYNAMIC_H
#define UNSPOOL_LOCAL_LOADER_DYNAMIC_H

#include "elf/layout.h"

/* Each is an address in this process, or 0. */
struct dynamic_entries {
    uintptr_t names;        /* Of DT_STRTAB's value. */
    uintptr_t array;        /* Of an array of constructors or destructors that is not empty. */
    uintptr_t initializer;  /* Of the function that DT_INIT names. */
    uintptr_t constructors; /* Of DT_INIT_ARRAY's first entry. */
    bool names_have_bias;
};

/* Fills a zeroed `entries`, and stops soon after a DT_STRTAB that has the bias. Returns false if
 * the section cannot be read as far as that entry or its end. */
bool dynamic_read(const struct module_layout *layout, const struct source *memory,
                  struct dynamic_entries *entries);

/* Reads a library's data, which may have been cut short. Returns false if it cannot be read. */
bool dynamic_read_data(const struct source *memory, uintptr_t address, void *buffer, size_t size);

#endif
