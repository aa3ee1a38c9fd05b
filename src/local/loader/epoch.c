/* Reads the loader's own count of objects. Its records of the objects themselves will not do:
 * dlclose frees them, and may unmap their memory. */
#include "local/loader/epoch.h"

#include "base/compiler.h"
#include "base/number.h"
#include "local/loader/loader.h"
#include "os/safe_read.h"

#include <link.h>
#include <pthread.h>
#include <stdatomic.h>

#ifdef __GLIBC__

/* dl_iterate_phdr reports these counters, but under a lock, and they have no public name. Since
 * glibc 2.4 they have been in this order, at the start of the loader's `_rtld_global`: sixteen
 * namespaces, the number of those in use, two or three recursive locks, and the number of loads. */
enum {
    NAMESPACES = 16,
    LARGEST_NAMESPACE = 512
};

/* How a namespace begins. */
struct namespace_head {
    const struct link_map *first;
    unsigned objects;
};

/* A static program has one namespace, and can name both. */
extern __attribute__((weak)) struct namespace_head _dl_ns;
extern __attribute__((weak)) unsigned long long _dl_load_adds;

enum {
    NOT_YET_KNOWN = 1
};

/* Whoever looks finds the same. Release on `loads` publishes the others. */
static struct {
    atomic_uintptr_t loads; /* The address of that counter, or 0 if it cannot be found. */
    atomic_uintptr_t namespaces;
    atomic_size_t namespace_size;
} counters = {.loads = NOT_YET_KNOWN};

UNCHECKED static bool is_recursive_lock(uintptr_t address, uintptr_t end)
{
    const volatile pthread_mutex_t *lock = pointer_to(address);
    return address + sizeof *lock + 2 * sizeof(uint64_t) <= end &&
           lock->__data.__kind == PTHREAD_MUTEX_RECURSIVE;
}

/* Returns the address of the number of loads if `head` starts the namespaces, or else 0. */
UNCHECKED static uintptr_t find_loads_after(uintptr_t head, uintptr_t end)
{
    for (size_t size = sizeof(struct namespace_head); size <= LARGEST_NAMESPACE;
         size += sizeof(size_t)) {
        const volatile size_t *in_use = pointer_to(head + NAMESPACES * size);
        uintptr_t at = (uintptr_t)(in_use + 1);
        unsigned locks = 0;
        for (; is_recursive_lock(at, end); at += sizeof(pthread_mutex_t))
            locks++;
        if (locks < 2 || *in_use - 1 >= NAMESPACES)
            continue;
        atomic_store_explicit(&counters.namespaces, head, memory_order_relaxed);
        atomic_store_explicit(&counters.namespace_size, size, memory_order_relaxed);
        return (uintptr_t)align_up(at, _Alignof(unsigned long long));
    }
    return 0;
}

UNCHECKED static uintptr_t search_segment(uintptr_t start, uintptr_t end)
{
    const struct link_map *program = loader_next_from_start_up(NULL);
    for (uintptr_t at = (uintptr_t)align_up(start, sizeof at);
         at + sizeof(struct namespace_head) <= end; at += sizeof at) {
        const volatile struct namespace_head *head = pointer_to(at);
        uintptr_t loads = head->first == program ? find_loads_after(at, end) : 0;
        if (loads && head->objects - 1 < *(const volatile unsigned long long *)pointer_to(loads))
            return loads;
    }
    return 0;
}

static COLD NOINLINE uintptr_t find_counters(void)
{
    if (&_dl_ns && &_dl_load_adds) {
        atomic_store_explicit(&counters.namespaces, (uintptr_t)&_dl_ns, memory_order_relaxed);
        return (uintptr_t)&_dl_load_adds;
    }
    uintptr_t base = loader_base();
    if (base == 0 || safe_probe(base) < 0)
        return 0;
    const ElfW(Ehdr) *header = pointer_to(base);
    const ElfW(Phdr) *segments = pointer_to(base + header->e_phoff);
    uintptr_t loads = 0;
    for (size_t i = header->e_phnum; i-- > 0 && !loads;)
        if (segments[i].p_type == PT_LOAD && (segments[i].p_flags & PF_W))
            loads = search_segment(base + segments[i].p_vaddr,
                                   base + segments[i].p_vaddr + segments[i].p_memsz);
    return loads;
}

/* The number of objects comes back to an old value only by a load, so it is read first. */
UNCHECKED uint64_t loader_epoch(void)
{
    uintptr_t loads = atomic_load_explicit(&counters.loads, memory_order_acquire);
    if (UNLIKELY(loads == NOT_YET_KNOWN)) {
        loads = find_counters();
        atomic_store_explicit(&counters.loads, loads, memory_order_release);
    }
    if (UNLIKELY(loads == 0))
        return 0;
    const char *first =
        pointer_to(atomic_load_explicit(&counters.namespaces, memory_order_relaxed));
    size_t size = atomic_load_explicit(&counters.namespace_size, memory_order_relaxed);
    size_t in_use = size ? *(const volatile size_t *)(const void *)(first + NAMESPACES * size) : 1;
    uint32_t objects = 0;
    for (size_t i = 0; i < in_use; i++) {
        const struct namespace_head *head = (const void *)(first + i * size);
        objects += __atomic_load_n(&head->objects, __ATOMIC_ACQUIRE);
    }
    return *(const volatile unsigned long long *)pointer_to(loads) << 32 | objects;
}

/* The loader raises its two counts one after the other, under the second of its locks. An epoch
 * that was read in between would hide one unloading. */
UNCHECKED bool loader_has_only_added(uint64_t earlier, uint64_t present)
{
    size_t size = atomic_load_explicit(&counters.namespace_size, memory_order_relaxed);
    if (present == 0 || size == 0 ||
        (uint32_t)((present >> 32) - present) != (uint32_t)((earlier >> 32) - earlier))
        return false;
    const pthread_mutex_t *locks =
        pointer_to(atomic_load_explicit(&counters.namespaces, memory_order_relaxed) +
                   NAMESPACES * size + sizeof(size_t));
    return __atomic_load_n(&locks[1].__data.__count, __ATOMIC_ACQUIRE) == 0 &&
           loader_epoch() == present;
}

#else

/* musl only appends to its list, so the last record stands for the whole. It takes back what a
 * failed dlopen added, but nothing that was there while it was idle. */
uint64_t loader_epoch(void)
{
    static _Atomic(const struct link_map *) known_last;
    const struct link_map *last = atomic_load(&known_last);
    if (!last && !(last = loader_next_from_start_up(NULL)))
        return loader_base() == 0; /* A static program loads nothing. */
    for (const struct link_map *next; (next = __atomic_load_n(&last->l_next, __ATOMIC_ACQUIRE));) {
        if (!loader_is_quiet() || !loader_record_is_there(next) ||
            next != __atomic_load_n(&last->l_next, __ATOMIC_ACQUIRE))
            return 0;
        last = next;
        atomic_store(&known_last, last);
    }
    return (uintptr_t)last;
}

/* Only an object of a dlopen that is under way is ever asked about, and that one may go. */
bool loader_has_only_added(uint64_t earlier, uint64_t present)
{
    (void)earlier, (void)present;
    return false;
}

#endif
