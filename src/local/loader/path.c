/* Works out where a module came from, by the loader's name for it and by /proc. */
#include "local/loader/path.h"

#include "base/hash.h"
#include "local/loader/identity.h"
#include "os/proc/maps.h"
#include "os/proc/procfs.h"
#include "os/safe_read.h"
#include "os/safe_string.h"
#include "os/system.h"

#include <limits.h>
#include <sys/auxv.h>

enum {
    MAPS_LINE_ROOM = PATH_MAX + 128
};

static const char maps_path[] = "/proc/self/maps";
static const char thread_maps_path[] = "/proc/thread-self/maps";
static const char program_link[] = "/proc/self/exe";

uint64_t path_fingerprint_name(uintptr_t name)
{
    char piece[128];
    uint64_t fingerprint = 0;
    for (size_t done = 0; name && done < PATH_MAX; done += sizeof piece - 1) {
        struct text text = text_over(piece, sizeof piece);
        safe_read_string(&text, name + done);
        fingerprint = hash_bytes(fingerprint, piece, strlen(piece));
        if (!text_is_truncated(&text))
            break;
    }
    return fingerprint;
}

/* A search for the first mapping of a file in a module's range. Code that a huge-page loader has
 * copied has none of its own. */
struct mapping_search {
    const struct module_layout *layout;
    struct text *path; /* May be NULL. */
    struct mapping found;
    bool has_listing;
};

static int match_mapping(void *data, const struct mapping *mapping)
{
    struct mapping_search *search = data;
    search->has_listing = true;
    if (mapping->start >= search->layout->end)
        return UNSPOOL_ERROR_NOT_FOUND;
    if (mapping->end <= search->layout->start || mapping->inode == 0)
        return 0;
    search->found = *mapping;
    if (search->path)
        text_add_bytes(search->path, mapping->path, mapping->path_length);
    return 1;
}

static bool find_mapping(struct mapping_search *search)
{
    char *buffer = pages_map(MAPS_LINE_ROOM);
    if (!buffer)
        return false;
    int result = maps_list(maps_path, buffer, MAPS_LINE_ROOM, match_mapping, search);
    /* /proc/self is empty once the main thread has ended. It goes first, since qemu-user emulates
     * it alone. */
    if (!search->has_listing)
        result = maps_list(thread_maps_path, buffer, MAPS_LINE_ROOM, match_mapping, search);
    pages_unmap(buffer, MAPS_LINE_ROOM);
    return result > 0;
}

static bool is_program(const struct module *module)
{
    return range_holds(module->layout.start, module->layout.end, system_auxiliary(AT_PHDR));
}

static void add_given_name(struct text *path, const struct module *module)
{
    safe_read_string(path, is_program(module) ? system_auxiliary(AT_EXECFN)
                                              : identity_loader_name(module));
}

/* A relative name is lost at chdir, and one in /proc when its descriptor closes. */
static bool is_lasting_name(const char *name)
{
    static const char proc[] = "/proc/";
    return name[0] == '/' && strncmp(name, proc, sizeof proc - 1) != 0;
}

static struct procfs_path first_mapping_link(const struct module *module)
{
    const struct extent first = module->layout.first_segment;
    uint64_t page_size = system_auxiliary(AT_PAGESZ);
    return procfs_mapping_path(system_thread_id(), align_down(first.address, page_size),
                               align_up(first.address + first.size, page_size));
}

/* Names the file of the module's first segment, in a time that does not grow with the number of
 * mappings as a search of them does. It fails if that segment is not one whole mapping. */
static NOINLINE bool read_mapping_link(const struct module *module, char buffer[PATH_MAX])
{
    struct mapping mapping;
    if (system_read_link(first_mapping_link(module).text, buffer, PATH_MAX) < 0)
        return false;
    maps_set_path(&mapping, buffer, strlen(buffer));
    buffer[mapping.path_length] = '\0';
    return true;
}

