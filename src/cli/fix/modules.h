/* Finds the symbols for the paths in a log, and warns once of each that has none. */
#ifndef UNSPOOL_CLI_FIX_MODULES_H
#define UNSPOOL_CLI_FIX_MODULES_H

#include "cli/cli.h"
#include "cli/fix/frame.h"
#include "unspool/symbol.h"

/* Set the first three members and zero the rest. */
struct fix_modules {
    cli_folders local;
    cli_folders breakpad;
    bool counts_from_base; /* An offset that could be either is from the load base, as Mozilla's
                              are. */
    unspool_symbolizer *symbolizer;
    bool has_warned;
    void *tree;
};

struct fix_module;

/* Takes flags for the symbolizer. Returns 0 or a negative unspool_error. */
int fix_modules_open(struct fix_modules *modules, unsigned flags);

/* Returns the one entry for a path. Nothing is read yet. */
struct fix_module *fix_module_get(struct fix_modules *modules, const char *path);

/* Says which build the frames from here on come from, by its ID in hex. */
void fix_module_identify(struct fix_module *module, const char *hex, size_t length);

/* Does the same for a file with no build ID, by what file_checksum gave, or 0 if the file had gone.
 */
void fix_module_expect_checksum(struct fix_module *module, const char *hex, size_t length);

/* Says where a module is whose frames have only its name. */
void fix_module_set_path(struct fix_module *module, const char *path);

/* Returns the address that a module's file asks to be loaded at, or 0. */
uint64_t fix_module_start(struct fix_modules *modules, struct fix_module *module);

/* Finds the address in the file of a fault that the kernel logged. Returns false if it cannot. */
bool fix_module_find_fault(struct fix_modules *modules, struct fix_module *module,
                           const struct faulting_mapping *mapping, uint64_t *address);

/* Turns an offset from `function` into an address in the file. Returns false if it cannot. */
bool fix_module_locate(struct fix_modules *modules, struct fix_module *module, const char *function,
                       uint64_t *offset);

/* Returns the length of the chain of calls at an address in the file or an offset from its load
 * base, or 0. */
int fix_module_symbolize(struct fix_modules *modules, struct fix_module *module, uint64_t address,
                         const unspool_location **chain);

/* Tells whether a return address is that of a signal trampoline. */
bool fix_module_is_trampoline(struct fix_modules *modules, struct fix_module *module,
                              uint64_t address);

void fix_modules_close(struct fix_modules *modules);

#endif
