/* Finds DWARF in the object files that a Mach-O file's debug map names.
 *
 * The map gives a function's object file and its symbol. That symbol's address in the object file
 * is the one that the DWARF there uses, with no relocation. */
#include "dwarf/source.h"

#include "base/hash.h"
#include "dwarf/calls.h"
#include "macho/archive.h"
#include "macho/symbols.h"
#include "os/clock.h"

enum {
    COPYING_NANOSECONDS = 2000000000,
};

/* An object file, by itself or in an archive. */
struct object_file {
    struct object_file *same_name; /* Members of an archive may share a name. */
    const struct image *image;
    uint64_t offset;
    /* It ends with the member, so that a damaged one cannot lead into the rest of the archive. */
    struct source bytes;
    uint64_t modified; /* In seconds. */

    bool is_read;
    int error;
    struct macho macho;
    struct map functions; /* Of struct interval, by the hash of a name. */
    struct dwarf_context context;
    struct dwarf *dwarf;
};

/* A file that the map names, in one of the places where it may be. */
struct object_container {
    struct object_container *next;
    unsigned next_place;
    struct map members; /* By the hash of their names. A lone object file's is "". */
};

struct debug_map {
    struct name_query *query;
    const struct image *image;
    struct macho_symbols *symbols;
    struct map containers; /* By the hash of the path. Each list starts with an empty one. */
};

static uint64_t name_key(const char *name, size_t length)
{
    return hash_bytes(0, name, length);
}

static bool map_add(struct name_query *query, struct map *map, uint64_t key, void *value)
{
    bool is_added = value && map_put(map, key, value, &query->arena);
    if (!is_added)
        query_note(query, UNSPOOL_ERROR_NO_MEMORY, query->files.path, "the debug map");
    return is_added;
}

static int member_read(const struct source *source, uint64_t offset, void *buffer, size_t size)
{
    const struct object_file *object = CONTAINER_OF(source, const struct object_file, bytes);
    return source_read(&object->image->file.source, object->offset + offset, buffer, size);
}

static bool member_add(struct name_query *query, struct object_container *container,
                       const struct image *image, const struct archive_member *member)
{
    uint64_t key = name_key(member->name, strlen(member->name));
    struct object_file *object = query_allocate(query, sizeof *object);
    if (object) {
        object->same_name = map_get(&container->members, key);
        object->image = image;
        object->offset = member->offset;
        uint64_t rest = image->file.source.size - min_u64(member->offset, image->file.source.size);
        object->bytes = (struct source){.size = min_u64(member->size, rest), .read = member_read};
        object->modified = member->modified;
    }
    return map_add(query, &container->members, key, object);
}

static NOINLINE void members_list(const struct debug_map *map, struct object_container *container,
                                  const struct image *image)
{
    const struct macho *linked = map->image->macho;
    const struct source *source = &image->file.source;
    struct macho_slice slice;
    for (uint32_t i = 0; macho_slice_at(source, i, &slice); i++) {
        if (slice.cpu != 0 && slice.cpu != linked->cpu)
            continue;
        struct archive_walk walk;
        struct archive_member member = {
            .modified = image->file.stamp.modified / NANOSECONDS_PER_SECOND,
            .offset = slice.offset,
            .size = slice.size,
        };
        if (!archive_start(&walk, source, &slice))
            member_add(map->query, container, image, &member);
        else
            while (archive_next(&walk, &member) &&
                   member_add(map->query, container, image, &member))
                continue;
    }
}

/* Returns the file in the next place that has one, or NULL. */
static struct object_container *container_next(const struct debug_map *map,
                                               struct object_container *last, const char *path,
                                               size_t length)
{
    struct name_query *query = map->query;
    if (last->next || last->next_place == UINT32_MAX)
        return last->next;
    struct object_container *next = query_allocate(query, sizeof *next + length + 1);
    if (!next)
        return NULL;
    next->next_place = last->next_place;
    struct image *image = NULL;
    int error = files_find_built(&query->files, NULL, memcpy(next + 1, path, length),
                                 &next->next_place, &image);
    if (query_keep(query, error, image))
        members_list(map, next, image);
    if (error_is_transient(query->trouble))
        return NULL;
    last->next_place = UINT32_MAX;
    return last->next = error ? NULL : next;
}

static int object_read(struct object_file *object, struct name_query *query)
{
    const struct source *source = &object->bytes;
    int error = macho_open(&object->macho, source, 0, &query->arena);
    if (!error)
        error = macho_index_symbols(&object->macho, &query->arena);
    if (error)
        return error == UNSPOOL_ERROR_NOT_FOUND ? UNSPOOL_ERROR_UNSUPPORTED : error;

    const struct macho_symbols *symbols = object->macho.index;
    struct interval *functions = symbols->functions.all.items;
    for (size_t i = 0; i < symbols->functions.all.count; i++) {
        const char *name = macho_symbol_name(symbols, &functions[i]);
        if (name &&
            !map_add(query, &object->functions, name_key(name, strlen(name)), &functions[i]))
            return UNSPOOL_ERROR_NO_MEMORY;
    }
    object->context.arena = &query->arena;
    object->context.keeps_paths = query_has_flag(query, UNSPOOL_SYMBOLIZER_VERBATIM_PATHS);
    object->dwarf = dwarf_open_sections(&object->context, source, &object->macho.sections);
    return object->context.trouble;
}

