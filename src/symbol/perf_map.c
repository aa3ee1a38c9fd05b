/* Perf maps as a source of names: one that is given as a module, and this process's own. That of
 * another process comes with its registered code, since a walk needs it too. */
#include "base/path.h"
#include "symbol/sources.h"

#include "jit/perf_map.h"
#include "os/clock.h"
#include "os/proc/procfs.h"
#include "os/system.h"
#include "space/space.h"

#include <unistd.h>

static bool is_named_as_map(const char *path)
{
    const char *name = path_last_name(path);
    if (strncmp(name, "perf-", strlen("perf-")) != 0)
        return false;
    name += strlen("perf-");
    return strcmp(name + strspn(name, "0123456789"), ".map") == 0;
}

struct map_names {
    struct perf_map map;
    int process; /* Whose own map it is, which changes at a fork. */
};

static void *map_open(struct name_query *query)
{
    const struct module_files *files = &query->files;
    bool is_own = query->space && query->space->is_local && !files->path[0];
    bool is_given =
        !query->space && files->error == UNSPOOL_ERROR_BAD_ELF && is_named_as_map(files->path);
    struct map_names *names = is_own || is_given ? query_allocate(query, sizeof *names) : NULL;
    if (names && is_given)
        names->map =
            (struct perf_map){.arena = &query->arena, .path = files->path, .is_trusted = true};
    return names;
}

/* This process may have written more since the last address. Returns false if it has no map, as
 * most have not, so that they are spared the other system calls. */
static bool own_map_refresh(struct map_names *names, struct name_query *query)
{
    struct perf_map *map = &names->map;
    int process = system_program_id();
    if (process != names->process) {
        *map = (struct perf_map){.arena = &query->arena};
        names->process = perf_map_locate(map, NULL, process) == 0 ? process : 0;
    }
    struct file_stamp stamp;
    if (!map->path || file_stamp_path(map->path, &stamp) < 0)
        return false;
    map->owner = geteuid();
    if (map->not_before == 0)
        map->not_before = (int64_t)(procfs_read_start_time(process) / NANOSECONDS_PER_SECOND) -
                          PERF_MAP_TIME_SLACK;
    map->is_current = false;
    return true;
}

static bool symbol_find(void *state, struct name_query *query, struct function_symbol *symbol)
{
    struct map_names *names = state;
    struct perf_map *map = &names->map;
    if (!map->is_trusted && !own_map_refresh(names, query))
        return false;
    if (perf_map_update(map) && map->is_trusted)
        query_note(query, UNSPOOL_ERROR_LIMIT, map->path, NULL);
    const struct perf_symbol *found = perf_map_find(map, query->address);
    if (found)
        *symbol = (struct function_symbol){found->name, strlen(found->name), found->start};
    return found != NULL;
}

const struct name_source perf_map_source = {.open = map_open, .find_symbol = symbol_find};
