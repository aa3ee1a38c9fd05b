/* What every source of names needs: memory, the chain, the demangler and the debug file. */
#include "debugfile/name_source.h"

#include "demangle/demangle.h"

enum {
    USUAL_DEMANGLED_SIZE = 1024,
};

/* These stand for a debug file that is not there, and for one that has been warned of. */
static struct image missing_file;
static struct image rejected_file;

void query_note(struct name_query *query, int error, const char *path, const char *part)
{
    /* A lack of memory or descriptors replaces any other error, because a later try may find a
     * better answer. */
    bool is_graver = error_is_transient(error) && query->trouble != UNSPOOL_ERROR_NO_MEMORY;
    if (error && (!query->trouble || is_graver)) {
        query->trouble = error;
        query->trouble_path = path;
        query->trouble_part = part;
    }
}

static void *memory_check(struct name_query *query, void *memory)
{
    if (!memory)
        query_note(query, UNSPOOL_ERROR_NO_MEMORY, query->files.path, "a name");
    return memory;
}

void *query_allocate(struct name_query *query, size_t size)
{
    return memory_check(query, arena_allocate(&query->arena, size));
}

unspool_location *query_add_call(struct name_query *query)
{
    unspool_location *call = vector_add(&query->chain, sizeof *call, &query->arena);
    if (call)
        *call = (unspool_location){0};
    return memory_check(query, call);
}

void query_reverse_chain(struct name_query *query)
{
    unspool_location *chain = query->chain.items;
    for (size_t outer = 0, end = query->chain.count; outer + 1 < end; outer++, end--) {
        unspool_location swapped = chain[outer];
        chain[outer] = chain[end - 1];
        chain[end - 1] = swapped;
    }
}

/* Returns `mangled` if it has no readable form, or NULL if there is no memory. */
static NOINLINE const char *demangler_call(struct name_query *query, const char *mangled)
{
    const unspool_symbolizer_options *options = query->files.options;
    /* A symbolizer maps memory anyway, so it can give our demangler room for the longest names. */
    unspool_demangler *demangle =
        options->demangle == unspool_demangle ? demangle_with_pages : options->demangle;
    char usual[USUAL_DEMANGLED_SIZE];
    size_t length = demangle(options->data, mangled, usual, sizeof usual);
    if (length == 0 || length > DEMANGLED_SIZE_MAX)
        return mangled;
    char *whole = query_allocate(query, length + 1);
    if (whole && length < sizeof usual)
        memcpy(whole, usual, length);
    else if (whole)
        demangle(options->data, mangled, whole, length + 1);
    return whole;
}

const char *query_demangle(struct name_query *query, const char *mangled)
{
    if (!mangled || !query->files.options->demangle)
        return NULL;
    const char *name = map_get(&query->readable_names, (uintptr_t)mangled);
    if (!name && (name = demangler_call(query, mangled)))
        map_put(&query->readable_names, (uintptr_t)mangled, (void *)name, &query->arena);
    return name == mangled ? NULL : name;
}

struct image *query_keep(struct name_query *query, int error, struct image *image)
{
    if (error_is_transient(error))
        query_note(query, error, query->files.path, "a debug file");
    if (error)
        return NULL;
    image->next = query->kept;
    return query->kept = image;
}

int found_debug_file(struct found_files *found, const struct module_files *files,
                     const struct image **image)
{
    /* Acquire: pairs with the exchange below. Threads that race each search, and one wins. */
    struct image *known = atomic_load_explicit(&found->debug_file, memory_order_acquire);
    if (!known) {
        struct image *opened = NULL;
        int error = files_find_debug_file(files, &opened);
        /* A miss is not remembered if the module's own file may open later, since its
         * .gnu_debuglink may then lead to a debug file. */
        if (error && (error_is_transient(error) || error_is_transient(files->error)))
            return error_is_transient(error) ? error : files->error;
        struct image *absent = error == UNSPOOL_ERROR_MISMATCH ? &rejected_file : &missing_file;
        if (atomic_compare_exchange_strong(&found->debug_file, &known, error ? absent : opened))
            known = error ? absent : opened;
        else
            image_close(opened);
    }
    if (known == &missing_file || known == &rejected_file)
        return known == &missing_file ? UNSPOOL_ERROR_NOT_FOUND : UNSPOOL_ERROR_MISMATCH;
    *image = known;
    return 0;
}

void found_release(struct found_files *found)
{
    struct arena *symbols = atomic_load(&found->loaded_symbols);
    if (symbols)
        arena_release(symbols);
    struct image *debug_file = atomic_load(&found->debug_file);
    if (debug_file != &missing_file && debug_file != &rejected_file)
        image_close(debug_file);
}

const struct image *query_debug_file(struct name_query *query)
{
    const struct image *image = NULL;
    int error = found_debug_file(&query->found, &query->files, &image);
    if (error_is_transient(error))
        query_note(query, error, query->files.path, "the debug file");
    return image;
}

void query_skip_debug_file(struct name_query *query)
{
    atomic_store(&query->found.debug_file, &missing_file);
}

void query_release(struct name_query *query)
{
    found_release(&query->found);
    for (struct image *image = query->kept, *next; image; image = next) {
        next = image->next;
        image_close(image);
    }
    arena_release(&query->arena);
}
