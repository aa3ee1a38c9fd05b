/* Measures and explains the CPU time that a recording missed. A profile that silently lacks part of
 * the time would mislead. */
#include "cli/record/accounting.h"

#include "base/number.h"
#include "base/text.h"
#include "os/proc/procfs.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    TOLERATED_SHARE = 20 /* One part in so many may be missing with no note. */
};

/* The kernel's own figures are in ticks of up to 10 ms. */
#define TOLERATED_TIME (30 * MILLISECOND)

static uint64_t nanoseconds_of_timeval(struct timeval time)
{
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_usec * 1000;
}

static double seconds_of(uint64_t nanoseconds)
{
    return (double)nanoseconds / (double)SECOND;
}

static void add_process_usage(struct cpu_usage *usage, int pid)
{
    const struct cpu_usage times = procfs_read_times(pid);
    usage->user += times.user;
    usage->system += times.system;
}

struct cpu_usage accounting_read_usage(const struct recording *recording)
{
    struct rusage reaped = {0};
    getrusage(RUSAGE_CHILDREN, &reaped);
    struct cpu_usage usage = {nanoseconds_of_timeval(reaped.ru_utime),
                              nanoseconds_of_timeval(reaped.ru_stime)};
    for (const struct recorded_process *process = recording->first_process; process;
         process = process->next)
        add_process_usage(&usage, process->pid);
    return usage;
}

void accounting_update(struct cpu_account *account, const struct recording *recording)
{
    const struct cpu_usage now = accounting_read_usage(recording);
    if (now.user + now.system > account->end.user + account->end.system)
        account->end = now;
}

__attribute__((format(printf, 2, 3))) static void add_reason(struct text *reasons,
                                                             const char *format, ...)
{
    char reason[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    text_add(reasons, reasons->length > 0 ? "; " : "");
    text_add(reasons, reason);
}

/* Gives each cause that accounts for a tenth of what is missing. */
static void explain_perf_events(struct text *reasons, const struct recording *recording,
                                uint64_t missing, uint64_t unseen_kernel_time)
{
    const uint64_t lost_time = recording->lost_samples * recording->period;
    if (unseen_kernel_time > missing / 10)
        add_reason(reasons,
                   "%.2f s was spent in the kernel, which takes root or "
                   "kernel.perf_event_paranoid=1 to sample",
                   seconds_of(unseen_kernel_time));
    if (recording->stackless_time > missing / 10)
        add_reason(reasons,
                   "%.2f s, shown as [not sampled], was in threads that ended before their first "
                   "sample (raise -F)",
                   seconds_of(recording->stackless_time));
    if (lost_time > missing / 10)
        add_reason(reasons,
                   "%" PRIu64 " samples were lost while the recorder was behind (lower -F)",
                   recording->lost_samples);
    if (unseen_kernel_time + recording->stackless_time + lost_time < missing - missing / 4)
        add_reason(reasons, "the kernel does not sample context switches, the end of a process, or "
                            "setuid programs");
}

void accounting_note_shortfall(struct recording *recording, const struct perf_sampler *perf,
                               const struct cpu_account *account)
{
    const struct cpu_usage start = account->start, end = account->end;
    const uint64_t system = end.system - min_u64(start.system, end.system);
    const uint64_t used = system + end.user - min_u64(start.user, end.user);
    const uint64_t sampled = recording->sampled_time - recording->stackless_time;
    const uint64_t missing = used - min_u64(sampled, used);
    if (recording->clock != UNSPOOL_CLOCK_CPU || missing <= used / TOLERATED_SHARE ||
        missing <= TOLERATED_TIME)
        return;
    char buffer[768];
    struct text reasons = text_over(buffer, sizeof buffer);
    if (perf)
        explain_perf_events(&reasons, recording, missing,
                            perf_sampler_sees_kernel(perf) ? 0 : system);
    else
        add_reason(&reasons, "ptrace misses threads that run only briefly, setuid programs, and "
                             "those that have another tracer");
    if (account->is_attached)
        add_reason(&reasons, "any children that were already running are not followed");
    recording_note(recording, "%.0f%% of the %.2f s of CPU time used was not sampled: %s",
                   100.0 * (double)missing / (double)used, seconds_of(used), buffer);
}

bool process_is_running(int pid)
{
    struct task_status status;
    return procfs_read_status(pid, &status) == 0 && (!status.has_exited || status.thread_count > 1);
}

void accounting_note_survivors(struct recording *recording)
{
    unsigned count = 0;
    int oldest = 0;
    for (const struct recorded_process *process = recording->first_process; process;
         process = process->next) {
        if (process_is_running(process->pid)) {
            count++;
            oldest = process->pid;
        }
    }
    if (count == 0)
        return;
    char name[THREAD_NAME_SIZE], others[32] = "";
    procfs_read_name(oldest, name, sizeof name);
    if (count > 1)
        snprintf(others, sizeof others, " and %u more", count - 1);
    recording_note(recording,
                   "the command left %s (pid %d)%s running in the background, where the recording "
                   "does not follow; use 'unspool record --pid %d'",
                   name, oldest, others, oldest);
}
