/* Follows processes and threads from birth to end, and logs their samples. */
#include "cli/record/recording/recording.h"

#include "base/hash.h"
#include "base/path.h"
#include "cli/cli.h"
#include "cli/record/recording/deep_stack.h"
#include "cli/record/recording/generated.h"
#include "cli/record/recording/mappings.h"
#include "cli/record/recording/stacks.h"
#include "os/proc/procfs.h"
#include "os/system.h"
#include "unspool/probe.h"

#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* With the pid, it numbers the capability set that a process's facts belong to. */
#define PROCESS_SET_BASE UINT32_C(0x80000000)

int recording_open(struct recording *recording, int descriptor, uint64_t epoch)
{
    *recording = (struct recording){.epoch = epoch, .now = epoch, .round = 1, .memory_epoch = 1};
    int error = unspool_log_writer_open(descriptor, epoch, &recording->log);
    if (error)
        return error;
    recording->stacks = stack_log_open();
    must_succeed(unspool_file_set_open(&recording->file_set) == 0);
    return 0;
}

void recording_write(struct recording *recording, unspool_event *event)
{
    recording->now = max_u64(recording->now, event->time);
    event->time -= min_u64(event->time, recording->epoch);
    event->capability = UNSPOOL_NO_CAPABILITY;
    int error = unspool_log_write(recording->log, event);
    if (!recording->error)
        recording->error = error;
}

static void write_text(struct recording *recording, unspool_event event, const char *text,
                       size_t size)
{
    event.time = recording->now;
    event.text = text;
    event.text_size = size;
    recording_write(recording, &event);
}

static unspool_event process_fact(unspool_event_type type, int pid)
{
    return (unspool_event){.type = type,
                           .pid = (uint32_t)pid,
                           .tid = (uint32_t)pid,
                           .values = {PROCESS_SET_BASE | (uint32_t)pid}};
}

void recording_note(struct recording *recording, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (recording->is_live)
        cli_error("%s", text);
    write_text(recording, (unspool_event){.type = UNSPOOL_EVENT_NOTE}, text, strlen(text));
}

void recording_log_arguments(struct recording *recording, int pid, const char *text, size_t size)
{
    unspool_event set = process_fact(UNSPOOL_EVENT_CAPSET_CREATE, pid);
    set.values[1] = UNSPOOL_CAPSET_PROCESS;
    write_text(recording, set, NULL, 0);
    write_text(recording, process_fact(UNSPOOL_EVENT_ARGUMENTS, pid), text, size);
}

void recording_log_date(struct recording *recording, int pid, uint64_t date)
{
    unspool_event event = process_fact(UNSPOOL_EVENT_WALL_CLOCK, pid);
    recording->start_date = date;
    event.values[1] = date / SECOND;
    event.values[2] = date % SECOND;
    recording_write(recording, &event);
}

/* Names are logged with the first sample that needs them, since most are replaced before that. */
static void log_names(struct recording *recording, struct recorded_thread *thread)
{
    struct recorded_process *process = thread->process;
    unspool_event event = {.pid = (uint32_t)process->pid, .tid = (uint32_t)thread->tid};
    if (!process->is_program_logged) {
        event.type = UNSPOOL_EVENT_PROGRAM;
        write_text(recording, event, process->program, strlen(process->program));
    }
    if (!thread->is_name_logged && thread->name[0]) {
        event.type = UNSPOOL_EVENT_THREAD_LABEL;
        event.values[0] = event.tid;
        write_text(recording, event, thread->name, strlen(thread->name));
    }
    process->is_program_logged = thread->is_name_logged = true;
}

