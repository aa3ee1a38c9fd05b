/* Looks for a module's other files where gdb, dwz and debuginfod put them, and verifies each. */
#include "symbol/origin.h"

#include "base/system.h"
#include "base/text.h"
#include "compress/compress.h"
#include "symbol/environment.h"

#include <fcntl.h>

#define DEFAULT_DEBUG_PATH "/usr/lib/debug"

enum {
    PATH_SIZE = 4096,
    CRC_READ_SIZE = 64 << 10,
    DEBUG_SUP_VERSION = 5,
};

/* What proves that a file is the one that is wanted. */
enum proof {
    PROOF_NONE, /* The caller checks it. */
    PROOF_BUILD_ID,
    PROOF_BUILD_ID_OR_CRC,
    PROOF_SUP_CHECKSUM,
};

/* Once a file is found, further candidates are passed over, so a search is a plain list of them. */
struct search {
    const struct origin *origin;
    struct image *found;
    int error;
    enum proof proof;
    struct build_id id;
    uint32_t crc;
    unsigned place; /* How many candidates there have been. */
    unsigned first_place;
    struct text text;
    struct arena arena;
    const char *debug_path; /* NULL until it is needed. */
    const char *homes[2];   /* The module's path as the target gives it, and with links resolved. */
    char path[PATH_SIZE];
    char resolved[PATH_SIZE];
};

/* The length of a path's folder, with its final slash. */
static size_t folder_length(const char *path)
{
    size_t length = strlen(path);
    while (length > 0 && path[length - 1] != '/')
        length--;
    return length;
}

static struct search *search_start(const struct origin *origin, enum proof proof)
{
    struct arena arena = {0};
    struct search *search = arena_allocate(&arena, sizeof *search);
    if (!search)
        return NULL;
    search->origin = origin;
    search->error = UNSPOOL_ERROR_NOT_FOUND;
    search->proof = proof;
    search->text = text_over(search->path, sizeof search->path);
    search->arena = arena;
    return search;
}

static int search_end(struct search *search, struct image **image)
{
    int error = search->found ? 0 : search->error;
    *image = search->found;
    arena_release(&search->arena);
    return error;
}

static const char *debug_path_of(struct search *search)
{
    const char *list =
        search->debug_path ? search->debug_path : search->origin->options->debug_path;
    list = list ? list : environment_copy("UNSPOOL_DEBUG_PATH", &search->arena);
    return search->debug_path = list ? list : DEFAULT_DEBUG_PATH;
}

static void search_note(struct search *search, int error)
{
    if (error_is_transient(error))
        search->error = error;
}

/* Returns a reader of a small section, such as a link to another file. */
static struct reader link_reader(struct search *search, const struct elf *elf, const char *name)
{
    struct elf_section section;
    struct region bytes = region_over(NULL, 0);
    if (elf && elf_find_section(elf, name, &section))
        search_note(search, elf_open_section(elf, &section, &bytes, &search->arena));
    return region_reader(&bytes, 0, 2 * PATH_SIZE);
}

static void read_id(struct reader *in, uint64_t size, struct build_id *id)
{
    const uint8_t *bytes = read_bytes(in, size);
    id->size = bytes ? (uint8_t)min_u64(size, sizeof id->bytes) : 0;
    if (bytes)
        memcpy(id->bytes, bytes, id->size);
}

/* Reads .debug_sup (DWARF 5, section 7.3.6). Returns the file name in it. */
static const char *read_debug_sup(struct reader in, struct build_id *checksum)
{
    if (read_u16(&in) != DEBUG_SUP_VERSION)
        reader_fail(&in);
    read_u8(&in); /* Whether this is the supplementary file. */
    const char *name = read_string(&in);
    read_id(&in, read_uleb(&in), checksum);
    return name;
}

