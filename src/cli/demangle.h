/* Demangling for the command, by a C++ runtime that it loads when it first meets a mangled name. */
#ifndef UNSPOOL_CLI_DEMANGLE_H
#define UNSPOOL_CLI_DEMANGLE_H

#include <stddef.h>

/* An unspool_demangler, for one thread. It gives up on a name that takes too long, with a warning.
 */
size_t cli_demangle(void *unused, const char *mangled, char *buffer, size_t size);

#endif
