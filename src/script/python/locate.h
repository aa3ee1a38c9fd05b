/* Finds the interpreter in a module. */
#ifndef UNSPOOL_SCRIPT_PYTHON_LOCATE_H
#define UNSPOOL_SCRIPT_PYTHON_LOCATE_H

#include "space/space.h"

/* Returns the address of _PyRuntime, or 0 if the module is not CPython. */
uint64_t python_find_runtime(struct module *module);

/* Returns the address of a variable, by either table of symbols, or 0. */
uint64_t python_find_variable(struct module *module, const char *name);

/* Tells whether all of a module's code is the interpreter's, by its name. Any other is a program
 * that has it linked in. */
bool python_is_whole_module(struct module *module);

#endif
