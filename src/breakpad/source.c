/* Finds a module's symbol file in a store, which keeps it as NAME/ID/NAME.sym or, for NAME.exe and
 * NAME.dll, as NAME.pdb/ID/NAME.sym. */
#include "breakpad/source.h"

#include "breakpad/breakpad.h"
#include "debugfile/formats.h"
#include "debugfile/search.h"
#include "pe/pe.h"

enum {
    GUID_SIZE = 16,
    ID_ROOM = 2 * PDB_ID_SIZE + 1,
    ID_SPELLINGS = 3,
    BREAKPAD_LAST_PUBLIC_SIZE = 4 << 10,
};

struct module_symbols {
    struct breakpad symbols;
    uint64_t base;
};

struct store_search {
    struct search *search;
    struct name_query *query;
    const char *folder; /* "libshop.so" or "shop.pdb". */
    const char *stem;   /* "libshop.so" or "shop". */
    char ids[ID_SPELLINGS][ID_ROOM];
};

/* The module's file may be missing, so its ID is spelled in the way of each format. */
static void ids_spell(const struct build_id *id, char ids[ID_SPELLINGS][ID_ROOM])
{
    /* The first three fields of a GUID are little-endian, and those of a Mach-O UUID are not. */
    static const uint8_t uuid_order[] = {3, 2, 1, 0, 5, 4, 7, 6};
    uint8_t bytes[ID_SPELLINGS][PDB_ID_SIZE] = {{0}};
    for (size_t i = 0; i < ID_SPELLINGS; i++)
        memcpy(bytes[i], id->bytes, min_size(id->size, i == 0 ? PDB_ID_SIZE : GUID_SIZE));
    for (size_t i = 0; i < sizeof uuid_order; i++)
        bytes[2][i] = bytes[1][uuid_order[i]];
    for (size_t i = 0; i < ID_SPELLINGS; i++) {
        struct text text = text_over(ids[i], ID_ROOM);
        text_add_pdb_id(&text, bytes[i]);
    }
}

static bool has_windows_suffix(const char *name, size_t length)
{
    static const char suffixes[][5] = {".exe", ".dll", ".pdb", ".EXE", ".DLL", ".PDB"};
    for (size_t i = 0; length > strlen(".exe") && i < COUNT_OF(suffixes); i++)
        if (strcmp(name + length - strlen(".exe"), suffixes[i]) == 0)
            return true;
    return false;
}

/* Returns false if there is no memory. */
static bool names_choose(struct store_search *store, const char *path)
{
    const char *name = path_file_name(path);
    size_t length = strlen(name);
    store->folder = store->stem = name;
    if (!has_windows_suffix(name, length))
        return true;
    length -= strlen(".exe");
    char *folder = arena_copy_string(&store->search->arena, name, strlen(name));
    store->folder = folder;
    store->stem = arena_copy_string(&store->search->arena, name, length);
    if (folder)
        memcpy(folder + length, ".pdb", sizeof ".pdb");
    return folder && store->stem;
}

static void id_search(struct store_search *store, const char *root)
{
    for (size_t i = 0; store->search->id.size && i < ID_SPELLINGS; i++)
        search_try(store->search, root, "/", store->folder, "/", store->ids[i], "/", store->stem,
                   ".sym");
}

/* With no ID to go by, the only build that has symbols is taken to be the one meant. */
static void only_build_search(struct store_search *store, const char *root)
{
    struct search *search = store->search;
    struct vector builds = {0};
    text_add(&search->text, root);
    text_add(&search->text, "/");
    text_add(&search->text, store->folder);
    search_note(search, folder_list(search->path, &builds, &search->arena));
    if (builds.count > 1 && !store->query->files.image) {
        files_warn(search->files, search->path, "the folder", UNSPOOL_ERROR_EXISTS);
        store->query->has_warned = true;
    }
    search->text = text_over(search->path, sizeof search->path);
    if (builds.count == 1)
        search_try(search, *(const char **)builds.items, "/", store->stem, ".sym");
}

