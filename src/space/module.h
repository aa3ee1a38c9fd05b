/* A module of an address space: where it is loaded, its file, and what has been learned of it. */
#ifndef UNSPOOL_SPACE_MODULE_H
#define UNSPOOL_SPACE_MODULE_H

#include "cfi/summary.h"
#include "debugfile/module_files.h"
#include "elf/layout.h"

/* Something that a higher layer keeps with a module. Embed it. */
struct module_attachment {
    /* Runs when the module is freed, perhaps in a signal handler, before its file closes. */
    void (*release)(struct module_attachment *attachment);
};

enum module_slot {
    MODULE_SYMBOLS,
    MODULE_BACKEND,
    MODULE_FILE_SET,
    MODULE_SLOTS
};

enum module_lifetime {
    MODULE_LASTING,   /* It stays until its backend retires it, so it needs no check. */
    MODULE_CHECKED,   /* It may go unannounced; its backend can tell whether it has. */
    MODULE_UNCERTAIN, /* As CHECKED, but only the check for USE_NAMES tells it from a successor. */
};

/* Words of a module in this process that show whether it is still the build that was loaded. */
enum module_witness {
    WITNESS_RELOCATION, /* The loader wrote an address of the module there. */
    WITNESS_BUILD_ID,   /* It ends where the build ID does. */
    MODULE_WITNESSES
};

enum {
    WITNESSED_ID_SIZE = 4, /* How many bytes of the build ID are compared. */
    MODULE_IDENTITY_WORDS = 5
};

/* Modules live in slots that are reused but never unmapped. A holder of a reference may read every
 * field; anyone may read the atomic ones. */
struct module {
    atomic_uint state;
    uint16_t id; /* The slot's number, from 1. */
    _Alignas(8) _Atomic uint64_t start;
    _Atomic uint64_t end;
    _Atomic uint64_t identity[MODULE_IDENTITY_WORDS]; /* The backend's, for its checks. */

    struct unspool_space *space;
    struct module_layout layout;
    enum module_lifetime lifetime;
    bool is_in_place;          /* It is in this process, so its bytes can be read where they are. */
    bool can_be_truncated;     /* Its file may be cut short, after which such a read would fault. */
    bool is_whole_image;       /* The whole file is at `layout.header`, as the vDSO's is. */
    atomic_bool has_lost_code; /* Its file was rewritten, so its code and tables are another's. */
    uintptr_t witnesses[MODULE_WITNESSES]; /* The address of each, or 0. */
    uintptr_t initializer;                 /* A local library's `_init`, or 0. */
    uintptr_t first_constructor;           /* Likewise. */
    _Atomic(const char *) path;
    struct module *shared; /* The same file at its own addresses, which other spaces use too. */

    /* Filled on first use. Each is published by compare-and-swap, with release and acquire. */
    struct arena arena;
    _Atomic(struct image *) file; /* Checked to be the one that was loaded. */
    atomic_int file_error;
    struct eh_frame_summary eh_frame;
    _Atomic(struct module_tables *) tables; /* A list, with a node for each source of rules. */
    _Atomic(struct module_attachment *) attachments[MODULE_SLOTS];
};

/* Fills a layout from the image whose ELF header is at `header` in `memory`, with the program
 * headers at `segments` unless that is 0. Returns 0 or a negative unspool_error. */
int module_layout_from_image(struct module_layout *layout, const struct unspool_space *space,
                             const struct source *memory, uint64_t header, uint64_t segments);

/* Fills a layout from the program headers alone, of a module whose ELF header is not loaded. */
int module_layout_from_segments(struct module_layout *layout, const struct unspool_space *space,
                                const struct source *memory, struct extent segments, uint64_t bias);

/* Tells whether a module of this process has lost its tables, as it does when a new version is
 * copied over its file. Ask before reading it in place. It takes a system call. */
bool module_has_lost_tables(struct module *module);

/* Given the words at a module's `witnesses`, tells whether it is still the build that was loaded.
 */
bool module_witnesses_hold(struct module *module, const uintptr_t words[MODULE_WITNESSES]);

/* Tells whether another file has been copied over that of a module in a live process. Its memory
 * and its file then both show the new build, though frames in it are the old one's. It takes
 * several system calls. */
bool module_is_overwritten(const struct module *module);

/* Tells whether `address` is the module's. The kernel leaves the gaps between the segments of a
 * program and its loader unmapped, so another library or generated code may be there. */
bool module_holds(const struct module *module, uint64_t address);

/* Fills a layout from a file that is loaded with `bias`. Its `header` is left 0. */
int module_layout_from_file(struct module_layout *layout, const struct unspool_space *space,
                            const struct elf *elf, uint64_t bias);

/* Computes the bias of a file from one mapping of its code: file offset `offset` is at `address`.
 * Returns false if no segment is there. */
bool module_bias_from_mapping(const struct elf *elf, uint64_t address, uint64_t offset,
                              uint64_t *bias);

/* Returns the path by which the target knows the module, or "". */
const char *module_path(struct module *module);

/* Opens the module's file on first use: the first of the backend's candidates that has its build
 * ID or, without one, its program headers. If the layout has neither, any ELF file passes, so a
 * backend's `discover` may call this and then take the layout from the file. Last it looks for the
 * build ID in the debug folders. It warns of a mismatch. Returns 0 or a negative unspool_error.
 * Lock-free and async-signal-safe if the backend is. */
int module_open_file(struct module *module, const struct image **file);

/* Opens the module's file, and describes the module for a search with the default options. */
void module_describe_files(struct module *module, struct module_files *files);

/* Makes `size` bytes that outlive the module its file. Returns 0 or a negative unspool_error. */
int module_use_image(struct module *module, const void *bytes, size_t size);

/* Returns the attachment in a slot, or NULL. */
struct module_attachment *module_attachment(const struct module *module, enum module_slot slot);

/* Attaches, unless someone else has. Returns the one that won, and leaves a loser to its caller. */
struct module_attachment *module_attach(struct module *module, enum module_slot slot,
                                        struct module_attachment *attachment);

/* Frees what has been learned of a module that nobody holds. */
void module_clear(struct module *module);

/* Gives up a reference. The last one to a retired module frees it. */
void module_release(struct module *module);

/* Takes a module out of its space and flushes the cache. The caller still holds its reference. */
void module_retire(struct module *module);

#endif
