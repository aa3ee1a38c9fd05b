/* libgcc's calls for registering and finding FDEs, on the registry of generated code.
 *
 * libgcc's own unwinder finds FDEs through _Unwind_Find_FDE, so it too sees all that is registered.
 * These calls cannot report an error: a section that the registry refuses is left out. */
#include "base/hash.h"
#include "eh/abi.h"
#include "unspool/jit.h"

#include <pthread.h>
#include <stdlib.h>

/* What we keep in the storage that a caller lends. */
struct object {
    const void *begin;
    bool is_table;
    struct object *children[2];
};

/* Nothing allocates under this lock. An allocator's own fork handler may run before ours, which
 * would then wait for a thread that waits for the allocator. */
static pthread_mutex_t objects_lock = PTHREAD_MUTEX_INITIALIZER;
/* A digital search tree: at each level, the next bit of the hash of `begin` chooses the child. */
static struct object *objects;

static void lock_objects(void)
{
    pthread_mutex_lock(&objects_lock);
}

static void unlock_objects(void)
{
    pthread_mutex_unlock(&objects_lock);
}

/* A child has none of the other threads, so it must not start with one's change half made. */
__attribute__((constructor)) static void hold_objects_across_forks(void)
{
    pthread_atfork(lock_objects, unlock_objects, unlock_objects);
}

/* Returns the link that leads to an object, or the empty one where it would go. */
static struct object **find_link(const void *begin)
{
    struct object **link = &objects;
    for (uint64_t path = hash_word(0, (uintptr_t)begin); *link && (*link)->begin != begin;
         path >>= 1)
        link = &(*link)->children[path & 1];
    return link;
}

/* Any leaf below an object has a path through it, and so can take its place. */
static void unlink_object(struct object **link)
{
    struct object *object = *link;
    struct object **last = link;
    while ((*last)->children[0] || (*last)->children[1])
        last = &(*last)->children[!(*last)->children[0]];
    struct object *leaf = *last;
    *last = NULL;
    if (leaf == object)
        return;
    memcpy(leaf->children, object->children, sizeof leaf->children);
    *link = leaf;
}

/* Returns false if an object has the same `begin`. That may be this very one, so it is left alone.
 */
static bool keep_object(struct object *object, const void *begin, bool is_table)
{
    lock_objects();
    struct object **link = find_link(begin);
    bool is_new = !*link;
    if (is_new) {
        *object = (struct object){.begin = begin, .is_table = is_table};
        *link = object;
    }
    unlock_objects();
    return is_new;
}

static struct object *take_object(const void *begin)
{
    lock_objects();
    struct object **link = find_link(begin);
    struct object *object = *link;
    if (object)
        unlink_object(link);
    unlock_objects();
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
    if (!object || !begin || !keep_object(object, begin, is_table))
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
