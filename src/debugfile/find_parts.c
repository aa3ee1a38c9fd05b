/* Looks for the files that debug data refers to: dwz's supplement, split DWARF and object files. */
#include "debugfile/search.h"

#include "debugfile/formats.h"

/* Tries a path under the target's root and then as it is. */
static void rooted_search(struct search *search, const char *folder, const char *name)
{
    const char *root = search->files->root;
    for (int pass = root[0] ? 0 : 1; pass < 2; pass++)
        search_try(search, pass == 0 ? root : "", folder, folder[0] ? "/" : "", name);
}

int files_find_supplement(const struct module_files *files, const struct image *user,
                          struct image **image)
{
    struct search *search = search_start(files, PROOF_BUILD_ID);
    if (!search)
        return UNSPOOL_ERROR_NO_MEMORY;
    search->needed = IMAGE_HAS_LINES | IMAGE_HAS_FRAMES;
    struct reader in = search_read_link(search, user, ".gnu_debugaltlink");
    const char *name = read_string(&in);
    read_build_id(&in, reader_left(&in), &search->id);
    if (in.overrun) {
        name = read_debug_sup(search_read_link(search, user, ".debug_sup"), &search->id);
        search->proof = PROOF_SUP_CHECKSUM;
    }

    if (name[0] == '/')
        rooted_search(search, "", name);
    /* A relative name starts from where the file really is, not from its .build-id link. */
    const char *homes[] = {search_resolve(search, user->path), user->path};
    for (size_t i = 0; name[0] && i < COUNT_OF(homes); i++) {
        text_add_bytes(&search->text, homes[i], (size_t)(path_file_name(homes[i]) - homes[i]));
        search_try(search, name[0] == '/' ? path_file_name(name) : name);
    }
    /* An unpacked debug package keeps the layout that it would have been installed with. */
    size_t prefix = strlen(SYSTEM_DEBUG_FOLDER);
    bool is_installed = strncmp(name, SYSTEM_DEBUG_FOLDER, prefix) == 0;
    for (size_t i = 0; is_installed && search_add_folder(search, i); i++)
        search_try(search, name + prefix);
    search_by_build_id(search, ".debug");
    search_folder_contents(search);
    search_debuginfod(search, "debuginfo");
    return search_end(search, image);
}

int files_find_package(const struct module_files *files, const char *debug_path,
                       struct image **image)
{
    struct search *search = search_start(files, PROOF_NONE);
    if (!search)
        return UNSPOOL_ERROR_NO_MEMORY;
    size_t homes = search_find_homes(search);
    for (size_t home = 0; home < homes; home++) {
        const char *name = search_add_home(search, home);
        search_try(search, name, ".dwp");
        for (size_t i = 0; search_add_folder(search, i); i++)
            search_try(search, "/", name, ".dwp");
    }
    search_try(search, debug_path, ".dwp");
    return search_end(search, image);
}

int files_find_built(const struct module_files *files, const char *folder, const char *name,
                     unsigned *place, struct image **image)
{
    struct search *search = search_start(files, PROOF_BY_CALLER);
    if (!search)
        return UNSPOOL_ERROR_NO_MEMORY;
    search->first_place = *place;
    rooted_search(search, folder && name[0] != '/' ? folder : "", name);

    /* The build tree may have moved, or been flattened, so ever shorter ends of the name are tried.
     */
    search->is_done |= strnlen(name, SEARCH_PATH_SIZE) == SEARCH_PATH_SIZE;
    size_t homes = search->is_done ? 0 : search_find_homes(search);
    for (const char *rest = name; rest && !search->is_done; rest = strchr(rest, '/')) {
        rest += strspn(rest, "/");
        for (size_t home = 0; home < homes; home++) {
            search_add_home(search, home);
            search_try(search, rest);
        }
        for (size_t i = 0; search_add_folder(search, i); i++)
            search_try(search, "/", rest);
    }
    *place = search->place;
    return search_end(search, image);
}
