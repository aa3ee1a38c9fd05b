/* libgcc's calls for registering and finding FDEs, on the registry of generated code.
 *
 * libgcc's own unwinder finds FDEs through _Unwind_Find_FDE, so it too sees all that is registered.
 * These calls cannot report an error: a section that the registry refuses is left out. */
#include "base/number.h"
#include "eh/abi.h"
#include "unspool/jit.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

/* What we keep in the storage that a caller lends. */
struct object {
    const void *begin;
    bool is_table;
};

static pthread_mutex_t objects_lock = PTHREAD_MUTEX_INITIALIZER;
static void *objects; /* A search tree, by `begin`. */

static int compare_objects(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)((const struct object *)left)->begin;
    uintptr_t b = (uintptr_t)((const struct object *)right)->begin;
    return (a > b) - (a < b);
}

/* Returns false if there is no memory, or if an object has the same `begin`. */
static bool keep_object(struct object *object)
{
    pthread_mutex_lock(&objects_lock);
    struct object **node = tsearch(object, &objects, compare_objects);
    bool kept = node && *node == object;
    pthread_mutex_unlock(&objects_lock);
    return kept;
}

static struct object *take_object(const void *begin)
{
    const struct object key = {.begin = begin};
    pthread_mutex_lock(&objects_lock);
    struct object **node = tfind(&key, &objects, compare_objects);
    struct object *object = node ? *node : NULL;
    if (object)
        tdelete(&key, &objects, compare_objects);
    pthread_mutex_unlock(&objects_lock);
    return object;
}

static void add_section(const void *section)
{
    unspool_jit_add_eh_frame(section, SIZE_MAX);
}

static void remove_section(const void *section)
{
    unspool_jit_remove_eh_frame(section);
}

static void for_each_section(const struct object *object, void (*action)(const void *begin))
{
    if (!object->is_table) {
        action(object->begin);
        return;
    }
    for (const void *const *entry = object->begin; *entry; entry++)
        action(*entry);
}

static bool add_object(struct object *object, const void *begin, bool is_table)
{
    if (!object || !begin)
        return false;
    *object = (struct object){begin, is_table};
    if (!keep_object(object))
        return false;
    for_each_section(object, add_section);
    return true;
}

static struct object *remove_object(const void *begin)
{
    struct object *object = take_object(begin);
    if (object)
        for_each_section(object, remove_section);
    else
        remove_section(begin);
    return object;
}

void __register_frame(const void *section)
{
    add_section(section);
}

void __register_frame_info(const void *section, void *object)
{
    add_object(object, section, false);
}

void __register_frame_table(const void *table)
{
    struct object *object = malloc(sizeof *object);
    if (!add_object(object, table, true))
        free(object);
}

void __register_frame_info_table(const void *table, void *object)
{
    add_object(object, table, true);
}

/* The bases serve pointer encodings that no compiler for a supported target writes. */
void __register_frame_info_bases(const void *section, void *object, void *text, void *data)
{
    (void)text;
    (void)data;
    add_object(object, section, false);
}

void __register_frame_info_table_bases(const void *table, void *object, void *text, void *data)
{
    (void)text;
    (void)data;
    add_object(object, table, true);
}

void __deregister_frame(const void *begin)
{
    free(remove_object(begin));
}

void *__deregister_frame_info(const void *begin)
{
    return remove_object(begin);
}

void *__deregister_frame_info_bases(const void *begin)
{
    return remove_object(begin);
}

const void *_Unwind_Find_FDE(void *address, struct bases *bases)
{
    unspool_procedure procedure;
    if (unspool_space_procedure(unspool_space_local(), (uintptr_t)address, &procedure) < 0)
        return NULL;
    *bases = (struct bases){.function = (uintptr_t)procedure.start};
    return pointer_to(procedure.fde);
}

void *_Unwind_FindEnclosingFunction(void *return_address)
{
    unspool_procedure procedure;
    uintptr_t call = (uintptr_t)return_address - 1;
    if (unspool_space_procedure(unspool_space_local(), call, &procedure) < 0)
        return NULL;
    return pointer_to(procedure.start);
}
