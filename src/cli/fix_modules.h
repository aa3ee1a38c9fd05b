/* Finds the symbols for the paths in a log, and warns once of each that has none. */
#ifndef UNSPOOL_CLI_FIX_MODULES_H
#define UNSPOOL_CLI_FIX_MODULES_H

#include "unspool/symbol.h"

struct folder_list {
    const char **paths;
    size_t count;
};

/* Set the first three members and zero the last. */
struct fix_modules {
    unspool_symbolizer *symbolizer;
    struct folder_list local;
    struct folder_list breakpad;
    void *tree;
};

struct fix_module;

/* Returns the one entry for a path. Nothing is read yet. */
struct fix_module *fix_module_get(struct fix_modules *modules, const char *path);

/* Says which build the frames from here on come from, by its ID in hex. */
void fix_module_identify(struct fix_module *module, const char *hex, size_t length);

/* Turns an offset from `function` into an address in the file. Returns false if it cannot. */
bool fix_module_locate(struct fix_modules *modules, struct fix_module *module, const char *function,
                       uint64_t *offset);

/* Returns the length of the chain of calls at an address in the file, or 0. */
int fix_module_symbolize(struct fix_modules *modules, struct fix_module *module, uint64_t address,
                         const unspool_location **chain);

/* Tells whether a return address is that of a signal trampoline. */
bool fix_module_is_trampoline(struct fix_modules *modules, struct fix_module *module,
                              uint64_t address);

void fix_modules_close(struct fix_modules *modules);

#endif
