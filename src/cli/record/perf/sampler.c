/* Opens perf events, and drains their rings. An inherited event can be mapped only if it is bound
 * to one CPU, so there is a ring for each, and their records are merged by time. A ring cannot fill
 * faster than its CPU's timer fires, so the rings are drained by the clock, and the kernel wakes us
 * only while samples need the process's memory at once. */
#include "cli/record/perf/sampler.h"

#include "base/number.h"
#include "cli/cli.h"
#include "cli/record/perf/records.h"
#include "cli/record/perf/registers.h"
#include "cli/record/recording/mappings.h"
#include "os/clock.h"
#include "os/proc/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define PERF_EVENT_IOC_SET_OUTPUT _IO('$', 5)

enum {
    STACK_COPY_SIZE = 65528, /* The most that the kernel takes. It trims that to fit a record. */
    RING_SIZE_MAX = 16 << 20,
    RING_SIZE_MIN = 128 << 10,
    /* What a user may lock for each CPU by default, less the ring's first page. */
    RING_SIZE_ALLOWANCE = 512 << 10,
    ALL_RINGS_SIZE = 32 << 20,
    COUNT_RING_SIZE = 32 << 10,
    SAMPLES_IN_RING_MIN = 16,
    DRAINS_PER_RING = 4,
    /* Each listing of a process's threads finds only those born during the one before. */
    LISTINGS_MAX = 16
};

#define DRAIN_INTERVAL_MAX (25 * MILLISECOND)
/* The outer part of a deep stack is read from the process, and the sooner the better. */
#define DEEP_DRAIN_INTERVAL (4 * MILLISECOND)

/* A thread that ends reports its count to every CPU's ring, from its own CPU. The kernel keeps such
 * writers apart from one another, but not from samples, so counts have rings of their own. */
enum event_kind {
    EVENT_SAMPLES,
    EVENT_COUNTS,
    EVENT_KINDS
};

struct perf_ring {
    const struct perf_event *event;
    int descriptor;
    struct perf_event_mmap_page *control; /* NULL until an event has been opened for it. */
    const uint8_t *data;
    size_t size;
    uint64_t head;
    uint64_t tail;
    uint64_t next_time; /* Of the record at the tail, or UINT64_MAX if there is none. */
};

struct perf_sampler {
    struct recording *recording;
    int pid;
    struct perf_event events[EVENT_KINDS];
    size_t ring_size;
    size_t page_size;
    size_t cpu_count;
    struct perf_ring *rings; /* By CPU, then by kind. */
    struct arena arena;
    struct vector descriptors;
    size_t attached; /* Threads that have been given events. */
    bool is_prompt;
    uint8_t wrapped[PERF_RECORD_SIZE_MAX]; /* A record that runs over the end of its ring. */
};

static uint64_t flag(enum perf_attribute_flag which)
{
    return perf_flag(ORDER_HOST, which);
}

/* musl's sysconf counts only the CPUs that we may run on, and the program may move to others. */
static size_t count_possible_cpus(void)
{
    char text[256] = "";
    FILE *list = fopen("/sys/devices/system/cpu/possible", "re");
    if (list && !fgets(text, sizeof text, list))
        text[0] = '\0';
    if (list)
        fclose(list);
    size_t last = strcspn(text, "\n");
    while (last > 0 && text[last - 1] != '-' && text[last - 1] != ',')
        last--;
    return text[0] ? strtoul(text + last, NULL, 10) + 1 : (size_t)sysconf(_SC_NPROCESSORS_CONF);
}

static void describe_events(struct perf_sampler *sampler, bool from_exec)
{
    struct perf_event event = {.machine = unspool_space_arch(unspool_space_local()),
                               .order = ORDER_HOST};
    event.attributes = (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof event.attributes,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .flags = flag(PERF_INHERIT) | flag(PERF_EXCLUDE_HV) | flag(PERF_SAMPLE_ID_ALL) |
                 flag(PERF_USE_CLOCKID) |
                 (from_exec ? flag(PERF_DISABLED) | flag(PERF_ENABLE_ON_EXEC) : 0),
        .clockid = CLOCK_MONOTONIC};
    sampler->events[EVENT_SAMPLES] = sampler->events[EVENT_COUNTS] = event;

    struct perf_event_attr *counts = &sampler->events[EVENT_COUNTS].attributes;
    counts->config = PERF_COUNT_SW_TASK_CLOCK;
    counts->flags |= flag(PERF_INHERIT_STAT) | flag(PERF_EXCLUDE_KERNEL);

    struct perf_event_attr *samples = &sampler->events[EVENT_SAMPLES].attributes;
    samples->config = PERF_COUNT_SW_CPU_CLOCK;
    samples->sample_period = sampler->recording->period;
    samples->sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    samples->sample_regs_user = perf_register_mask(event.machine);
    samples->flags |= flag(PERF_MMAP) | flag(PERF_MMAP2) | flag(PERF_BUILD_ID) | flag(PERF_COMM) |
                      flag(PERF_COMM_EXEC) | flag(PERF_TASK) | flag(PERF_EXCLUDE_CALLCHAIN_KERNEL);
}

