/* Lists the debug folders, and opens and verifies each candidate of a search. */
#include "debugfile/search.h"

#include "compress/compress.h"
#include "debugfile/formats.h"
#include "os/environment.h"
#include "os/system.h"

#include <fcntl.h>

enum {
    CHECKSUM_READ_SIZE = 64 << 10,
    DEBUG_SUP_VERSION = 5,
    WARNING_SIZE = 2 * SMALLEST_PAGE_SIZE,
};

static const char *problem_text(int error)
{
    switch (error) {
    case UNSPOOL_ERROR_NOT_FOUND:
        return "is missing, or from another build";
    case UNSPOOL_ERROR_MISMATCH:
        return "is from another build, and is ignored";
    case UNSPOOL_ERROR_LIMIT:
        return "is past a limit, and is ignored";
    case UNSPOOL_ERROR_UNREADABLE:
        return "is damaged: the file is cut short";
    case UNSPOOL_ERROR_UNSUPPORTED:
        return "is in a format that is not supported";
    case UNSPOOL_ERROR_NO_MEMORY:
        return "needs more memory than there is";
    case UNSPOOL_ERROR_IO:
        return "cannot be opened";
    case UNSPOOL_ERROR_EXISTS:
        return "holds several builds, and nothing says which one ran";
    default:
        return "is damaged";
    }
}

void files_warn(const struct module_files *files, const char *path, const char *part, int error)
{
    char *message = files->warn ? pages_map(WARNING_SIZE) : NULL;
    if (!message)
        return;
    struct text text = text_over(message, WARNING_SIZE);
    text_add(&text, path[0] ? path : "a module");
    text_add(&text, ": ");
    text_add(&text, part ? part : "the file");
    text_add(&text, " ");
    text_add(&text, problem_text(error));
    text_add(&text, "; some names or lines may be missing");
    files->warn(files->warn_data, message);
    pages_unmap(message, WARNING_SIZE);
}

const char *path_file_name(const char *path)
{
    /* On Linux a backslash is part of a name, as in systemd's "\x2d". */
    const char *last = strrchr(path, '/');
    bool is_windows = !last || path[1] == ':';
    const char *backslash = is_windows ? strrchr(last ? last : path, '\\') : NULL;
    return backslash ? backslash + 1 : last ? last + 1 : path;
}

struct search *search_start(const struct module_files *files, enum proof proof)
{
    struct arena arena = {0};
    struct search *search = arena_allocate(&arena, sizeof *search);
    if (!search)
        return NULL;
    search->files = files;
    search->id = *files->build_id;
    search->error = UNSPOOL_ERROR_NOT_FOUND;
    search->proof = proof;
    search->text = text_over(search->path, sizeof search->path);
    search->arena = arena;
    return search;
}

int search_end(struct search *search, struct image **image)
{
    int error = search->found ? 0 : search->error;
    *image = search->found;
    arena_release(&search->arena);
    return error;
}

void search_note(struct search *search, int error)
{
    if (error_is_transient(error))
        search->error = error;
}

struct reader search_read_link(struct search *search, const struct image *image, const char *name)
{
    struct elf_section section;
    struct region bytes = {0};
    if (image && elf_find_section(&image->elf, name, &section))
        search_note(search, elf_open_section(&image->elf, &section, &bytes, &search->arena));
    return region_reader(&bytes, 0, 2 * SEARCH_PATH_SIZE);
}

void read_build_id(struct reader *in, uint64_t size, struct build_id *id)
{
    const uint8_t *bytes = read_bytes(in, size);
    id->size = bytes ? (uint8_t)min_u64(size, sizeof id->bytes) : 0;
    if (bytes)
        memcpy(id->bytes, bytes, id->size);
}

const char *read_debug_sup(struct reader in, struct build_id *checksum)
{
    if (read_u16(&in) != DEBUG_SUP_VERSION)
        reader_fail(&in);
    read_u8(&in); /* Whether this is the supplementary file. */
    const char *name = read_string(&in);
    read_build_id(&in, read_uleb(&in), checksum);
    return name;
}

static int range_checksum(const struct image *image, uint64_t offset, uint64_t size, uint32_t *crc)
{
    uint8_t *buffer = pages_map(CHECKSUM_READ_SIZE);
    if (!buffer)
        return UNSPOOL_ERROR_NO_MEMORY;
    int error = 0;
    for (uint64_t done = 0; !error && done < size; done += CHECKSUM_READ_SIZE) {
        size_t part = (size_t)min_u64(CHECKSUM_READ_SIZE, size - done);
        error = source_read(&image->file.source, offset + done, buffer, part);
        *crc = crc32_update(*crc, buffer, part);
    }
    pages_unmap(buffer, CHECKSUM_READ_SIZE);
    return error;
}

