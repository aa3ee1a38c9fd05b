/* Looks for a module that has moved, and for its debug file where the tools of Linux, Windows and
 * macOS put one. */
#include "debugfile/search.h"

#include "debugfile/elf_sections.h"
#include "debugfile/formats.h"
#include "pe/pe.h"

enum {
    ANY_DEBUG_DATA = IMAGE_HAS_LINES | IMAGE_HAS_SYMBOLS | IMAGE_HAS_FRAMES
};

static void debuglink_search(struct search *search)
{
    struct reader in = search_read_link(search, search->files->image, ".gnu_debuglink");
    const char *name = read_string(&in);
    reader_seek(&in, align_up(reader_offset(&in), sizeof search->crc));
    search->crc = read_u32(&in);
    if (in.overrun || search->is_done)
        return;

    search->proof = PROOF_BUILD_ID_OR_CRC;
    size_t homes = search_find_homes(search);
    for (size_t home = 0; home < homes; home++) {
        for (int is_hidden = 0; is_hidden < 2; is_hidden++) {
            search_add_home(search, home);
            search_try(search, is_hidden ? ".debug/" : "", name);
        }
    }
    /* For /usr/bin/ls this tries DEBUG/usr/bin/NAME, and on the last turn DEBUG/NAME. */
    for (size_t home = 0; home <= homes; home++) {
        const char *path = home < homes ? search->homes[home] : "/";
        for (size_t i = 0; path[0] == '/' && search_add_folder(search, i); i++) {
            text_add_bytes(&search->text, path, (size_t)(path_file_name(path) - path));
            search_try(search, name);
        }
    }
    /* A user may name the debug file itself, which only the link's CRC can then vouch for. */
    for (size_t i = 0; search->id.size == 0 && search_add_folder(search, i); i++)
        search_try(search, "");
    search->proof = PROOF_BUILD_ID;
}

/* The recorded path is usually that of another machine, so its last part is tried elsewhere. */
static void pdb_search(struct search *search, const char *recorded)
{
    const char *name = path_file_name(recorded);
    for (size_t home = search_find_homes(search); home-- > 0;) {
        search_add_home(search, home);
        search_try(search, name);
    }
    search_try(search, recorded);
    /* A symbol store may be too large to read through. */
    for (size_t i = 0; search_add_folder(search, i); i++) {
        text_add(&search->text, "/");
        text_add(&search->text, name);
        text_add(&search->text, "/");
        text_add_pdb_id(&search->text, search->id.bytes);
        search_try(search, "/", name);
    }
}

/* Tries each file in the DWARF folder of the bundle whose path has been built. */
static void bundle_search(struct search *search)
{
    struct vector files = {0};
    text_add(&search->text, "/Contents/Resources/DWARF");
    if (!search->is_done && !text_is_truncated(&search->text))
        search_note(search, folder_list(search->path, &files, &search->arena));
    search->text = text_over(search->path, sizeof search->path);
    for (size_t i = 0; i < files.count; i++)
        search_try(search, ((const char **)files.items)[i]);
}

/* A .dSYM lies beside the module, or beside a bundle such as "Shop.app" that the module is in. */
static void dsym_search(struct search *search)
{
    const char *path = search->files->image->path;
    for (size_t length = strlen(path); length > 0; length--) {
        const char *part = path + length;
        while (part > path && part[-1] != '/' && part[-1] != '.')
            part--;
        if (path[length] == '\0' || (path[length] == '/' && part > path && part[-1] == '.')) {
            text_add_bytes(&search->text, path, length);
            text_add(&search->text, ".dSYM");
            bundle_search(search);
        }
    }
}

static void local_name_search(struct search *search, enum proof proof)
{
    const struct module_files *files = search->files;
    search->proof = proof;
    for (const char *const *local = files->options->local_folders; local && *local; local++)
        search_try(search, *local, "/", path_file_name(files->path));
}

static void debug_file_search(struct search *search)
{
    const struct image *own = search->files->image;
    search->enough = IMAGE_HAS_LINES;
    if (own && own->pe && own->pe->pdb_path)
        pdb_search(search, own->pe->pdb_path);
    if (own && own->macho)
        dsym_search(search);
    search_by_build_id(search, ".debug");
    debuglink_search(search);
    search_folder_contents(search);
    search_debuginfod(search, "debuginfo");
}

int files_find_debug_file(const struct module_files *files, struct image **image)
{
    struct search *search = search_start(files, PROOF_BUILD_ID);
    if (!search)
        return UNSPOOL_ERROR_NO_MEMORY;
    search->needed = ANY_DEBUG_DATA;
    debug_file_search(search);
    if (files->image && search->id.size == 0)
        local_name_search(search, PROOF_SAME_CODE);
    return search_end(search, image);
}

int files_find_module(const struct module_files *files, struct image **image)
{
    struct search *search =
        search_start(files, files->build_id->size ? PROOF_BUILD_ID : PROOF_NONE);
    if (!search)
        return UNSPOOL_ERROR_NO_MEMORY;
    /* The path may be a .dSYM, which is a folder. */
    text_add(&search->text, files->path);
    bundle_search(search);
    if (search->id.size == 0) {
        local_name_search(search, PROOF_NONE);
    } else {
        search->needed = ANY_DEBUG_DATA | IMAGE_HAS_CODE;
        debug_file_search(search);
    }
    return search_end(search, image);
}

int files_find_code(const struct module_files *files, struct image **image)
{
    struct search *search = search_start(files, PROOF_BUILD_ID);
    if (!search)
        return UNSPOOL_ERROR_NO_MEMORY;
    search->needed = IMAGE_HAS_CODE;
    search->enough = IMAGE_HAS_LINES;
    search_by_build_id(search, "");
    search_folder_contents(search);
    search_debuginfod(search, "executable");
    return search_end(search, image);
}

int files_load_debug_frame(const struct module_files *files, struct region *bytes,
                           struct arena *arena)
{
    int error = files->image ? section_load(&files->image->elf, ".debug_frame", bytes, arena)
                             : UNSPOOL_ERROR_NOT_FOUND;
    if (error != UNSPOOL_ERROR_NOT_FOUND)
        return error;
    /* The section is copied whole, so it outlives the file. */
    struct image *debug_file = NULL;
    error = files_find_debug_file(files, &debug_file);
    if (!error)
        error = section_load(&debug_file->elf, ".debug_frame", bytes, arena);
    image_close(debug_file);
    return error;
}
