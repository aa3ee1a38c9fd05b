/* Finds loaded objects through _dl_find_object, or else the list that debuggers use (link.h).
 *
 * dl_iterate_phdr is of no use: it takes a lock. The list can change under us, so the part past the
 * objects loaded at start-up is read only through the kernel. */
#include "local/loader/loader.h"

#include "base/number.h"
#include "local/loader/epoch.h"
#include "os/safe_read.h"
#include "os/system.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>

enum {
    OBJECTS_LIMIT = 1 << 16,
    HEADER_SEARCH_PAGES = 1 << 14,
};

enum attempt {
    BY_FIND_OBJECT,
    AS_PROGRAM,
    AS_VDSO,
    BY_LIST,
    ATTEMPTS
};

/* struct r_debug_extended: from version 2, it chains the namespaces of dlmopen. */
struct debug_list {
    struct r_debug base;
    uintptr_t next;
};

#ifdef DLFO_STRUCT_HAS_EH_DBASE
#pragma weak _dl_find_object
int (*loader_find_object)(void *, struct dl_find_object *) = _dl_find_object;
#else
int (*loader_find_object)(void *, struct dl_find_object *);
struct dl_find_object {
    void *dlfo_map_start, *dlfo_map_end;
    struct link_map *dlfo_link_map;
};
#endif

#ifdef __GLIBC__
static const bool dlclose_unloads = true;
static const bool records_can_be_lost = false;

#pragma weak _r_debug
static const struct r_debug *exported_debug_list(void)
{
    return &_r_debug;
}
#else
static const bool dlclose_unloads = false; /* musl's does nothing. */
/* Its heap starts in the spare ends of libraries' data pages, which go if a file is cut short. */
static const bool records_can_be_lost = true;

extern __attribute__((weak)) struct r_debug *_dl_debug_addr;
static const struct r_debug *exported_debug_list(void)
{
    return &_dl_debug_addr ? _dl_debug_addr : NULL;
}
#endif

/* These are the same whoever works them out, so they need no ordering. Not starting at 0 keeps them
 * off the untouched pages of .bss. */
enum {
    NOT_YET_KNOWN = 1
};
static atomic_uintptr_t program_header = NOT_YET_KNOWN;
static atomic_uintptr_t debug_list = NOT_YET_KNOWN;

/* The last epoch in which _dl_find_object knew every listed object. It is a hint of its own. */
static _Atomic uint64_t settled_epoch = NOT_YET_KNOWN;

static bool starts_with_magic(uintptr_t address)
{
    char magic[SELFMAG];
    return safe_read_by_pipe(address, magic, sizeof magic) == 0 &&
           memcmp(magic, ELFMAG, SELFMAG) == 0;
}

/* Program headers follow the ELF header, unless a tool such as patchelf has moved them. */
static uintptr_t find_program_header(void)
{
    uintptr_t table = system_auxiliary(AT_PHDR);
    const ElfW(Phdr) *segments = pointer_to(table);
    size_t count = table ? system_auxiliary(AT_PHNUM) : 0;
    const ElfW(Phdr) *self = NULL;
    for (size_t i = 0; i < count; i++) {
        if (segments[i].p_type == PT_PHDR)
            self = &segments[i];
        else if (segments[i].p_type == PT_LOAD && self && segments[i].p_offset == 0)
            return table - self->p_vaddr + segments[i].p_vaddr;
    }
    uintptr_t page = (uintptr_t)align_down(table, SMALLEST_PAGE_SIZE);
    return table && memcmp(pointer_to(page), ELFMAG, SELFMAG) == 0 ? page : 0;
}

static uintptr_t get_program_header(void)
{
    uintptr_t header = atomic_load_explicit(&program_header, memory_order_relaxed);
    if (header == NOT_YET_KNOWN) {
        header = find_program_header();
        atomic_store_explicit(&program_header, header, memory_order_relaxed);
    }
    return header;
}

/* DT_DEBUG comes first: a program that names _r_debug gets a copy, which goes stale. But there is
 * none in a static program or a read-only dynamic section. And when musl's loader is run as a
 * command, AT_PHDR goes on describing the loader. */
static const struct r_debug *find_debug_list(void)
{
    const ElfW(Phdr) *segments = pointer_to(system_auxiliary(AT_PHDR));
    size_t count = get_program_header() ? system_auxiliary(AT_PHNUM) : 0;
    uintptr_t bias = 0;
    for (size_t i = 0; i < count; i++)
        if (segments[i].p_type == PT_LOAD && segments[i].p_offset == 0)
            bias = get_program_header() - segments[i].p_vaddr;
    for (size_t i = 0; i < count; i++) {
        if (segments[i].p_type != PT_DYNAMIC)
            continue;
        for (const ElfW(Dyn) *entry = pointer_to(bias + segments[i].p_vaddr); entry->d_tag; entry++)
            if (entry->d_tag == DT_DEBUG)
                return pointer_to(entry->d_un.d_ptr);
    }
    return exported_debug_list();
}