static NOINLINE int code_checksum(const struct image *image, uint32_t *crc)
{
    /* Sections do not overlap, so no more is read than the file holds. */
    uint64_t left = image->file.source.size;
    int error = 0;
    struct object_section section;
    for (uint32_t i = 0; !error && image_section_at(image, i, &section); i++) {
        uint64_t size = section.is_code ? min_u64(section.stored_size, left) : 0;
        error = size ? range_checksum(image, section.offset, size, crc) : 0;
        left -= size;
    }
    return error || left < image->file.source.size ? error : UNSPOOL_ERROR_NOT_FOUND;
}

static int proof_check(struct search *search, struct image *image)
{
    uint32_t crc = 0;
    int error = 0;
    if (search->proof == PROOF_SUP_CHECKSUM)
        read_debug_sup(search_read_link(search, image, ".debug_sup"), &image->build_id);
    if (search->proof == PROOF_SAME_CODE) {
        search->crc = 0;
        error = code_checksum(search->files->image, &search->crc);
        error = error ? error : code_checksum(image, &crc);
    } else if (search->proof == PROOF_BUILD_ID_OR_CRC &&
               (!search->id.size || !image->build_id.size)) {
        error = range_checksum(image, 0, image->file.source.size, &crc);
    } else {
        /* Build IDs spare reading the whole file, and survive its being compressed after linking.
         */
        return build_id_equal(&search->id, &image->build_id) ? 0 : UNSPOOL_ERROR_MISMATCH;
    }
    return error || crc == search->crc ? error : UNSPOOL_ERROR_MISMATCH;
}

/* Returns 0 if the file is the right one, and better than what has been found. */
static NOINLINE int candidate_judge(struct search *search, struct image *image)
{
    if (search->proof == PROOF_BY_CALLER)
        return 0;
    unsigned knowledge = image_knowledge(image);
    bool wants_sections = search->needed && !(search->needed & IMAGE_HAS_CODE);
    if (wants_sections && image_is_elf(image) && image->elf.section_count == 0)
        return UNSPOOL_ERROR_BAD_ELF;
    /* .gnu_debuglink may hold the module's own name, so the module itself is ruled out. */
    const struct image *own = search->files->image;
    if ((search->needed && !(knowledge & search->needed)) ||
        (search->found && knowledge <= search->knowledge) ||
        (own && file_stamp_equal(&own->file.stamp, &image->file.stamp)))
        return UNSPOOL_ERROR_NOT_FOUND;
    int error = search->proof == PROOF_NONE ? 0 : proof_check(search, image);
    if (!error)
        search->knowledge = knowledge;
    return error;
}

/* Several places may lead to one file, which is worth one warning. */
static NOINLINE void candidate_reject(struct search *search, int error)
{
    struct file_stamp stamp;
    if (file_stamp_path(search->path, &stamp) < 0 || file_stamp_equal(&stamp, &search->rejected))
        return;
    search->rejected = stamp;
    files_warn(search->files, search->path, NULL, error);
    if (search->error == UNSPOOL_ERROR_NOT_FOUND)
        search->error = UNSPOOL_ERROR_MISMATCH;
}

static void candidate_try(struct search *search)
{
    struct image *image = NULL;
    int error = search->proof == PROOF_BY_CALLER
                    ? image_open_file(search->path, &image)
                    : image_open_any(search->path, &search->id, &image);
    /* A file of no known format gets no warning, since debuginfod remembers a miss with an empty
     * one. */
    bool deserves_warning = !error || error == UNSPOOL_ERROR_BAD_DATA;
    if (!error)
        error = candidate_judge(search, image);
    image_close(error ? image : search->found);
    if (!error) {
        search->found = image;
        search->is_done = !search->enough || (search->knowledge & search->enough);
    }
    search_note(search, error);
    if (deserves_warning && error && error != UNSPOOL_ERROR_NOT_FOUND)
        candidate_reject(search, error);
}

void search_try_parts(struct search *search, const char *const *parts)
{
    for (; *parts; parts++)
        text_add(&search->text, *parts);
    if (!search->is_done && search->place++ >= search->first_place &&
        !text_is_truncated(&search->text))
        candidate_try(search);
    search->text = text_over(search->path, sizeof search->path);
}

static void folder_add(struct search *search, const char *path, size_t length)
{
    const char *copy = arena_copy_string(&search->arena, path, length);
    const char **folders = search->folders.items;
    for (size_t i = 0; copy && i < search->folders.count; i++)
        if (strcmp(folders[i], copy) == 0)
            return;
    const char **slot = copy ? vector_add(&search->folders, sizeof *slot, &search->arena) : NULL;
    if (slot)
        *slot = copy;
    else
        search_note(search, UNSPOOL_ERROR_NO_MEMORY);
}