static int crc_verify(struct search *search, const struct source *source)
{
    uint8_t *buffer = arena_allocate(&search->arena, CRC_READ_SIZE);
    int error = buffer ? 0 : UNSPOOL_ERROR_NO_MEMORY;
    uint32_t crc = 0;
    for (uint64_t offset = 0; !error && offset < source->size; offset += CRC_READ_SIZE) {
        size_t size = (size_t)min_u64(CRC_READ_SIZE, source->size - offset);
        error = source_read(source, offset, buffer, size);
        crc = crc32_update(crc, buffer, size);
    }
    return error || crc == search->crc ? error : UNSPOOL_ERROR_MISMATCH;
}

static bool has_debug_data(const struct elf *elf)
{
    static const char *const names[] = {".symtab", ".debug_info", ".zdebug_info", ".debug_frame",
                                        ".debug_str"};
    struct elf_section section;
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++)
        if (elf_find_section(elf, names[i], &section))
            return true;
    return false;
}

static NOINLINE int image_verify(struct search *search, struct image *image)
{
    if (image->elf.section_count == 0)
        return UNSPOOL_ERROR_BAD_ELF;
    if (search->proof == PROOF_NONE)
        return 0;
    /* A link may give the module's own name, and so lead to the module first. */
    struct file_stamp own;
    if (!has_debug_data(&image->elf) || (file_stamp_path(search->origin->opened, &own) == 0 &&
                                         file_stamp_equal(&own, &image->file.stamp)))
        return UNSPOOL_ERROR_NOT_FOUND;

    if (search->proof == PROOF_SUP_CHECKSUM)
        read_debug_sup(link_reader(search, &image->elf, ".debug_sup"), &image->build_id);
    /* Build IDs spare reading the whole file, and survive its being compressed after linking. */
    if (search->proof == PROOF_BUILD_ID_OR_CRC && (!search->id.size || !image->build_id.size))
        return crc_verify(search, &image->file.source);
    return build_id_equal(&search->id, &image->build_id) ? 0 : UNSPOOL_ERROR_MISMATCH;
}

/* Tries the path that has been built, and empties it for the next. */
static void candidate_try(struct search *search)
{
    if (!search->found && search->place++ >= search->first_place &&
        !text_is_truncated(&search->text)) {
        struct image *image = NULL;
        int error = image_open(search->path, &image);
        /* debuginfod remembers a miss with an empty file. */
        bool is_worth_a_word = !error;
        if (!error)
            error = image_verify(search, image);
        if (error)
            image_close(image);
        else
            search->found = image;
        search_note(search, error);
        if (is_worth_a_word && error && error != UNSPOOL_ERROR_NOT_FOUND)
            origin_warn(search->origin, search->path, NULL, error);
    }
    search->text = text_over(search->path, sizeof search->path);
}

static void path_add(struct search *search, const char *part)
{
    text_add(&search->text, part);
}

static void path_add_hex(struct search *search, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        text_add_hex(&search->text, bytes[i], 2);
}

/* Starts a path with the debug folder numbered `position`: each under the target's root, if it has
 * one, and then each on this machine. Returns false if there are no more. */
static bool path_add_debug_folder(struct search *search, size_t position)
{
    const char *root = search->origin->root;
    const char *list = debug_path_of(search);
    for (int pass = root[0] ? 0 : 1; pass < 2; pass++) {
        for (const char *folder = list; *folder;) {
            size_t length = 0;
            while (folder[length] && folder[length] != ':')
                length++;
            if (length > 0 && position-- == 0) {
                path_add(search, pass == 0 ? root : "");
                text_add_bytes(&search->text, folder, length);
                return true;
            }
            folder += length + (folder[length] == ':');
        }
    }
    return false;
}

/* Returns the absolute path with no links in it, or else `path`. */
static const char *path_resolve(struct search *search, const char *path)
{
    int descriptor = system_open(path, O_PATH, 0);
    if (descriptor < 0)
        return path;
    char link[sizeof "/proc/thread-self/fd/2147483647"];
    struct text text = text_over(link, sizeof link);
    text_add(&text, "/proc/thread-self/fd/");
    text_add_decimal(&text, (uint64_t)descriptor, 1);
    int error = system_read_link(link, search->resolved, sizeof search->resolved);
    system_close(descriptor);
    return error ? path : search->resolved;
}

