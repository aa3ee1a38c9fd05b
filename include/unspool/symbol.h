/* Names, source lines and inlined calls for addresses. */
#ifndef UNSPOOL_SYMBOL_H
#define UNSPOOL_SYMBOL_H

#include "base.h"
#include "demangle.h"
#include "space.h"

UNSPOOL_BEGIN_DECLS

/* Reads debug data as addresses need it, and keeps what it has read. It serves one thread at a
 * time. Its memory comes from mmap, so it works where malloc is broken. A call takes under 8 KiB
 * of stack, besides what its callbacks take, and is async-signal-safe if the callbacks in its
 * options are. */
typedef struct unspool_symbolizer unspool_symbolizer;

/* One call in the chain for an address. A string that is unknown is NULL, and a number is 0. */
typedef struct unspool_location {
    const char *function;     /* For people: demangled, else in its scopes, else `linkage_name`. */
    const char *linkage_name; /* For tools: mangled if the language mangles. */
    const char *file;
    uint32_t line; /* In an outer call, the line that makes the call inside it. */
    uint32_t column;
    uint32_t discriminator;
    bool inlined; /* True for all but the last of a chain. */
    uint64_t reserved[2];
} unspool_location;

/* Writes the readable form of a mangled name into `buffer`, as snprintf would. Returns the length
 * of the whole result, or 0 if there is none. */
typedef size_t unspool_demangler(void *data, const char *mangled, char *buffer, size_t size);

/* Supplies the debug file or dwz supplement with this build ID, after the library has looked for it
 * in vain. Writes its path into `path` and returns 0, or returns a negative unspool_error. */
typedef int unspool_debug_file_finder(void *data, const uint8_t *build_id, size_t build_id_size,
                                      char *path, size_t size);

/* Flags for a symbolizer. */
enum {
    /* Read symbol tables alone: no lines and no inlined calls. */
    UNSPOOL_SYMBOLIZER_NO_LINES = 1 << 0,
    /* Do not qualify names by their scopes: a `function` that is not demangled is the
     * `linkage_name`. */
    UNSPOOL_SYMBOLIZER_NO_SCOPES = 1 << 1,
    /* Join the parts of a source's path as binutils does, even where that gives "./lib/./lib/p.c".
     */
    UNSPOOL_SYMBOLIZER_VERBATIM_PATHS = 1 << 2,
    /* Give every function of a PDB its parameters, and not only those with a mangled name. */
    UNSPOOL_SYMBOLIZER_ALL_PARAMETERS = 1 << 3
};

/* Zero is the default for every member. What the pointers refer to must outlive the symbolizer. */
typedef struct unspool_symbolizer_options {
    size_t size;
    unsigned flags;
    /* Folders of debug files, separated by colons. The default is those in the environment's
     * UNSPOOL_DEBUG_PATH, and then "/usr/lib/debug". debuginfod's client cache is searched next. */
    const char *debug_path;
    unspool_demangler *demangle; /* Such as unspool_demangle. */
    unspool_debug_file_finder *find_debug_file;
    /* Told of a module's first trouble with DWARF, and of each symbol table or debug file that
     * cannot be used. The default is the space's. */
    unspool_warning_handler *warn;
    void *data; /* Passed to the three callbacks. */
    /* Each of these lists ends with NULL. Local folders are searched before `debug_path`, and in
     * them a module that has no build ID is also looked for by its name. */
    const char *const *local_folders;
    /* Stores of Breakpad symbols that are preferred to a module's own debug data. */
    const char *const *breakpad_folders;
} unspool_symbolizer_options;

/* Names the function that holds `address`, from the symbol tables of its module, the module's debug
 * file or its MiniDebugInfo, or from the registration of generated code. The name is not demangled.
 * `*offset`, unless `offset` is NULL, becomes the distance from the function's start. To name a
 * frame, pass its `lookup_address`.
 *
 * It needs no set-up, takes no lock and uses under 4 KiB of stack. The first call for a module
 * builds an index; later ones search it.
 *
 * Returns 0, UNSPOOL_ERROR_TRUNCATED if `name` holds only a prefix (it is terminated unless `size`
 * is 0, and `*offset` is set), UNSPOOL_ERROR_NOT_FOUND if no symbol covers the address, or another
 * negative unspool_error.
 *
 * Async-signal-safe on the local address space. */
UNSPOOL_API int unspool_function_name(unspool_space *space, uint64_t address, char *name,
                                      size_t size, uint64_t *offset);

/* Adds a folder to those in which a space's modules and their debug files are looked for: by walks,
 * by unspool_function_name and by symbolizers. A file is found by its build ID, at any depth and
 * under any name. `path` is copied, and may also be that of one file. A module that has been found
 * missing is not looked for again, so call this before the first walk.
 *
 * Returns 0 or a negative unspool_error.
 *
 * Async-signal-safe. */
UNSPOOL_API int unspool_space_add_debug_folder(unspool_space *space, const char *path);