void recording_add_sample(struct recording *recording, struct recorded_thread *thread,
                          struct logged_stack stack, uint64_t time, uint64_t weight)
{
    log_names(recording, thread);
    unspool_event event = {.type = UNSPOOL_EVENT_SAMPLE,
                           .pid = (uint32_t)thread->process->pid,
                           .tid = (uint32_t)thread->tid,
                           .time = time,
                           .values = {weight, recording->clock, recording->period},
                           .stack = stack.frame,
                           .stop = stack.stop};
    recording_write(recording, &event);
    recording->samples++;
    recording->sampled_time += weight;
    thread->sampled_time += weight;
}

/* Each thread has a timer of its own, so the time after its last sample would be lost, and with it
 * the whole of a short process. When the kernel switches between relatives it may also hand over
 * the running timer, so one thread can be charged for another's time: that is carried forward. */
static void charge_tail(struct recording *recording, struct recorded_thread *thread)
{
    if (thread->counted_time == 0 || recording->clock != UNSPOOL_CLOCK_CPU)
        return;
    uint64_t charged = thread->sampled_time + recording->overcharge;
    recording->overcharge = charged - min_u64(charged, thread->counted_time);
    if (charged >= thread->counted_time)
        return;
    uint64_t tail = min_u64(thread->counted_time - charged, thread->longest_tail);
    struct logged_stack stack = thread->last_stack;
    if (!stack.frame) {
        stack = stack_log_placeholder(recording, thread, UNSPOOL_FRAME_NOT_SAMPLED);
        recording->stackless_time += tail;
    }
    recording_add_sample(recording, thread, stack, thread->last_time, tail);
}

static void process_discard_image(struct recording *recording, struct recorded_process *process)
{
    generated_finish(recording, process);
    unspool_space_close(process->snapshot);
    unspool_space_close(process->live);
    arena_release(&process->arena);
    const size_t kept = offsetof(struct recorded_process, arena);
    memset((char *)process + kept, 0, sizeof *process - kept);
}

/* Frees the threads that ended before `round`, and the process too if none is left. */
static void process_sweep(struct recording *recording, struct recorded_process *process,
                          uint64_t round)
{
    process->has_ended_threads = false;
    for (struct recorded_thread **link = &process->threads, *thread; (thread = *link);) {
        if (thread->ended_round == 0 || thread->ended_round >= round) {
            process->has_ended_threads |= thread->ended_round != 0;
            link = &thread->next;
            continue;
        }
        if (thread->polled)
            recording->end_polling(recording, thread);
        charge_tail(recording, thread);
        if (map_get(&recording->threads, (uint32_t)thread->tid) == thread)
            map_remove(&recording->threads, (uint32_t)thread->tid);
        *link = thread->next;
        deep_stack_free(thread->deep);
        free(thread);
    }
    if (process->threads)
        return;
    process_discard_image(recording, process);
    map_remove(&recording->processes, (uint32_t)process->pid);
    *(process->previous ? &process->previous->next : &recording->first_process) = process->next;
    if (process->next)
        process->next->previous = process->previous;
    free(process);
}

static void process_end(struct recording *recording, struct recorded_process *process)
{
    for (struct recorded_thread *thread = process->threads; thread; thread = thread->next)
        thread->ended_round = recording->round;
    process_sweep(recording, process, UINT64_MAX);
}

void recording_end_thread(struct recording *recording, struct recorded_thread *thread)
{
    thread->ended_round = recording->round;
    thread->last_time = recording->now;
    thread->process->has_ended_threads = true;
}

/* The kernel tells a thread's total time just after its end, which may be in the next round. */
void recording_end_round(struct recording *recording)
{
    for (struct recorded_process *process = recording->first_process, *next; process;
         process = next) {
        next = process->next;
        if (process->has_ended_threads)
            process_sweep(recording, process, recording->round);
    }
    recording->round++;
    recording->memory_epoch++;
}

int recording_close(struct recording *recording)
{
    while (recording->first_process)
        process_end(recording, recording->first_process);
    int error = unspool_log_writer_close(recording->log);
    stack_log_close(recording->stacks);
    unspool_file_set_close(recording->file_set);
    arena_release(&recording->arena);
    return recording->error ? recording->error : error;
}