/* Returns how many different paths the module has. */
static size_t homes_find(struct search *search)
{
    const struct origin *origin = search->origin;
    size_t count = 0;
    if (origin->path[0])
        search->homes[count++] = origin->path;
    const char *resolved = path_resolve(search, origin->opened);
    if (resolved[0] && (origin->root[0] || strcmp(resolved, origin->path) != 0))
        search->homes[count++] = resolved;
    return count;
}

/* Starts a path with the folder of one of the module's paths. */
static void path_add_home_folder(struct search *search, size_t position)
{
    const char *home = search->homes[position];
    path_add(search, home == search->origin->path && home[0] == '/' ? search->origin->root : "");
    text_add_bytes(&search->text, home, folder_length(home));
}

static void build_id_search(struct search *search)
{
    const struct build_id *id = &search->id;
    for (size_t i = 0; id->size > 1 && path_add_debug_folder(search, i); i++) {
        path_add(search, "/.build-id/");
        path_add_hex(search, id->bytes, 1);
        path_add(search, "/");
        path_add_hex(search, id->bytes + 1, id->size - 1U);
        path_add(search, ".debug");
        candidate_try(search);
    }
}

static void debuginfod_search(struct search *search)
{
    static const struct {
        const char *variable;
        const char *below;
    } caches[] = {
        {"DEBUGINFOD_CACHE_PATH", "/"},
        {"HOME", "/.debuginfod_client_cache/"},
        {"XDG_CACHE_HOME", "/debuginfod_client/"},
        {"HOME", "/.cache/debuginfod_client/"},
    };
    if (search->found || search->id.size == 0)
        return;
    for (size_t i = 0; i < sizeof caches / sizeof caches[0]; i++) {
        const char *folder = environment_copy(caches[i].variable, &search->arena);
        if (!folder)
            continue;
        path_add(search, folder);
        path_add(search, caches[i].below);
        path_add_hex(search, search->id.bytes, search->id.size);
        path_add(search, "/debuginfo");
        candidate_try(search);
    }

    const unspool_symbolizer_options *options = search->origin->options;
    if (!search->found && options->find_debug_file &&
        options->find_debug_file(options->data, search->id.bytes, search->id.size, search->path,
                                 sizeof search->path - 1) == 0)
        candidate_try(search);
}

static void debuglink_search(struct search *search)
{
    struct reader in = link_reader(search, search->origin->elf, ".gnu_debuglink");
    const char *name = read_string(&in);
    reader_seek(&in, align_up(reader_offset(&in), sizeof search->crc));
    search->crc = read_u32(&in);
    if (in.overrun)
        return;

    search->proof = PROOF_BUILD_ID_OR_CRC;
    size_t homes = homes_find(search);
    for (size_t home = 0; home < homes; home++) {
        for (int is_hidden = 0; is_hidden < 2; is_hidden++) {
            path_add_home_folder(search, home);
            path_add(search, is_hidden ? ".debug/" : "");
            path_add(search, name);
            candidate_try(search);
        }
    }
    /* Below each debug folder by the module's own folder, and last directly in it. */
    for (size_t home = 0; home <= homes; home++) {
        const char *path = home < homes ? search->homes[home] : "/";
        for (size_t i = 0; path[0] == '/' && path_add_debug_folder(search, i); i++) {
            text_add_bytes(&search->text, path, folder_length(path));
            path_add(search, name);
            candidate_try(search);
        }
    }
    search->proof = PROOF_BUILD_ID;
}

int origin_find_debug_file(const struct origin *origin, struct image **image)
{
    struct search *search = search_start(origin, PROOF_BUILD_ID);
    if (!search)
        return UNSPOOL_ERROR_NO_MEMORY;
    search->id = *origin->build_id;
    build_id_search(search);
    if (!search->found)
        debuglink_search(search);
    debuginfod_search(search);
    return search_end(search, image);
}