/* Makes a symbolizer for `space`, which must outlive it. `space` may be NULL if every call will
 * name its own module. `options` may be NULL. No file is read yet. The folders in `debug_path` and
 * `local_folders` are added to the space, so that its walks find a debug file's unwind tables.
 *
 * Returns 0 and sets `*symbolizer`, or a negative unspool_error.
 *
 * Async-signal-safe. */
UNSPOOL_API int unspool_symbolizer_open(unspool_space *space,
                                        const unspool_symbolizer_options *options,
                                        unspool_symbolizer **symbolizer);

/* Frees a symbolizer and all that it has read. Ignores NULL.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_symbolizer_close(unspool_symbolizer *symbolizer);

/* Finds the chain of calls at an address of the symbolizer's space: the innermost inlined call
 * first, the physical function last. To name a frame, pass its `lookup_address`. `*chain` and its
 * strings are good until the next call on this symbolizer. Damaged debug data gives a warning and
 * the symbol table's answer.
 *
 * Returns the length of the chain, 0 if nothing is known of the address, or a negative
 * unspool_error.
 *
 * Async-signal-safe if the callbacks are. */
UNSPOOL_API int unspool_symbolize(unspool_symbolizer *symbolizer, uint64_t address,
                                  const unspool_location **chain);

/* Does what unspool_symbolize does for a module that need not be loaded anywhere: a bare file, or
 * one that a profile recorded. Only `path`, `bias` and the build ID of `module` are read, so for a
 * bare file zero all but `path`. With a build ID, a file at `path` that has another is not used,
 * and a debug file alone is enough. The file may be ELF, PE, PDB or Mach-O, Breakpad symbols, or a
 * perf map that is named "perf-PID.map".
 *
 * Returns as unspool_symbolize does. If the module cannot be read, each call returns the error of
 * unspool_symbolizer_load.
 *
 * Async-signal-safe if the callbacks are. */
UNSPOOL_API int unspool_symbolize_in_module(unspool_symbolizer *symbolizer,
                                            const unspool_module *module, uint64_t address,
                                            const unspool_location **chain);

/* Opens a module now, as the first call that names it would, to learn whether it can be read.
 *
 * Returns the size of its addresses in bytes, 4 or 8, or a negative unspool_error such as
 * UNSPOOL_ERROR_NOT_FOUND, UNSPOOL_ERROR_BAD_ELF or UNSPOOL_ERROR_MISMATCH.
 *
 * Async-signal-safe if the callbacks are. */
UNSPOOL_API int unspool_symbolizer_load(unspool_symbolizer *symbolizer,
                                        const unspool_module *module);

/* Describes the file that a symbolizer uses for a module, which may be a copy that it found
 * elsewhere. `start` and `end` are the addresses that the file asks to be loaded at, or 0 and
 * UINT64_MAX if it asks for none, and `bias` is 0. The path is good until the next call on this
 * symbolizer.
 *
 * Returns 0, UNSPOOL_ERROR_NOT_FOUND if only text such as Breakpad's stands for the module, or the
 * error of unspool_symbolizer_load.
 *
 * Async-signal-safe if the callbacks are. */
UNSPOOL_API int unspool_symbolizer_describe(unspool_symbolizer *symbolizer,
                                            const unspool_module *module, unspool_module *file);

/* A part of an ELF file that is loaded. */
typedef struct unspool_segment {
    uint64_t address; /* With the module's bias. */
    uint64_t size;
    uint64_t offset;    /* In the file. */
    uint64_t file_size; /* 0 for code in a debug file, whose `offset` then means nothing. */
    bool is_executable;
    uint64_t reserved[2];
} unspool_segment;

/* Describes the loaded segment with this index, counting from 0, of the file that a symbolizer uses
 * for a module. It turns an offset in a file, as the kernel gives one, into an address.
 *
 * Returns 0, UNSPOOL_ERROR_NOT_FOUND past the last or if the file is not ELF, or the error of
 * unspool_symbolizer_load.
 *
 * Async-signal-safe if the callbacks are. */
UNSPOOL_API int unspool_symbolizer_segment(unspool_symbolizer *symbolizer,
                                           const unspool_module *module, unsigned index,
                                           unspool_segment *segment);

/* Finds where the function with this name in the symbol tables starts, to read text such as
 * "main+0x1c". An exported function comes first, in its current version.
 * `*address` includes the module's bias.
 *
 * Returns 0, UNSPOOL_ERROR_NOT_FOUND, or another negative unspool_error.
 *
 * Async-signal-safe if the callbacks are. */
UNSPOOL_API int unspool_symbolizer_find_function(unspool_symbolizer *symbolizer,
                                                 const unspool_module *module, const char *name,
                                                 uint64_t *address);

/* Finds a section that a module loads, such as ".text". `*address` includes the module's bias. The
 * sections of an object file have no addresses of their own, so they are laid out from 0, code
 * first, with a gap after each.
 *
 * Returns 0, UNSPOOL_ERROR_NOT_FOUND, or another negative unspool_error.
 *
 * Async-signal-safe if the callbacks are. */
UNSPOOL_API int unspool_symbolizer_find_section(unspool_symbolizer *symbolizer,
                                                const unspool_module *module, const char *name,
                                                uint64_t *address, uint64_t *size);

UNSPOOL_END_DECLS

#endif