static void folders_list(struct search *search)
{
    const unspool_symbolizer_options *options = search->files->options;
    for (const char *const *local = options->local_folders; local && *local; local++)
        folder_add(search, *local, strlen(*local));
    for (const struct listed_path *named = atomic_load(&search->files->folders->named); named;
         named = atomic_load(&named->next))
        folder_add(search, named->path, strlen(named->path));

    const char *list = options->debug_path;
    list = list ? list : environment_copy("UNSPOOL_DEBUG_PATH", &search->arena);
    for (size_t length; list && *list; list += length + (list[length] == ':'))
        if ((length = strcspn(list, ":")) > 0)
            folder_add(search, list, length);
    if (!options->debug_path)
        folder_add(search, SYSTEM_DEBUG_FOLDER, strlen(SYSTEM_DEBUG_FOLDER));
}

const char *search_folder(struct search *search, size_t position)
{
    if (search->folders.count == 0)
        folders_list(search);
    const char **folders = search->folders.items;
    return position < search->folders.count ? folders[position] : NULL;
}

bool search_add_folder(struct search *search, size_t position)
{
    const char *root = search->files->root;
    if (search->is_done || !search_folder(search, 0))
        return false;
    size_t rooted = root[0] ? search->folders.count : 0;
    const char *folder = search_folder(search, position < rooted ? position : position - rooted);
    if (folder) {
        text_add(&search->text, position < rooted ? root : "");
        text_add(&search->text, folder);
    }
    return folder != NULL;
}

const char *search_resolve(struct search *search, const char *path)
{
    /* Signals wait, because a handler that jumped out would leak the descriptor. */
    uint64_t mask = system_defer_signals();
    int descriptor = system_open(path, O_PATH, 0);
    int error = descriptor;
    if (descriptor >= 0) {
        char link[sizeof "/proc/thread-self/fd/2147483647"];
        struct text text = text_over(link, sizeof link);
        text_add(&text, "/proc/thread-self/fd/");
        text_add_decimal(&text, (uint64_t)descriptor, 1);
        error = system_read_link(link, search->resolved, sizeof search->resolved);
        system_close(descriptor);
    }
    system_restore_signals(mask);
    return error ? path : search->resolved;
}

size_t search_find_homes(struct search *search)
{
    const struct module_files *files = search->files;
    size_t count = 0;
    if (files->path[0])
        search->homes[count++] = files->path;
    const char *resolved = search_resolve(search, files->image ? files->image->path : "");
    if (resolved[0] && (files->root[0] || strcmp(resolved, files->path) != 0))
        search->homes[count++] = resolved;
    return count;
}

const char *search_add_home(struct search *search, size_t position)
{
    const char *home = search->homes[position];
    const char *name = path_file_name(home);
    if (home == search->files->path && home[0] == '/')
        text_add(&search->text, search->files->root);
    text_add_bytes(&search->text, home, (size_t)(name - home));
    return name;
}

void search_by_build_id(struct search *search, const char *suffix)
{
    const struct build_id *id = &search->id;
    for (size_t i = 0; id->size > 1 && search_add_folder(search, i); i++) {
        text_add(&search->text, "/.build-id/");
        text_add_hex_bytes(&search->text, id->bytes, 1);
        text_add(&search->text, "/");
        text_add_hex_bytes(&search->text, id->bytes + 1, id->size - 1U);
        search_try(search, suffix);
    }
}

void search_folder_contents(struct search *search)
{
    const char *folder;
    for (size_t i = 0; search->id.size && !search->is_done && (folder = search_folder(search, i));
         i++) {
        /* The system's folder is not read through, since packages put each file there under its
         * build ID. */
        if (strcmp(folder, SYSTEM_DEBUG_FOLDER) == 0)
            continue;
        const struct listed_path *file;
        int error = folders_find(search->files->folders, folder, &search->id, &file,
                                 search->files->lasting);
        if (error == UNSPOOL_ERROR_LIMIT)
            files_warn(search->files, folder, "the rest of the folder", error);
        search_note(search, error);
        for (; file; file = atomic_load(&file->next))
            search_try(search, file->path);
    }
}

void search_debuginfod(struct search *search, const char *kind)
{
    static const struct {
        char variable[24];
        char below[32];
    } caches[] = {
        {"DEBUGINFOD_CACHE_PATH", "/"},
        {"HOME", "/.debuginfod_client_cache/"},
        {"XDG_CACHE_HOME", "/debuginfod_client/"},
        {"HOME", "/.cache/debuginfod_client/"},
    };
    for (size_t i = 0; search->id.size && !search->is_done && i < COUNT_OF(caches); i++) {
        const char *folder = environment_copy(caches[i].variable, &search->arena);
        if (!folder)
            continue;
        text_add(&search->text, folder);
        text_add(&search->text, caches[i].below);
        text_add_hex_bytes(&search->text, search->id.bytes, search->id.size);
        search_try(search, "/", kind);
    }

    const unspool_symbolizer_options *options = search->files->options;
    if (search->id.size && !search->is_done && options->find_debug_file &&
        strcmp(kind, "debuginfo") == 0 &&
        options->find_debug_file(options->data, search->id.bytes, search->id.size, search->path,
                                 sizeof search->path - 1) == 0)
        candidate_try(search);
    search->text = text_over(search->path, sizeof search->path);
}