/* An object file has no ID, only the time that the linker saw. Copying a build tree changes every
 * time, so a file with another time still counts if it is hardly newer than the module and the
 * function has kept its size. */
static bool is_linked_object(const struct debug_map *map, const struct macho_object_file *entry,
                             const struct object_file *object, bool has_same_size)
{
    uint64_t written = object->image->file.stamp.modified;
    uint64_t linked = map->image->file.stamp.modified;
    if (entry->modified != 0 && entry->modified == object->modified)
        return has_same_size || written <= linked;
    return has_same_size && written <= linked + COPYING_NANOSECONDS;
}

static bool has_function(struct dwarf *dwarf, uint64_t address)
{
    struct unit *unit = dwarf ? unit_for_address(dwarf, address, true) : NULL;
    return unit && call_find(unit, address);
}

/* Returns 0 after asking the object file's DWARF, or why it cannot be asked. */
static int object_ask(const struct debug_map *map, const struct macho_object_file *entry,
                      struct object_file *object, const struct interval *function)
{
    struct name_query *query = map->query;
    if (!object->is_read)
        object->error = object_read(object, query);
    object->is_read = !error_is_transient(object->error);
    object->context.trouble = 0;
    if (object->error)
        return object->error;
    const char *name = macho_symbol_name(map->symbols, function);
    const struct interval *own =
        name ? map_get(&object->functions, name_key(name, strlen(name))) : NULL;
    if (!own || object->macho.cpu != map->image->macho->cpu ||
        !is_linked_object(map, entry, object,
                          own->end - own->start == function->end - function->start))
        return UNSPOOL_ERROR_MISMATCH;
    if (object->dwarf)
        dwarf_find_calls(object->dwarf, own->start + (query->address - function->start), true,
                         query);
    /* The line table of an object file also covers the padding after each function. */
    const unspool_location *first = query->chain.items;
    if (query->chain.count == 1 && !first->function && has_function(object->dwarf, own->start)) {
        query->chain.count = 0;
        query->role = SYMBOL_IS_A_NEIGHBOUR;
    }
    dwarf_report(&object->context, entry->path, query);
    return 0;
}

/* Returns the empty container that heads the list for a path, or NULL. */
static struct object_container *containers_for(struct debug_map *map, const char *path,
                                               size_t length)
{
    struct object_container *head = map_get(&map->containers, name_key(path, length));
    if (head)
        return head;
    head = query_allocate(map->query, sizeof *head);
    return map_add(map->query, &map->containers, name_key(path, length), head) ? head : NULL;
}

static void map_find_calls(void *state, struct name_query *query)
{
    struct debug_map *map = state;
    const struct interval *function =
        intervals_find(&map->symbols->debug_map, query->address, &query->arena);
    if (!function)
        return;
    const struct macho_object_file *entry =
        (const struct macho_object_file *)map->symbols->object_files.items +
        (function->value >> 32);

    /* A member of an archive is written "libshop.a(cart.o)". */
    const char *path = entry->path;
    size_t length = strlen(path);
    const char *member = length > 0 && path[length - 1] == ')' ? strrchr(path, '(') : NULL;
    uint64_t key = member ? name_key(member + 1, strlen(member) - strlen("()")) : name_key("", 0);
    length = member ? (size_t)(member - path) : length;

    int error = UNSPOOL_ERROR_NOT_FOUND;
    struct object_container *container = containers_for(map, path, length);
    while (error && container && (container = container_next(map, container, path, length)))
        for (struct object_file *object = map_get(&container->members, key); error && object;
             object = object->same_name)
            error = object_ask(map, entry, object, function);
    query_note(query, error, path, NULL);
}

static void *map_open(struct name_query *query)
{
    const struct image *image = query->files.image;
    if (!image || !image->macho)
        return NULL;
    /* A .dSYM has all that the object files do. Any other debug file is a copy with its map. */
    const struct image *debug_file = query_debug_file(query);
    image = debug_file && debug_file->macho ? debug_file : image;
    int error = macho_index_symbols(image->macho, &query->arena);
    query_note(query, error, image->path, "the symbol table");
    struct debug_map *map = error ? NULL : query_allocate(query, sizeof *map);
    if (map)
        *map = (struct debug_map){query, image, image->macho->index, {0}};
    return map;
}

const struct name_source debug_map_source = {.open = map_open, .find_calls = map_find_calls};