/* Tries an absolute `name` under the target's root and then as it is. */
static void absolute_search(struct search *search, const char *folder, const char *name)
{
    for (int pass = search->origin->root[0] ? 0 : 1; pass < 2; pass++) {
        path_add(search, pass == 0 ? search->origin->root : "");
        path_add(search, folder);
        path_add(search, folder[0] ? "/" : "");
        path_add(search, name);
        candidate_try(search);
    }
}

int origin_find_supplement(const struct origin *origin, const struct elf *elf, const char *path,
                           struct image **image)
{
    struct search *search = search_start(origin, PROOF_BUILD_ID);
    if (!search)
        return UNSPOOL_ERROR_NO_MEMORY;
    struct reader in = link_reader(search, elf, ".gnu_debugaltlink");
    const char *name = read_string(&in);
    read_id(&in, reader_left(&in), &search->id);
    if (in.overrun) {
        name = read_debug_sup(link_reader(search, elf, ".debug_sup"), &search->id);
        search->proof = PROOF_SUP_CHECKSUM;
    }

    if (name[0] == '/')
        absolute_search(search, "", name);
    /* A relative name starts from where the file really is, not from its .build-id link. */
    const char *homes[] = {path_resolve(search, path), path};
    for (size_t i = 0; name[0] && i < 2; i++) {
        text_add_bytes(&search->text, homes[i], folder_length(homes[i]));
        path_add(search, name[0] == '/' ? name + folder_length(name) : name);
        candidate_try(search);
    }
    /* An unpacked debug package keeps the layout that it would have been installed with. */
    size_t prefix = strlen(DEFAULT_DEBUG_PATH);
    bool is_installed = strlen(name) > prefix && memcmp(name, DEFAULT_DEBUG_PATH, prefix) == 0;
    for (size_t i = 0; is_installed && path_add_debug_folder(search, i); i++) {
        path_add(search, name + prefix);
        candidate_try(search);
    }
    build_id_search(search);
    debuginfod_search(search);
    return search_end(search, image);
}

int origin_find_package(const struct origin *origin, const char *debug_path, struct image **image)
{
    struct search *search = search_start(origin, PROOF_NONE);
    if (!search)
        return UNSPOOL_ERROR_NO_MEMORY;
    size_t homes = homes_find(search);
    for (size_t home = 0; home < homes; home++) {
        const char *name = search->homes[home] + folder_length(search->homes[home]);
        path_add_home_folder(search, home);
        path_add(search, name);
        path_add(search, ".dwp");
        candidate_try(search);
        for (size_t i = 0; path_add_debug_folder(search, i); i++) {
            path_add(search, "/");
            path_add(search, name);
            path_add(search, ".dwp");
            candidate_try(search);
        }
    }
    path_add(search, debug_path);
    path_add(search, ".dwp");
    candidate_try(search);
    return search_end(search, image);
}

int origin_find_split(const struct origin *origin, const char *folder, const char *name,
                      unsigned *place, struct image **image)
{
    struct search *search = search_start(origin, PROOF_NONE);
    if (!search)
        return UNSPOOL_ERROR_NO_MEMORY;
    search->first_place = *place;
    absolute_search(search, folder && name[0] != '/' ? folder : "", name);

    /* The build tree may have moved, or been flattened. */
    const char *names[] = {name, name + folder_length(name)};
    size_t homes = search->found ? 0 : homes_find(search);
    for (size_t n = name[0] == '/' || names[0] == names[1]; n < 2; n++) {
        for (size_t home = 0; home < homes; home++) {
            path_add_home_folder(search, home);
            path_add(search, names[n]);
            candidate_try(search);
        }
        for (size_t i = 0; path_add_debug_folder(search, i); i++) {
            path_add(search, "/");
            path_add(search, names[n]);
            candidate_try(search);
        }
    }
    *place = search->place;
    return search_end(search, image);
}
