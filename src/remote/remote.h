/* What the four remote backends share: options, mappings, and the way from a mapping to a module.
 */
#ifndef UNSPOOL_REMOTE_REMOTE_H
#define UNSPOOL_REMOTE_REMOTE_H

#include "remote/area.h"
#include "remote/pages.h"
#include "space/space.h"
#include "unspool/remote.h"

/* Each backend's struct starts with this. */
struct remote {
    unspool_space space;
    struct areas areas;
    const char *sysroot;     /* May be NULL. */
    unspool_file_set *files; /* Likewise. */
    /* Tells whether another build has been copied over a module's file. May be NULL. */
    bool (*is_overwritten)(struct remote *remote, struct module *module);
    struct page_cache *file_pages; /* Of what remote_read_mapped gives. NULL until it is needed. */
    struct verdicts *verdicts;     /* On frames in generated code. Likewise. */
    bool has_overwritten_modules;
    bool is_discovering; /* Memory must not be read through a module just now. */
};

/* What a module keeps of the area that it came from, which may go before it does. */
struct module_origin {
    struct module_attachment attachment;
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t device;
    uint64_t inode;
    uint64_t member; /* Where its ELF file starts, if the mapped file is an archive. Otherwise 0. */
    bool is_deleted;
    bool is_overwritten; /* So nothing is known of it but its place and its path. */
};

static inline struct remote *remote_of(unspool_space *space)
{
    return CONTAINER_OF(space, struct remote, space);
}

static inline const struct module_origin *module_origin(const struct module *module)
{
    return CONTAINER_OF(module_attachment(module, MODULE_BACKEND), struct module_origin,
                        attachment);
}

/* Makes a space of `size` bytes. Returns 0 or a negative unspool_error. */
int remote_create(const struct space_backend *backend, const struct arch *arch, size_t size,
                  const unspool_space_options *options, struct remote **remote);

/* Makes the space ask `provider` about every address. */
void remote_set_provider(struct remote *remote, struct code_provider *provider);

/* Finds the description for an ELF file. Returns 0 or UNSPOOL_ERROR_UNSUPPORTED_MACHINE. */
int remote_find_arch(const struct elf *elf, const struct arch **arch);

/* Changes the target's architecture, and forgets every module and rule. */
void remote_set_arch(struct remote *remote, const struct arch *arch);

/* Adds a user's mapping. Returns 0 or a negative unspool_error. */
int remote_add_mapping(struct remote *remote, const unspool_mapping *mapping);

/* Reads bytes that a mapped file supplies and that the target cannot have changed. Returns 0 or
 * UNSPOOL_ERROR_UNREADABLE. */
int remote_read_mapped(struct remote *remote, uint64_t address, void *buffer, size_t size);

/* These return the target's number of up to 8 bytes, or its word, or 0 if it cannot be read. */
uint64_t remote_read_number(unspool_space *space, uint64_t address, size_t size);
uint64_t remote_read_word(unspool_space *space, uint64_t address);

/* Returns the entry of that type in a copy of a target's auxiliary vector, or 0. */
uint64_t remote_find_auxiliary(const struct arch *arch, struct reader vector, uint64_t type);

enum {
    LOCATE_UNDER_SYSROOT,
    LOCATE_AT_OWN_PATH
};

/* A backend's `locate_file`, which makes those two attempts. */
bool remote_locate_file(unspool_space *space, struct module *module, unsigned attempt,
                        struct text *path);

/* A backend's `is_code`, from its areas. */
int remote_is_code(unspool_space *space, uint64_t address);

/* A backend's `are_anonymous_code`, likewise. */
bool remote_are_anonymous_code(unspool_space *space, uint64_t pc, uint64_t return_address);

/* Opens the image whose ELF header is at `header` in the target. Sets `*segments` as a layout has
 * it. Returns 0 or a negative unspool_error. */
int remote_open_image(struct remote *remote, uint64_t header, struct elf *elf, uint64_t *segments,
                      struct arena *arena);

/* A backend's `discover`, from its areas. */
int remote_discover(unspool_space *space, uint64_t address, enum module_use use,
                    struct module *module);

/* Does the same from the file alone, for memory that has changed since the areas were read. */
int remote_discover_from_file(struct remote *remote, uint64_t address, struct module *module);

#endif