/* Gives up what this kernel or this user cannot have. Returns a descriptor or a negative errno. */
static int open_event(struct perf_event_attr *attributes, int tid, size_t cpu)
{
    for (;;) {
        long result = syscall(SYS_perf_event_open, attributes, tid, (int)cpu, -1,
                              (unsigned long)PERF_FLAG_FD_CLOEXEC);
        if (result >= 0)
            return (int)result;
        if ((errno == EACCES || errno == EPERM) && !(attributes->flags & flag(PERF_EXCLUDE_KERNEL)))
            attributes->flags |= flag(PERF_EXCLUDE_KERNEL);
        else if (errno == EINVAL && attributes->flags & flag(PERF_BUILD_ID))
            attributes->flags &= ~flag(PERF_BUILD_ID); /* It came with Linux 5.12. */
        else
            return -errno;
    }
}

/* Returns 0 or an errno, which is ENOMEM if the ring is more than the user may lock. */
static int add_event(struct perf_sampler *sampler, int tid, size_t cpu, enum event_kind kind)
{
    struct perf_ring *ring = &sampler->rings[cpu * EVENT_KINDS + kind];
    int descriptor = open_event(&sampler->events[kind].attributes, tid, cpu);
    if (descriptor < 0)
        return descriptor == -ENODEV ? 0 : -descriptor; /* That CPU is offline. */
    *(int *)must_have(vector_add(&sampler->descriptors, sizeof(int), &sampler->arena)) = descriptor;
    if (ring->control)
        return ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, ring->descriptor) == 0 ? 0 : errno;
    size_t size = kind == EVENT_SAMPLES ? sampler->ring_size : COUNT_RING_SIZE;
    size = (size_t)align_up(size, sampler->page_size);
    uint8_t *pages =
        mmap(NULL, sampler->page_size + size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (pages == MAP_FAILED)
        return errno == EPERM ? ENOMEM : errno;
    *ring = (struct perf_ring){.event = &sampler->events[kind],
                               .descriptor = descriptor,
                               .control = (void *)pages,
                               .data = pages + sampler->page_size,
                               .size = size};
    return 0;
}

static int attach_thread(void *data, int tid)
{
    struct perf_sampler *sampler = data;
    /* A thread that the recording knows has events already, its own or inherited ones. */
    if (sampler->attached > 0 && map_get(&sampler->recording->threads, (uint32_t)tid))
        return 0;
    int error = 0;
    for (size_t i = 0; i < sampler->cpu_count * EVENT_KINDS && !error; i++)
        error = add_event(sampler, tid, i / EVENT_KINDS, (enum event_kind)(i % EVENT_KINDS));
    if (error)
        return error == ESRCH ? 0 : error;
    char name[THREAD_NAME_SIZE];
    procfs_read_name(tid, name, sizeof name);
    thread_set_name(recording_thread(sampler->recording, sampler->pid, tid), name);
    sampler->attached++;
    return 0;
}

static void close_events(struct perf_sampler *sampler)
{
    for (size_t i = 0; i < sampler->cpu_count * EVENT_KINDS; i++) {
        struct perf_ring *ring = &sampler->rings[i];
        if (ring->control)
            munmap(ring->control, sampler->page_size + ring->size);
        *ring = (struct perf_ring){0};
    }
    while (sampler->descriptors.count > 0)
        close(((int *)sampler->descriptors.items)[--sampler->descriptors.count]);
}

/* Tries ever smaller rings. Where they must be small, so are the copies of the stack. */
static int attach_first(struct perf_sampler *sampler)
{
    size_t size = RING_SIZE_MAX;
    while (size > RING_SIZE_ALLOWANCE && size * sampler->cpu_count > ALL_RINGS_SIZE)
        size /= 2;
    int error = ENOMEM;
    for (; error == ENOMEM && size >= RING_SIZE_MIN; size /= 2) {
        close_events(sampler);
        sampler->ring_size = size;
        sampler->events[EVENT_SAMPLES].attributes.sample_stack_user =
            (uint32_t)min_size(STACK_COPY_SIZE, size / SAMPLES_IN_RING_MIN);
        error = procfs_list_threads(sampler->pid, attach_thread, sampler);
    }
    return error < 0 || (!error && sampler->attached == 0) ? ESRCH : error;
}

/* The kernel reports only later mappings, and threads may be born while we attach to the others. */
static int catch_up(struct perf_sampler *sampler)
{
    struct recorded_process *process =
        map_get(&sampler->recording->processes, (uint32_t)sampler->pid);
    process_read_program(process, process->threads->tid);
    mappings_read(sampler->recording, process, process->threads->tid);
    size_t before = 0;
    for (int i = 0; i < LISTINGS_MAX && sampler->attached > before; i++) {
        before = sampler->attached;
        perf_sampler_drain(sampler);
        int error = procfs_list_threads(sampler->pid, attach_thread, sampler);
        if (error > 0)
            return error;
    }
    return 0;
}

