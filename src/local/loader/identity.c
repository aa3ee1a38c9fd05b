/* A module's identity is the serial number of its load. Nothing in the module itself will do: a
 * build ID can be fixed by hand, and dlclose can unmap the page while we read it.
 *
 * The number is read only after something has been unloaded. Where there is no number, that ends
 * the module. Where the loader has no epoch either, a module is known by the file that it came
 * from, which is too slow to check in every walk, and so its rules are not cached. */
#include "local/loader/identity.h"

#include "base/hash.h"
#include "local/loader/epoch.h"
#include "local/loader/link_map.h"
#include "local/loader/path.h"
#include "os/safe_read.h"

/* The words of `identity`. */
enum {
    EPOCH,  /* The last in which it was seen to be loaded, or 0. */
    SERIAL, /* Plus 1, or 0 if there is none. */
    LINK_MAP,
    FILE_FINGERPRINT, /* A hash of where it came from, or 0 until that is first needed. */
};

/* Acquire and release: whoever sees a word of a slot's later occupant then sees the flush that
 * freed the slot, which guard_check_module relies on. The same goes for `start`. */
static uint64_t get_word(const struct module *module, unsigned index)
{
    return atomic_load_explicit(&module->identity[index], memory_order_acquire);
}

static void set_word(struct module *module, unsigned index, uint64_t word)
{
    atomic_store_explicit(&module->identity[index], word, memory_order_release);
}

/* A freed link_map keeps its number, so that counts only if the loader still lists it afterwards.
 */
static uint64_t read_serial(uintptr_t link_map, uintptr_t start)
{
    size_t offset = link_map_serial_offset();
    uint64_t serial;
    if (offset == 0 || safe_read_by_pipe(link_map + offset, &serial, sizeof serial) < 0 ||
        !loader_still_lists(link_map, start))
        return 0;
    return serial + 1;
}

void identity_record(struct module *module, const struct loaded_object *object)
{
    uint64_t epoch = object->is_lasting ? 0 : loader_epoch();
    /* Most processes never unload anything, and so never need the number. */
    bool is_sure = object->is_lasting || loader_has_only_added(EPOCH_AT_START, epoch);
    uint64_t serial = is_sure ? 0 : read_serial(object->link_map, object->header);
    /* The object was found before the epoch was read, and may have gone in between. */
    bool is_there = is_sure || serial || loader_still_lists(object->link_map, object->header);
    set_word(module, EPOCH, is_there ? epoch : 0);
    set_word(module, SERIAL, serial);
    set_word(module, LINK_MAP, object->link_map);
    set_word(module, FILE_FINGERPRINT, 0);
    module->lifetime = object->is_lasting ? MODULE_LASTING
                       : epoch || serial  ? MODULE_CHECKED
                                          : MODULE_UNCERTAIN;
}

uintptr_t identity_loader_name(const struct module *module)
{
    return loader_name_of((uintptr_t)get_word(module, LINK_MAP));
}

static bool is_from_same_file(struct module *module)
{
    uint64_t fingerprint = hash_word(path_fingerprint_name(identity_loader_name(module)),
                                     path_fingerprint_file(module)) |
                           1;
    uint64_t first = 0;
    return atomic_compare_exchange_strong(&module->identity[FILE_FINGERPRINT], &first,
                                          fingerprint) ||
           first == fingerprint;
}

static NOINLINE bool check_again(struct module *module, uint64_t epoch, enum module_use use)
{
    uintptr_t start = (uintptr_t)atomic_load_explicit(&module->start, memory_order_acquire);
    uintptr_t link_map = (uintptr_t)get_word(module, LINK_MAP);
    uint64_t seen = get_word(module, EPOCH);
    uint64_t serial = get_word(module, SERIAL);
    if (epoch == 0 && seen == 0 && serial == 0)
        return loader_still_lists(link_map, start) &&
               (use != USE_NAMES || is_from_same_file(module));
    if (!(seen && loader_has_only_added(seen, epoch)) &&
        !(serial && read_serial(link_map, start) == serial))
        return false;
    /* We hold no reference. A later occupant of the slot has a later epoch, and keeps it. */
    atomic_compare_exchange_strong(&module->identity[EPOCH], &seen, epoch);
    return true;
}

bool identity_is_current(unspool_space *space, struct module *module, enum module_use use)
{
    (void)space;
    uint64_t epoch = loader_epoch();
    return LIKELY(epoch != 0 && epoch == get_word(module, EPOCH)) ||
           check_again(module, epoch, use);
}