static struct recorded_process *process_add(struct recording *recording, int pid)
{
    struct recorded_process *process = must_have(calloc(1, sizeof *process));
    process->pid = pid;
    process->next = recording->first_process;
    if (process->next)
        process->next->previous = process;
    recording->first_process = process;
    must_succeed(map_put(&recording->processes, (uint32_t)pid, process, &recording->arena));
    return process;
}

static struct recorded_thread *thread_add(struct recording *recording, int pid, int tid)
{
    struct recorded_process *process = map_get(&recording->processes, (uint32_t)pid);
    struct recorded_thread *thread = must_have(calloc(1, sizeof *thread));
    thread->tid = tid;
    thread->process = process ? process : process_add(recording, pid);
    thread->next = thread->process->threads;
    thread->process->threads = thread;
    must_succeed(map_put(&recording->threads, (uint32_t)tid, thread, &recording->arena));
    return thread;
}

struct recorded_thread *recording_thread(struct recording *recording, int pid, int tid)
{
    struct recorded_thread *thread = map_get(&recording->threads, (uint32_t)tid);
    return thread && thread->process->pid == pid ? thread : thread_add(recording, pid, tid);
}

void recording_fork(struct recording *recording, const struct recorded_thread *parent, int pid,
                    int tid)
{
    const struct recorded_process *origin = parent->process;
    struct recorded_process *process = map_get(&recording->processes, (uint32_t)pid);
    if (process && process != origin) /* An earlier process had this ID. */
        process_end(recording, process);
    struct recorded_thread *thread = thread_add(recording, pid, tid);
    thread_set_name(thread, parent->name);
    if (thread->process == origin)
        return;
    process_set_program(thread->process, origin->program, "");
    mappings_inherit(thread->process, origin);
}

void recording_exec(struct recording *recording, struct recorded_thread *thread, const char *name)
{
    struct recorded_process *process = thread->process;
    for (struct recorded_thread *other = process->threads; other; other = other->next) {
        if (!other->ended_round)
            recording_end_thread(recording, other);
    }
    /* Whichever thread made the call now has the main thread's ID. */
    thread->ended_round = 0;
    thread->last_stack = (struct logged_stack){0};
    deep_stack_free(thread->deep);
    thread->deep = NULL;
    thread_set_name(thread, name);
    /* Most children call exec before any sample, and then the arena holds only the mappings. */
    if (process->snapshot || process->is_live_tried)
        process_discard_image(recording, process);
    process->mappings.count = 0;
    process_set_program(process, name, "");
    process->awaits_executable = true;
}

void thread_set_name(struct recorded_thread *thread, const char *name)
{
    if (strncmp(thread->name, name, sizeof thread->name - 1) == 0)
        return;
    snprintf(thread->name, sizeof thread->name, "%s", name);
    thread->is_name_logged = false;
}

void process_set_program(struct recorded_process *process, const char *name, const char *path)
{
    const size_t longest = THREAD_NAME_SIZE - 1;
    char program[PROGRAM_NAME_SIZE];
    bool is_cut = strlen(name) == longest && strncmp(name, path_last_name(path), longest) == 0;
    snprintf(program, sizeof program, "%s", is_cut || !*name ? path_last_name(path) : name);
    process->is_program_logged &= strcmp(program, process->program) == 0;
    memcpy(process->program, program, sizeof program);
}

void process_read_program(struct recorded_process *process, int tid)
{
    char path[PATH_MAX], name[THREAD_NAME_SIZE];
    if (system_read_link(procfs_path(tid, "exe").text, path, sizeof path) != 0)
        return;
    const uint64_t hash = hash_bytes(0, path, strlen(path));
    if (hash == process->executable_hash)
        return;
    process->executable_hash = hash;
    procfs_read_name(process->pid, name, sizeof name);
    process_set_program(process, name, path);
}