static const volatile struct r_debug *get_debug_list(void)
{
    uintptr_t list = atomic_load_explicit(&debug_list, memory_order_relaxed);
    /* The loader may not have filled in DT_DEBUG yet, so its absence is not kept. */
    if (list == NOT_YET_KNOWN && (list = (uintptr_t)find_debug_list()) != 0)
        atomic_store_explicit(&debug_list, list, memory_order_relaxed);
    return pointer_to(list);
}

/* Each namespace has a list of its own. The loader never frees their heads. */
static const volatile struct debug_list *first_list(void)
{
    return (const volatile struct debug_list *)get_debug_list();
}

static const volatile struct debug_list *next_list(const volatile struct debug_list *list)
{
    return list->base.r_version >= 2 ? pointer_to(list->next) : NULL;
}

bool loader_is_quiet(void)
{
    for (const volatile struct debug_list *list = first_list(); list; list = next_list(list))
        if (list->base.r_state != RT_CONSISTENT)
            return false;
    return true;
}

/* glibc has this from version 2.32. */
extern __attribute__((weak)) char __libc_single_threaded;

bool loader_is_ours(void)
{
    return &__libc_single_threaded && __libc_single_threaded && loader_is_quiet();
}

bool loader_record_is_there(const struct link_map *map)
{
    return !records_can_be_lost || safe_probe((uintptr_t)map) != UNSPOOL_ERROR_UNREADABLE;
}

/* The loader is itself an object of start-up, and dlopen only appends, so all before it are too.
 * Those of start-up that come after it cannot be told from the rest, and are merely checked. */
const struct link_map *loader_next_from_start_up(const struct link_map *map)
{
    const volatile struct r_debug *list = get_debug_list();
    if (!list)
        return NULL;
    if (!map)
        return list->r_map;
    /* A static program has no loader. */
    const struct link_map *next =
        list->r_ldbase == 0 || map->l_addr == list->r_ldbase ? NULL : map->l_next;
    return next && loader_record_is_there(next) ? next : NULL;
}

static bool is_from_start_up(uintptr_t link_map)
{
    for (const struct link_map *map = NULL; (map = loader_next_from_start_up(map));)
        if ((uintptr_t)map == link_map)
            return true;
    return false;
}

uintptr_t loader_base(void)
{
    const volatile struct r_debug *list = get_debug_list();
    return list ? list->r_ldbase : 0;
}

/* Returns 1, 0 if there is no object at `address`, or -1 if this C library cannot say so quickly.
 */
static int loader_find(uintptr_t address, struct loaded_object *object)
{
    struct dl_find_object found;
    if (!loader_find_object)
        return -1;
    if (loader_find_object(pointer_to(address), &found) != 0)
        return 0;
    object->header = (uintptr_t)found.dlfo_map_start;
    object->link_map = (uintptr_t)found.dlfo_link_map;
    object->is_lasting = object->is_program = object->is_vdso = false;
    object->is_relocated = true;
    return 1;
}

/* Without _dl_find_object, an object is listed if the record before its own leads to it. */
bool loader_still_lists(uintptr_t link_map, uintptr_t address)
{
    struct loaded_object object;
    if (loader_find(address, &object) > 0)
        return object.link_map == link_map;
    for (const volatile struct debug_list *list = first_list(); list; list = next_list(list))
        if ((uintptr_t)list->base.r_map == link_map)
            return true;
    struct link_map map;
    return safe_read_by_pipe(link_map, &map, sizeof map) == 0 &&
           safe_read_by_pipe((uintptr_t)map.l_prev, &map, sizeof map) == 0 &&
           (uintptr_t)map.l_next == link_map;
}

uintptr_t loader_name_of(uintptr_t link_map)
{
    struct link_map map;
    return link_map && safe_read_by_pipe(link_map, &map, sizeof map) == 0 ? (uintptr_t)map.l_name
                                                                          : 0;
}

/* The dynamic section follows the code in every linker's layout. */
static bool is_better_match(const struct link_map *map, const struct link_map *best,
                            uintptr_t address)
{
    if (map->l_addr > address && map->l_addr <= (uintptr_t)map->l_ld)
        return false;
    bool is_before = address < (uintptr_t)map->l_ld;
    if (is_before != (address < (uintptr_t)best->l_ld) && best->l_ld)
        return is_before ? map->l_addr >= best->l_addr || map->l_addr == 0
                         : map->l_addr > best->l_addr;
    return !best->l_ld || (is_before ? map->l_ld < best->l_ld : map->l_ld > best->l_ld);
}

/* A search of the list. */
struct list_search {
    uintptr_t address;
    uintptr_t best_record; /* 0 if there is none yet. */
    struct link_map best;
    bool is_settled; /* _dl_find_object knows every object so far. */
};

