/* A module of an address space: where it is loaded, its file, and what has been learned of it. */
#ifndef UNSPOOL_SPACE_MODULE_H
#define UNSPOOL_SPACE_MODULE_H

#include "base/file.h"
#include "elf/elf.h"

/* A range of the target's addresses. Its size is 0 if the module has no such part. */
struct extent {
    uint64_t address;
    uint64_t size;
};

/* What the program headers say, with the bias added. */
struct module_layout {
    uint64_t start;
    uint64_t end;
    uint64_t bias;
    uint64_t header;       /* The ELF header, or 0 if the target's memory does not hold it. */
    uint64_t headers_size; /* From there to the end of the program headers. */
    uint64_t segments; /* The program headers, or 0 if they are as far from it as in the file. */
    uint64_t entry;
    struct extent code;          /* From the first executable segment to the end of the last. */
    struct extent frame_header;  /* .eh_frame_hdr */
    struct extent frame_segment; /* The loaded segment that holds it. */
    struct extent exidx;
    struct extent dynamic;
    uint64_t build_id_address;
    struct build_id build_id;
};

/* A module's file, checked to be the one that was loaded. The vDSO's is its image in memory. */
struct module_file {
    struct elf elf;
    const char *path; /* What was opened, which may be under /proc or a sysroot. "" for an image. */
    struct file file;
    struct arena arena;
};

/* Something that a higher layer keeps with a module. Embed it. */
struct module_attachment {
    /* Runs when the module is freed, perhaps in a signal handler, before its file closes. */
    void (*release)(struct module_attachment *attachment);
};

enum module_slot {
    MODULE_LOADED_TABLES,
    MODULE_DEBUG_FRAME,
    MODULE_SYMBOLS,
    MODULE_BACKEND,
    MODULE_SLOTS
};

enum module_lifetime {
    MODULE_LASTING,   /* It stays until its backend retires it, so it needs no check. */
    MODULE_CHECKED,   /* It may go unannounced; its backend can tell whether it has. */
    MODULE_UNCERTAIN, /* As CHECKED, but a quick check proves only that its layout is the same. */
};

enum {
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
    bool is_in_place;    /* It is in this process, so its bytes can be read where they are. */
    bool is_whole_image; /* The whole file is at `layout.header`, as the vDSO's is. */
    _Atomic(const char *) path;

    /* Filled on first use. Each is published by compare-and-swap, with release and acquire. */
    struct arena arena;
    _Atomic(struct module_file *) file;
    atomic_int file_error;
    _Atomic(struct module_attachment *) attachments[MODULE_SLOTS];
};

/* Fills a layout from the image whose ELF header is at `header` in `memory`, with the program
 * headers at `segments` unless that is 0. Returns 0 or a negative unspool_error. */
int module_layout_from_image(struct module_layout *layout, const struct unspool_space *space,
                             const struct source *memory, uint64_t header, uint64_t segments);

/* Opens the image that a layout was filled from, as elf_open_image does. */
int module_open_image(const struct module_layout *layout, struct elf *elf,
                      const struct source *memory, struct arena *arena);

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
 * backend's `discover` may call this and then take the layout from the file. It warns of a
 * mismatch. Returns 0 or a negative unspool_error. Lock-free and async-signal-safe if the backend
 * is. */
int module_open_file(struct module *module, const struct module_file **file);

/* Makes `size` bytes that outlive the module its file. Returns 0 or a negative unspool_error. */
int module_use_image(struct module *module, const void *bytes, size_t size);

/* Copies the bytes that a file loads at `address`, in its own terms. Returns 0 or
 * UNSPOOL_ERROR_UNREADABLE. */
int module_file_read(const struct module_file *file, uint64_t address, void *buffer, size_t size);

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

/* Finds a .debug_frame that is compressed or in a separate debug file, and opens it for as long as
 * the module lives. That takes the symbolizer, so it is there only in a program that links it.
 * Returns 0 or a negative unspool_error. Async-signal-safe, in under 2 KiB of stack. */
__attribute__((weak, visibility("hidden"))) int module_find_debug_frame(struct module *module,
                                                                        struct region *bytes);

#endif
