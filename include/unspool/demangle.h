/* Readable names for the symbols of C++ and Rust. */
#ifndef UNSPOOL_DEMANGLE_H
#define UNSPOOL_DEMANGLE_H

#include "base.h"

UNSPOOL_BEGIN_DECLS

/* Writes the readable form of a symbol into `buffer`, as snprintf would. It reads the Itanium C++
 * mangling, which it spells as `c++filt -i` does, and both of Rust's, whose hashes it leaves out. A
 * suffix such as "@plt" is kept. It ignores `data`, which makes it an unspool_demangler.
 *
 * Any string is safe to pass. It allocates nothing, takes under 12 KiB of stack, and gives up on a
 * name whose result would be longer than 1 MiB.
 *
 * Returns the length of the whole result, or 0 if the name is not mangled, is damaged or is past a
 * limit.
 *
 * Async-signal-safe. */
UNSPOOL_API size_t unspool_demangle(void *data, const char *mangled, char *buffer, size_t size);

/* Does what unspool_demangle does, for a caller with room to spare. It takes under 64 KiB of stack,
 * and maps memory for a long name, so it reads names that are far longer and more deeply nested.
 *
 * Returns as unspool_demangle does.
 *
 * Async-signal-safe. */
UNSPOOL_API size_t unspool_demangle_large(void *data, const char *mangled, char *buffer,
                                          size_t size);

/* Does what unspool_demangle does for the name of a C++ type, as std::type_info::name gives it.
 *
 * Returns as unspool_demangle does.
 *
 * Async-signal-safe. */
UNSPOOL_API size_t unspool_demangle_type(const char *mangled, char *buffer, size_t size);

/* The size to which stacks and reports for people shorten a name, with its terminator. */
#define UNSPOOL_SHORT_NAME_SIZE 201

/* Copies a readable name into `buffer`, and shortens it if it does not fit. Template arguments
 * become "<...>", the most deeply nested first. If that is not enough, parameters become "(...)",
 * and then the middle of the name becomes "...". The text is terminated, unless `size` is 0.
 *
 * Returns the length of what it wrote.
 *
 * Async-signal-safe. */
UNSPOOL_API size_t unspool_shorten_name(const char *name, char *buffer, size_t size);

UNSPOOL_END_DECLS

#endif
