/* Logs the names of generated code. A JIT reuses its addresses, so a name is looked up again in
 * each round that meets it. A name may also come late: Java writes its perf map only as it exits.
 * Then it is logged with the time of the first sample that needed it. */
#include "cli/record/recording/generated.h"

#include "base/hash.h"
#include "cli/cli.h"
#include "cli/record/recording/mappings.h"
#include "os/clock.h"
#include "unspool/jit.h"
#include "unspool/symbol.h"

#include <sys/stat.h>
#include <unistd.h>

enum {
    /* Each look-up puts off the next epoch by this many times what it took, which holds their cost
     * near 1% of a CPU, up to LONGEST_REST. */
    REST_PER_LOOKUP = 100
};

#define LONGEST_REST (100 * MILLISECOND)
/* For a process that has named nothing so far. A name that comes late is not lost. */
#define LONGEST_UNNAMED_REST SECOND

static void log_name(struct recording *recording, const struct recorded_process *process,
                     uint64_t address, uint64_t time, const char *name)
{
    unspool_event event = {.type = UNSPOOL_EVENT_CODE_NAME,
                           .pid = (uint32_t)process->pid,
                           .tid = (uint32_t)process->pid,
                           .time = time,
                           .values = {address},
                           .text = name,
                           .text_size = strlen(name)};
    recording_write(recording, &event);
}

static void give_name(struct recording *recording, const struct recorded_process *process,
                      struct code_site *site, const char *name, uint64_t time)
{
    uint64_t hash = *name ? hash_bytes(0, name, strlen(name)) | 1 : 0;
    if (hash == site->name_hash)
        return;
    if (site->name_hash)
        site->since = time;
    site->name_hash = hash;
    log_name(recording, process, site->address, site->since, name);
}

static void look_up(struct recording *recording, struct recorded_process *process,
                    struct code_site *site, uint64_t time)
{
    char name[UNSPOOL_JIT_NAME_MAX + 1];
    unspool_procedure procedure;
    int error = unspool_function_name(process->live, site->address, name, sizeof name, NULL);
    /* A process that has ended names nothing, but its last samples still ran the code. */
    if (!error || error == UNSPOOL_ERROR_TRUNCATED)
        give_name(recording, process, site, name, time);
    else if (site->name_hash && unspool_space_read(process->live, site->address, name, 1) == 0)
        give_name(recording, process, site, "", time);
    site->has_rules = unspool_space_procedure(process->live, site->address, &procedure) == 0;
    site->epoch = process->code_epoch;
}

const struct code_site *generated_site(struct recording *recording,
                                       struct recorded_process *process, uint64_t address,
                                       uint64_t time)
{
    struct code_site *site = map_get(&process->code_sites, address);
    if (!site) {
        site = must_have(arena_allocate(&process->arena, sizeof *site));
        *site =
            (struct code_site){.address = address, .since = time, .older = process->newest_site};
        process->newest_site = site;
        must_succeed(map_put(&process->code_sites, address, site, &process->arena));
    }
    bool is_due = process->code_epoch_round != recording->round && time >= process->next_code_check;
    if ((!is_due && site->epoch == process->code_epoch) || !process_live_space(recording, process))
        return site;
    uint64_t start = monotonic_time();
    if (is_due) {
        if (process->snapshot) /* Otherwise the walk is in the live space, which is fresh. */
            unspool_space_refresh(process->live);
        process->code_epoch++;
        process->code_epoch_round = recording->round;
        process->next_code_check = time;
    }
    look_up(recording, process, site, time);
    uint64_t rest = REST_PER_LOOKUP * (monotonic_time() - start);
    process->names_code |= site->name_hash || site->has_rules;
    process->next_code_check =
        min_u64(process->next_code_check + rest,
                time + (process->names_code ? LONGEST_REST : LONGEST_UNNAMED_REST));
    return site;
}

/* Anyone may write to /tmp, and pids are reused. */
static bool is_own_perf_map(const struct recording *recording, const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           (status.st_uid == geteuid() || status.st_uid == 0) &&
           (uint64_t)status.st_mtime + 1 >= recording->start_date / SECOND;
}

/* This serves where there was no process to ask: it had ended, or the samples are perf's. */
static void name_from_perf_map(struct recording *recording, const struct recorded_process *process)
{
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", process->pid);
    const unspool_module map = {.path = path};
    unspool_symbolizer *symbolizer;
    if (!is_own_perf_map(recording, path) || unspool_symbolizer_open(NULL, NULL, &symbolizer) != 0)
        return;
    for (struct code_site *site = process->newest_site; site; site = site->older) {
        const unspool_location *chain;
        if (!site->name_hash &&
            unspool_symbolize_in_module(symbolizer, &map, site->address, &chain) > 0 &&
            chain->function)
            give_name(recording, process, site, chain->function, site->since);
    }
    unspool_symbolizer_close(symbolizer);
}

void generated_finish(struct recording *recording, struct recorded_process *process)
{
    bool lacks_names = false;
    if (process->live && process->newest_site)
        unspool_space_refresh(process->live);
    for (struct code_site *site = process->newest_site; site; site = site->older) {
        if (!site->name_hash && process->live)
            look_up(recording, process, site, site->since);
        lacks_names |= !site->name_hash;
    }
    if (lacks_names)
        name_from_perf_map(recording, process);
    /* A later program with this pid must not get the names. */
    for (const struct code_site *site = process->newest_site; site; site = site->older) {
        if (site->name_hash)
            log_name(recording, process, site->address, recording->now + 1, "");
    }
}