int perf_sampler_open(struct recording *recording, int pid, bool from_exec,
                      struct perf_sampler **sampler)
{
    struct perf_sampler *own = must_have(calloc(1, sizeof *own));
    own->recording = recording;
    own->pid = pid;
    own->page_size = (size_t)sysconf(_SC_PAGESIZE);
    own->cpu_count = count_possible_cpus();
    own->rings = must_have(calloc(own->cpu_count * EVENT_KINDS, sizeof *own->rings));
    describe_events(own, from_exec);
    int error = attach_first(own);
    if (!error && !from_exec)
        error = catch_up(own);
    if (error)
        perf_sampler_close(own);
    *sampler = error ? NULL : own;
    return error;
}

void perf_sampler_close(struct perf_sampler *sampler)
{
    if (!sampler)
        return;
    close_events(sampler);
    arena_release(&sampler->arena);
    free(sampler->rings);
    free(sampler);
}

bool perf_sampler_sees_kernel(const struct perf_sampler *sampler)
{
    return !(sampler->events[EVENT_SAMPLES].attributes.flags & flag(PERF_EXCLUDE_KERNEL));
}

/* Gives the record at a ring's tail. Records are aligned, so a header is never split. */
static struct reader peek_record(struct perf_sampler *sampler, const struct perf_ring *ring)
{
    const size_t offset = (size_t)ring->tail & (ring->size - 1), rest = ring->size - offset;
    uint16_t size;
    memcpy(&size, ring->data + offset + PERF_RECORD_HEADER_SIZE - sizeof size, sizeof size);
    if (size <= rest)
        return reader_over(ring->data + offset, size, ORDER_HOST);
    memcpy(sampler->wrapped, ring->data + offset, rest);
    memcpy(sampler->wrapped + rest, ring->data, size - rest);
    return reader_over(sampler->wrapped, size, ORDER_HOST);
}

static void find_next_time(struct perf_sampler *sampler, struct perf_ring *ring)
{
    ring->next_time = ring->tail < ring->head
                          ? perf_record_time(ring->event, peek_record(sampler, ring))
                          : UINT64_MAX;
}

/* What a full ring has lost may include a mapping or an exec. */
static void read_processes_again(struct recording *recording)
{
    for (struct recorded_process *process = recording->first_process; process;
         process = process->next) {
        process_read_program(process, process->threads->tid);
        mappings_read(recording, process, process->threads->tid);
    }
}

/* Has the kernel send us SIGIO for each sample, or no longer. */
static void set_prompt(struct perf_sampler *sampler, bool is_prompt)
{
    const int *descriptors = sampler->descriptors.items;
    for (size_t i = 0; is_prompt != sampler->is_prompt && i < sampler->descriptors.count; i++) {
        fcntl(descriptors[i], F_SETOWN, getpid());
        fcntl(descriptors[i], F_SETFL, is_prompt ? O_ASYNC : 0);
    }
    sampler->is_prompt = is_prompt;
}

uint64_t perf_sampler_drain(struct perf_sampler *sampler)
{
    struct recording *recording = sampler->recording;
    struct perf_ring *const end = sampler->rings + sampler->cpu_count * EVENT_KINDS;
    /* Whatever a record before this time depends on, such as a mapping that another CPU made, was
     * published before it, and so is within the heads that are read below. */
    const uint64_t limit = monotonic_time();
    for (struct perf_ring *ring = sampler->rings; ring < end; ring++) {
        /* It pairs with the kernel's barrier between writing a record and moving the head. */
        if (ring->control)
            ring->head = atomic_load_explicit(&ring->control->data_head, memory_order_acquire);
        find_next_time(sampler, ring);
    }
    const uint64_t lost_before = recording->lost_samples;
    recording->has_deep_stacks = false;
    for (;;) {
        struct perf_ring *first = sampler->rings;
        for (struct perf_ring *ring = first + 1; ring < end; ring++)
            first = ring->next_time < first->next_time ? ring : first;
        if (first->next_time > limit)
            break;
        const struct reader record = peek_record(sampler, first);
        perf_record_take(recording, first->event, record);
        first->tail += max_u64(reader_left(&record), PERF_RECORD_HEADER_SIZE);
        /* The kernel may overwrite the record once it has loaded this. */
        atomic_store_explicit(&first->control->data_tail, first->tail, memory_order_release);
        find_next_time(sampler, first);
    }
    if (recording->lost_samples > lost_before)
        read_processes_again(recording);
    set_prompt(sampler, limit < recording->prompt_until);
    const size_t capacity =
        sampler->ring_size / sampler->events[EVENT_SAMPLES].attributes.sample_stack_user;
    /* The first drains come sooner, to learn early whether samples need prompt attention. */
    const uint64_t age = max_u64(limit - recording->epoch, recording->period);
    return min_u64(min_u64(age, capacity / DRAINS_PER_RING * recording->period),
                   recording->has_deep_stacks ? DEEP_DRAIN_INTERVAL : DRAIN_INTERVAL_MAX);
}