static void write_path(struct module *module, char buffer[PATH_MAX])
{
    struct text path = text_over(buffer, PATH_MAX);
    safe_read_string(&path, identity_loader_name(module));
    if (is_lasting_name(buffer) || read_mapping_link(module, buffer))
        return;
    path = text_over(buffer, PATH_MAX);
    if (!find_mapping(&(struct mapping_search){.layout = &module->layout, .path = &path}) &&
        !(is_program(module) && system_read_link(program_link, buffer, PATH_MAX) == 0))
        add_given_name(&path, module);
}

const char *path_find(unspool_space *space, struct module *module)
{
    (void)space;
    if (module->is_whole_image)
        return "[vdso]";
    safe_read_recheck_filter();
    char *buffer = pages_map(PATH_MAX);
    if (!buffer)
        return NULL;
    write_path(module, buffer);
    const char *path = arena_copy_string(&module->arena, buffer, strlen(buffer));
    pages_unmap(buffer, PATH_MAX);
    return path;
}

/* It takes a privilege, but it is the only way to a deleted library. */
static void add_mapped_file(struct text *path, const struct module *module)
{
    struct mapping_search search = {.layout = &module->layout};
    if (!find_mapping(&search))
        return;
    text_add(path, "/proc/self/map_files/");
    text_add_hex(path, search.found.start, 0);
    text_add(path, "-");
    text_add_hex(path, search.found.end, 0);
}

/* The link of a deleted file's mapping has a suffix, and so leads nowhere. */
static bool link_leads_to(const struct module *module, const struct file_stamp *stamp)
{
    char *buffer = pages_map(PATH_MAX);
    if (!buffer)
        return false;
    struct file_stamp linked;
    bool is_same = system_read_link(first_mapping_link(module).text, buffer, PATH_MAX) == 0 &&
                   file_stamp_path(buffer, &linked) == 0 && file_stamp_equal(&linked, stamp);
    pages_unmap(buffer, PATH_MAX);
    return is_same;
}

/* A rebuild can move lines or rename functions and leave every loaded byte as it was. With no build
 * ID, only the inode tells. The device cannot: overlayfs and btrfs give two. */
static NOINLINE bool is_another_file(const struct module *module, const char *path)
{
    struct file_stamp stamp;
    struct mapping_search search = {.layout = &module->layout};
    return module->layout.build_id.size == 0 && file_stamp_path(path, &stamp) == 0 &&
           !link_leads_to(module, &stamp) && find_mapping(&search) &&
           search.found.inode != stamp.inode;
}

bool path_locate_file(unspool_space *space, struct module *module, unsigned attempt,
                      struct text *path)
{
    enum {
        OWN_PATH,
        PROGRAM_LINK,
        GIVEN_NAME,
        MAPPED_FILE,
        ATTEMPTS
    };
    (void)space;
    if (attempt == OWN_PATH)
        text_add(path, module_path(module));
    else if (attempt == PROGRAM_LINK && is_program(module))
        text_add(path, program_link);
    else if (attempt == GIVEN_NAME)
        add_given_name(path, module);
    else if (attempt == MAPPED_FILE)
        add_mapped_file(path, module);
    if ((attempt == OWN_PATH || attempt == GIVEN_NAME) && is_another_file(module, path->bytes))
        *path = text_over(path->bytes, path->size);
    return attempt < ATTEMPTS;
}

/* The mapping names the very inode that is loaded, and the stamp tells whether that was rewritten.
 * An inode that we have read from stays mapped by us, so its number cannot be reused. */
uint64_t path_fingerprint_file(struct module *module)
{
    struct file_stamp stamp = {0};
    struct mapping_search search = {.layout = &module->layout};
    char first[sizeof "/proc/"] = "";
    struct text name = text_over(first, sizeof first);
    safe_read_string(&name, identity_loader_name(module));
    if (file_stamp_path(module_path(module), &stamp) < 0 || !is_lasting_name(first))
        find_mapping(&search);
    uint64_t fingerprint = hash_word(hash_word(0, search.found.device), search.found.inode);
    return hash_bytes(fingerprint, &stamp, sizeof stamp);
}