static void consider(struct list_search *search, uintptr_t record, const struct link_map *map)
{
    if (map->l_ld && is_better_match(map, &search->best, search->address)) {
        search->best = *map;
        search->best_record = record;
    }
}

static void search_list(struct list_search *search)
{
    const struct link_map *last = NULL;
    for (const struct link_map *map = NULL; (map = loader_next_from_start_up(map)); last = map)
        consider(search, (uintptr_t)map, map);
    unsigned count = 0;
    for (const volatile struct debug_list *list = first_list(); list;
         list = next_list(list), last = NULL) {
        struct link_map map;
        for (uintptr_t at = (uintptr_t)(last ? last->l_next : list->base.r_map); at;
             at = (uintptr_t)map.l_next) {
            if (count++ >= OBJECTS_LIMIT || safe_read_by_pipe(at, &map, sizeof map) < 0) {
                search->is_settled = false;
                break;
            }
            consider(search, at, &map);
            search->is_settled &= loader_find((uintptr_t)map.l_ld, &(struct loaded_object){0}) > 0;
        }
    }
}

/* A library is nearly always linked at 0, which puts its header at its bias. */
static uintptr_t find_header(const struct link_map *map, uintptr_t address)
{
    if (starts_with_magic(map->l_addr))
        return map->l_addr;
    uintptr_t page =
        (uintptr_t)align_down(min_size(address, (uintptr_t)map->l_ld), SMALLEST_PAGE_SIZE);
    for (unsigned count = 0; count < HEADER_SEARCH_PAGES && safe_read_extent(page, 1) != 0;
         count++) {
        if (starts_with_magic(page))
            return page;
        page -= SMALLEST_PAGE_SIZE;
    }
    return 0;
}

/* Where _dl_find_object knows of nothing, the list adds only an object whose IFUNC resolvers are
 * running. So once a search has found none, generated code costs no other until the next load. */
static int suggest_from_list(uintptr_t address, struct loaded_object *object)
{
    uint64_t epoch = loader_epoch();
    bool is_unknown = loader_find(address, object) == 0;
    if (address < SMALLEST_PAGE_SIZE ||
        (is_unknown && epoch == atomic_load_explicit(&settled_epoch, memory_order_relaxed)))
        return 0;
    struct list_search search = {.address = address, .is_settled = is_unknown && epoch != 0};
    search_list(&search);
    if (search.is_settled) {
        atomic_store_explicit(&settled_epoch, epoch, memory_order_relaxed);
        return 0;
    }
    *object = (struct loaded_object){.link_map = search.best_record};
    /* The program has had its own attempt, unless the loader was run as a command. If it is not
     * position-independent, the search for its header would cross all of it. */
    bool is_tried = !object->link_map || (object->link_map == (uintptr_t)get_debug_list()->r_map &&
                                          system_auxiliary(AT_BASE) != 0);
    object->header = is_tried ? 0 : find_header(&search.best, address);
    /* If its header is not loaded, any address in it will do. */
    if (!is_tried && !object->header &&
        range_holds(search.best.l_addr, (uintptr_t)search.best.l_ld, address))
        object->header = (uintptr_t)search.best.l_ld;
    return object->header != 0;
}

static int suggest_from_find_object(uintptr_t address, struct loaded_object *object)
{
    if (loader_find(address, object) <= 0)
        return 0;
    /* For a program or a loader with gaps it gives one segment, whose start is no header. Later
     * attempts find those. A program's entry is the head of the list. */
    const volatile struct r_debug *list = get_debug_list();
    bool is_program =
        list ? object->link_map == (uintptr_t)list->r_map : !starts_with_magic(object->header);
    return !is_program && object->header != get_program_header() &&
           object->header != system_auxiliary(AT_SYSINFO_EHDR);
}

/* Even musl unloads what a dlopen has listed, if that fails. It has run none of it by then. */
static bool is_all_kept(bool is_running)
{
    return !dlclose_unloads && (is_running || loader_is_quiet());
}

int loader_suggest(uintptr_t address, bool is_running, unsigned attempt,
                   struct loaded_object *object)
{
    if (attempt >= ATTEMPTS)
        return -1;
    if (attempt == AS_PROGRAM || attempt == AS_VDSO) {
        *object = (struct loaded_object){.header = attempt == AS_PROGRAM
                                                       ? get_program_header()
                                                       : system_auxiliary(AT_SYSINFO_EHDR),
                                         .is_lasting = true,
                                         .is_program = attempt == AS_PROGRAM,
                                         .is_vdso = attempt == AS_VDSO};
        return object->header != 0 && object->header <= address;
    }
    bool was_kept = is_all_kept(is_running);
    int result = attempt == BY_FIND_OBJECT ? suggest_from_find_object(address, object)
                                           : suggest_from_list(address, object);
    if (result <= 0)
        return result;
    object->is_lasting =
        (was_kept && is_all_kept(is_running)) || is_from_start_up(object->link_map);
    object->is_relocated |= is_running || object->is_lasting;
    return result;
}