static void stores_search(struct store_search *store, bool is_preferred)
{
    struct search *search = store->search;
    const char *const *roots = store->query->files.options->breakpad_folders;
    for (; is_preferred && *roots && !search->is_done; roots++) {
        id_search(store, *roots);
        if (!search->is_done && !store->query->is_identified)
            only_build_search(store, *roots);
        search_try(search, *roots, "/", store->stem, ".sym");
    }
    const char *root;
    for (size_t i = 0; !is_preferred && (root = search_folder(search, i)); i++)
        if (strcmp(root, SYSTEM_DEBUG_FOLDER) != 0)
            id_search(store, root);
}

static int file_find(struct store_search *store, bool is_preferred, struct image **image)
{
    store->search = search_start(&store->query->files, PROOF_BY_CALLER);
    if (!store->search)
        return UNSPOOL_ERROR_NO_MEMORY;
    /* A Windows module is kept under its PDB's name, which is nearly always its own. */
    const struct image *own = store->query->files.image;
    const char *paths[] = {own && own->pe ? own->pe->pdb_path : NULL, store->query->files.path};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        if (paths[i] && names_choose(store, paths[i]))
            stores_search(store, is_preferred);
        else if (paths[i])
            search_note(store->search, UNSPOOL_ERROR_NO_MEMORY);
    }
    return search_end(store->search, image);
}

/* A file that does not state a whole ID is taken on trust. */
static bool is_other_build(const struct store_search *store, const struct breakpad *symbols)
{
    size_t length = strcspn(symbols->id, " ");
    for (size_t i = 0; i < ID_SPELLINGS; i++)
        if (strlen(store->ids[i]) == length && memcmp(store->ids[i], symbols->id, length) == 0)
            return false;
    return store->query->is_identified && length > 2 * GUID_SIZE;
}

static void *symbols_open(struct name_query *query, bool is_preferred)
{
    const struct module_files *files = &query->files;
    struct store_search store = {.query = query};
    ids_spell(files->build_id, store.ids);
    bool is_given = !is_preferred && !query->space && files->error == UNSPOOL_ERROR_BAD_ELF;
    struct image *image = NULL;
    int error =
        is_given ? image_open_file(files->path, &image) : file_find(&store, is_preferred, &image);
    image = query_keep(query, error, image);
    struct module_symbols *module = image ? query_allocate(query, sizeof *module) : NULL;
    if (!module)
        return NULL;

    error = breakpad_open(&module->symbols, &image->file.source, &query->arena);
    if (!error && is_other_build(&store, &module->symbols))
        error = UNSPOOL_ERROR_MISMATCH;
    if (!is_given || error != UNSPOOL_ERROR_BAD_DATA)
        query_note(query, error, image->path, NULL);
    uint64_t end;
    if (files->image)
        image_extent(files->image, &module->base, &end);
    return error ? NULL : module;
}

static void *preferred_open(struct name_query *query)
{
    const struct module_files *files = &query->files;
    return files->options->breakpad_folders && files->path[0] ? symbols_open(query, true) : NULL;
}

static void *other_open(struct name_query *query)
{
    const struct module_files *files = &query->files;
    bool may_exist = files->build_id->size || files->error == UNSPOOL_ERROR_BAD_ELF;
    return may_exist ? symbols_open(query, false) : NULL;
}

static void calls_find(void *state, struct name_query *query)
{
    const struct module_symbols *module = state;
    breakpad_find_calls(&module->symbols, query->address - module->base, query);
}

/* The last symbol ends with its section, or at a guess if the module's file is missing. */
static uint64_t last_symbol_end(const struct image *image, uint64_t start)
{
    struct object_section section;
    for (uint32_t i = 0; image && image_section_at(image, i, &section); i++)
        if (section.is_code && start - section.address < section.size)
            return section.address + section.size;
    return start + BREAKPAD_LAST_PUBLIC_SIZE;
}

static bool symbol_find(void *state, struct name_query *query, struct function_symbol *symbol)
{
    const struct module_symbols *module = state;
    bool is_endless;
    if (query->address < module->base ||
        !breakpad_find_symbol(&module->symbols, query->address - module->base, symbol, &is_endless))
        return false;
    symbol->start += module->base;
    return !is_endless || query->address < last_symbol_end(query->files.image, symbol->start);
}

const struct name_source preferred_breakpad_source = {
    .open = preferred_open, .find_calls = calls_find, .find_symbol = symbol_find};
const struct name_source breakpad_source = {
    .open = other_open, .find_calls = calls_find, .find_symbol = symbol_find};
