/* The address space of a core file. */
#ifndef UNSPOOL_REMOTE_CORE_CORE_H
#define UNSPOOL_REMOTE_CORE_CORE_H

#include "remote/core/core_file.h"
#include "remote/generated/generated.h"
#include "remote/pages.h"
#include "remote/remote.h"
#include "remote/threads.h"

/* What the notes say besides the mapped files. A zeroed struct is empty. */
struct core_notes {
    struct vector threads; /* Of struct thread. */
    struct arena arena;    /* Holds them. */
    int process;
    char name[sizeof((unspool_thread){0}.name)];
    /* From the auxiliary vector. */
    uint64_t entry;
    uint64_t loader;
    uint64_t vdso;
    uint64_t executable_name;
    struct extent files; /* Where NT_FILE's description is in the core. */
    bool is_damaged;
};

struct core {
    struct remote remote;
    struct core_file file;
    const struct source *source; /* The file, or the caller's bytes. */
    uint64_t written;            /* No earlier than the dump, in nanoseconds since 1970, or 0. */
    struct ranges segments;
    struct core_notes notes;
    /* The user's path for the executable, and the core's own, which it replaces. */
    const char *executable;
    const char *recorded_executable;
    /* A debug file that the user gave as the executable, or NULL. */
    const char *debug_file;
    struct build_id debug_build_id;
    struct generated generated;
    struct page_cache pages;
};

/* Returns NULL if the space is of another kind. */
struct core *core_of(unspool_space *space);

/* Opens a core that is in `source`, which must outlive the space, or else at `path`. */
int core_open(const char *path, const struct source *source, const unspool_space_options *options,
              unspool_space **space);

/* Reads one PT_NOTE segment, as far as the source has it. Returns 0 or UNSPOOL_ERROR_NO_MEMORY. */
int core_read_notes(struct core_notes *notes, const struct arch *arch, const struct source *source,
                    uint64_t offset, uint64_t size);

/* A result other than 0 ends the listing, and is returned. */
typedef int core_file_visitor(void *data, const struct area *area, const char *path,
                              size_t path_length);

/* Visits the entries of an NT_FILE description. */
int core_list_files(struct reader in, const struct arch *arch, core_file_visitor *visitor,
                    void *data);

/* Adds the areas of a core that has no NT_FILE, from its executable and the loader's list. */
int core_find_loaded_files(struct core *core, const char *executable);

#endif
