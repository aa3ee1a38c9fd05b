/* A thread is traced only for the moment that its stack is copied. A lasting tracer would keep
 * debuggers and LeakSanitizer out, take the privileges from setuid children, and make signals that
 * the program ignores interrupt its waits. */
#include "cli/record/poller.h"

#include "base/hash.h"
#include "cli/cli.h"
#include "cli/record/recording/mappings.h"
#include "cli/record/recording/stacks.h"
#include "os/clock.h"
#include "os/proc/waits.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    STOP_TIMEOUT_MS = 50,
    STATM_SIZE = 0, /* Fields of /proc/PID/statm. */
    STATM_DATA = 5,
    /* A poll is followed by this many times its cost in rest, which holds us to a tenth of a CPU.
     */
    REST_PER_POLL = 9
};

#define SEARCH_INTERVAL (4 * MILLISECOND)
#define CODE_AGE_LIMIT (100 * MILLISECOND)
#define LONGEST_REST (50 * MILLISECOND)
/* A thread that owes this much when it is seen in a transfer has spent it there. */
#define TRANSFER_DEBT (20 * MILLISECOND)
/* A writer whose reader keeps pace may go about this long without sleeping. */
#define LONGEST_TRANSFER_TURN (6 * MILLISECOND)
/* A wait is logged in pieces of this length, not once for each period. */
#define WAIT_PIECE (100 * MILLISECOND)

/* What /proc/TID/schedstat says. Neither number changes while the thread sleeps. */
struct schedule {
    uint64_t cpu_time; /* For a thread on a CPU, as of the kernel's last tick. */
    uint64_t turns;
};

struct polled_thread {
    int descriptor; /* Of its schedstat. */
    struct schedule seen;
    bool has_run;          /* Since the last search. */
    uint64_t charged_time; /* The reading of the recording's clock that its samples add up to. */
    uint64_t waited_until;
    struct logged_stack wait; /* Where it has slept since `seen` last changed, if it has. */
    uint64_t sleep_count;     /* As of the last look at it running. */
    uint64_t awake_since;     /* Its CPU time when that last changed. */
    bool has_known_wait;      /* It has been seen asleep since it last computed. */
    bool was_transferring;    /* When it was last seen asleep. */
};

static bool read_schedule(const struct polled_thread *polled, struct schedule *schedule)
{
    char text[80], *rest;
    ssize_t size = pread(polled->descriptor, text, sizeof text - 1, 0);
    text[size > 0 ? size : 0] = '\0';
    schedule->cpu_time = strtoull(text, &rest, 10);
    const char *last = strrchr(rest, ' ');
    schedule->turns = last ? strtoull(last, NULL, 10) : 0;
    return last != NULL;
}

static bool is_same_schedule(const struct schedule *a, const struct schedule *b)
{
    return a->cpu_time == b->cpu_time && a->turns == b->turns;
}

static struct polled_thread *polled_of(const struct poller *poller, struct recorded_thread *thread)
{
    if (!thread->polled) {
        thread->polled = must_have(calloc(1, sizeof *thread->polled));
        thread->polled->descriptor =
            system_open(procfs_path(thread->tid, "schedstat").text, O_RDONLY, 0);
        if (poller->recording->clock == UNSPOOL_CLOCK_WALL)
            thread->polled->charged_time = poller->last_poll;
    }
    return thread->polled;
}

/* Charges the thread up to the reading `until` of the recording's clock. */
static void charge(struct recording *recording, struct recorded_thread *thread,
                   struct logged_stack stack, uint64_t until)
{
    uint64_t *charged = &thread->polled->charged_time;
    if (!stack.frame || until <= *charged)
        return;
    recording_add_sample(recording, thread, stack,
                         recording->clock == UNSPOOL_CLOCK_WALL ? until : recording->now,
                         until - *charged);
    *charged = until;
}

static void end_polling(struct recording *recording, struct recorded_thread *thread)
{
    struct polled_thread *polled = thread->polled;
    charge(recording, thread, polled->wait, polled->waited_until);
    if (polled->descriptor >= 0)
        close(polled->descriptor);
    free(polled);
    thread->polled = NULL;
}

/* With no perf events to report them, a new name or an exec is noticed at the next sample. */
static void update_names(const struct poller *poller, struct recorded_thread *thread)
{
    char name[THREAD_NAME_SIZE];
    if (poller->recording->only_notes_stacks)
        return;
    procfs_read_name(thread->tid, name, sizeof name);
    if (name[0])
        thread_set_name(thread, name);
    process_read_program(thread->process, thread->tid);
}

/* Code comes and goes with the size of all that is not data. A change that keeps that size, or that
 * is to writable code, is noticed within CODE_AGE_LIMIT. */
static bool has_same_code(const struct recording *recording, const struct recorded_thread *thread)
{
    struct recorded_process *process = thread->process;
    char text[160], *at = text;
    procfs_read_text(thread->tid, "statm", text, sizeof text);
    uint64_t pages[STATM_DATA + 1];
    for (size_t i = 0; i <= STATM_DATA; i++)
        pages[i] = strtoull(at, &at, 10);
    if (pages[STATM_SIZE] - pages[STATM_DATA] == process->code_pages &&
        recording->now - process->code_pages_time < CODE_AGE_LIMIT)
        return true;
    process->code_pages = pages[STATM_SIZE] - pages[STATM_DATA];
    process->code_pages_time = recording->now;
    return false;
}

/* Stops a thread for a moment. Returns the copy that `cursor` then walks, or NULL. */
static unspool_threads *copy_thread(struct recording *recording,
                                    const struct recorded_thread *thread, unspool_cursor *cursor)
{
    const unspool_threads_options options = {
        .size = sizeof options,
        .timeout_ms = STOP_TIMEOUT_MS,
        .only_thread = thread->tid,
        .flags = has_same_code(recording, thread) ? UNSPOOL_THREADS_SAME_CODE : 0};
    unspool_space *space = process_live_space(recording, thread->process);
    unspool_threads *threads;
    if (!space || unspool_threads_open(space, &options, &threads) != 0)
        return NULL;
    if (unspool_cursor_init_thread(cursor, threads, 0) == 0)
        return threads;
    unspool_threads_close(threads);
    return NULL;
}

static struct logged_stack stop_and_log(struct recording *recording, struct recorded_thread *thread)
{
    unspool_cursor cursor;
    unspool_threads *threads = copy_thread(recording, thread, &cursor);
    if (!threads)
        return (struct logged_stack){0};
    const struct logged_stack stack = stack_log_cursor(recording, thread, &cursor, recording->now);
    unspool_threads_close(threads);
    return stack;
}

/* Keeps a sleeper's frame pointer under `key`, or 0 if it cannot be stopped. */
static void learn_frame_pointer(struct recording *recording, const struct recorded_thread *thread,
                                const struct task_wait *wait, uint64_t key)
{
    struct recorded_process *process = thread->process;
    unspool_cursor cursor;
    unspool_threads *threads = copy_thread(recording, thread, &cursor);
    /* If it woke before the stop, the value is another frame's. */
    if (!threads || unspool_cursor_sp(&cursor) == wait->sp) {
        uint64_t *value = must_have(arena_allocate(&process->arena, sizeof *value));
        if (threads)
            unspool_cursor_get_register(&cursor, UNSPOOL_REGISTER_FP, value);
        must_succeed(map_put(&process->frame_pointers, key, value, &process->arena));
    }
    unspool_threads_close(threads);
}

/* The library stops no wait that a stop would disturb, and then the value stays unknown. */
static bool may_stop_sleeper(const struct recorded_thread *thread)
{
    struct task_status status;
    return procfs_read_status(thread->tid, &status) == 0 && !status.is_uninterruptible;
}

/* Walks to the end. Returns 0 if that is proved to be the outermost frame, or else a hash of the
 * frames up to where the walk first went astray. */
static uint64_t hash_if_incomplete(unspool_cursor cursor)
{
    uint64_t hash = 0;
    unspool_frame frame;
    int result = 1;
    for (unspool_cursor_frame(&cursor, &frame); result > 0 && !frame.doubtful;
         unspool_cursor_frame(&cursor, &frame)) {
        hash = hash_word(hash_word(hash, frame.pc), frame.sp);
        result = unspool_step(&cursor);
    }
    return result == 0 ? 0 : hash | 1;
}

/* /proc gives a sleeper's pc and stack pointer, which is enough unless a frame is based on a frame
 * pointer that no callee has saved. That is learned by one stop, and is the same whenever the same
 * frames are at the same addresses. So a sleeper is not stopped over and over. */
static struct logged_stack log_sleeper(struct poller *poller, struct recorded_thread *thread,
                                       const struct task_wait *wait)
{
    struct recording *recording = poller->recording;
    struct recorded_process *process = thread->process;
    unspool_space *space = process_live_space(recording, process);
    unspool_register registers[] = {
        {UNSPOOL_REGISTER_PC, wait->pc}, {UNSPOOL_REGISTER_SP, wait->sp}, {UNSPOOL_REGISTER_FP, 0}};
    unspool_cursor cursor;
    if (!space || unspool_cursor_init_registers(&cursor, space, registers, 2, 0) != 0)
        return (struct logged_stack){0};
    unspool_space_refresh(space);
    const uint64_t key = hash_if_incomplete(cursor);
    const uint64_t *frame_pointer = key ? map_get(&process->frame_pointers, key) : NULL;
    if (key && !frame_pointer && !wait_is_transfer(wait) && may_stop_sleeper(thread)) {
        learn_frame_pointer(recording, thread, wait, key);
        return (struct logged_stack){0};
    }
    if (frame_pointer && (registers[2].value = *frame_pointer) != 0)
        unspool_cursor_init_registers(&cursor, space, registers, 3, 0);
    return stack_log_cursor(recording, thread, &cursor, recording->now);
}

/* Finds a thread's wait as procfs_read_wait does. A large write to a pipe runs and sleeps by turns,
 * and a stop in either state would cut it short. So a running thread counts as such only if it has
 * not slept for a while, or sleeps in some other wait. Otherwise this returns
 * UNSPOOL_ERROR_NOT_FOUND. */
static int look_at(const struct recorded_thread *thread, struct task_wait *wait)
{
    struct polled_thread *polled = thread->polled;
    struct task_status status;
    int error = procfs_read_wait(thread->tid, wait);
    if (!error && wait->is_in_call) {
        polled->has_known_wait = true;
        polled->was_transferring = wait_is_transfer(wait);
    }
    if (error != UNSPOOL_ERROR_BUSY || procfs_read_status(thread->tid, &status) != 0)
        return error;
    if (status.sleep_count != polled->sleep_count)
        polled->awake_since = polled->seen.cpu_time;
    const bool computes = polled->seen.cpu_time - polled->awake_since >
                          (polled->was_transferring ? LONGEST_TRANSFER_TURN : 0);
    const bool may_stop = computes || (polled->has_known_wait && !polled->was_transferring);
    polled->has_known_wait &= !computes;
    polled->sleep_count = status.sleep_count + may_stop; /* The stop is a sleep too. */
    return may_stop ? error : UNSPOOL_ERROR_NOT_FOUND;
}

/* A thread that does little but send is never stopped. Its stack is walked in place, and counts if
 * the thread is then in the same call. */
static void charge_transfer(struct poller *poller, struct recorded_thread *thread,
                            const struct task_wait *wait)
{
    const struct cpu_usage usage = procfs_read_times(thread->tid);
    if (usage.system <= usage.user)
        return; /* The time may have gone on short spells of other work. */
    struct task_wait after;
    update_names(poller, thread);
    const struct logged_stack stack = log_sleeper(poller, thread, wait);
    if (procfs_read_wait(thread->tid, &after) == 0 && after.sp == wait->sp && after.pc == wait->pc)
        charge(poller->recording, thread, stack, thread->polled->seen.cpu_time);
}

/* Returns false if the thread has ended. */
static bool poll_cpu_clock(struct poller *poller, struct recorded_thread *thread)
{
    struct recording *recording = poller->recording;
    const struct polled_thread *polled = thread->polled;
    struct task_wait wait;
    if (polled->seen.cpu_time < polled->charged_time + recording->period)
        return true;
    /* A thread that runs in short bursts owes its time until it is caught at it. */
    int error = look_at(thread, &wait);
    if (error == UNSPOOL_ERROR_BUSY) {
        update_names(poller, thread);
        charge(recording, thread, stop_and_log(recording, thread), polled->seen.cpu_time);
    } else if (!error && wait_is_transfer(&wait) &&
               polled->seen.cpu_time >= polled->charged_time + TRANSFER_DEBT) {
        charge_transfer(poller, thread, &wait);
    }
    return error != UNSPOOL_ERROR_NO_PROCESS;
}

static bool poll_wall_clock(struct poller *poller, struct recorded_thread *thread, bool has_run)
{
    struct recording *recording = poller->recording;
    struct polled_thread *polled = thread->polled;
    const uint64_t now = recording->now;
    if (polled->wait.frame && !has_run) {
        polled->waited_until = now;
        if (now - polled->charged_time >= WAIT_PIECE)
            charge(recording, thread, polled->wait, now);
        return true;
    }
    charge(recording, thread, polled->wait, polled->waited_until);
    polled->wait = (struct logged_stack){0};
    update_names(poller, thread);
    struct task_wait wait;
    struct schedule after;
    int error = recording->only_notes_stacks ? procfs_read_wait(thread->tid, &wait)
                                             : look_at(thread, &wait);
    if (error == UNSPOOL_ERROR_BUSY) {
        charge(recording, thread,
               recording->only_notes_stacks ? thread->last_stack : stop_and_log(recording, thread),
               now);
    } else if (!error) {
        const struct logged_stack stack = log_sleeper(poller, thread, &wait);
        polled->waited_until = now;
        /* The walk read the stack in place, so it counts only if the thread slept through it. */
        if (read_schedule(polled, &after) && is_same_schedule(&after, &polled->seen))
            polled->wait = stack;
    }
    return error != UNSPOOL_ERROR_NO_PROCESS;
}

struct thread_search {
    struct poller *poller;
    int pid;
};

static int add_thread(void *data, int tid)
{
    const struct thread_search *search = data;
    struct recording *recording = search->poller->recording;
    struct task_status status;
    if (!map_get(&recording->threads, (uint32_t)tid) && procfs_read_status(tid, &status) == 0 &&
        !status.has_exited)
        polled_of(search->poller, recording_thread(recording, search->pid, tid))->has_run = true;
    return 0;
}

static void poll_thread(struct poller *poller, struct recorded_thread *thread)
{
    struct recording *recording = poller->recording;
    struct polled_thread *polled = polled_of(poller, thread);
    const struct schedule before = polled->seen;
    bool lives = read_schedule(polled, &polled->seen);
    const bool has_run = !is_same_schedule(&before, &polled->seen);
    polled->has_run |= has_run;
    if (lives)
        lives = recording->clock == UNSPOOL_CLOCK_WALL ? poll_wall_clock(poller, thread, has_run)
                                                       : poll_cpu_clock(poller, thread);
    if (lives || recording->only_notes_stacks)
        return;
    /* A process ends with its last known thread, which may just have started another. */
    const int pid = thread->process->pid;
    procfs_list_threads(pid, add_thread, &(struct thread_search){poller, pid});
    recording_end_thread(recording, thread);
}

static void add_process(struct poller *poller, int pid)
{
    if (!map_get(&poller->recording->processes, (uint32_t)pid) &&
        !map_get(&poller->earlier_children, (uint32_t)pid))
        procfs_list_threads(pid, add_thread, &(struct thread_search){poller, pid});
}

static void note_earlier_child(struct poller *poller, int pid)
{
    must_succeed(map_put(&poller->earlier_children, (uint32_t)pid, poller, &poller->arena));
}

static void visit_children(struct poller *poller, int tid, void (*visit)(struct poller *, int))
{
    char entry[32], word[16];
    snprintf(entry, sizeof entry, "task/%d/children", tid);
    FILE *list = fopen(procfs_path(tid, entry).text, "re");
    if (!list)
        return;
    while (fscanf(list, "%15s", word) == 1)
        visit(poller, (int)strtol(word, NULL, 10));
    fclose(list);
}

void poller_search(struct poller *poller)
{
    if (poller->recording->only_notes_stacks)
        return;
    for (struct recorded_process *process = poller->recording->first_process; process;
         process = process->next) {
        bool has_any_run = false;
        for (struct recorded_thread *thread = process->threads; thread; thread = thread->next) {
            if (!polled_of(poller, thread)->has_run)
                continue;
            has_any_run = true;
            thread->polled->has_run = false;
            visit_children(poller, thread->tid, add_process);
        }
        if (has_any_run)
            procfs_list_threads(process->pid, add_thread,
                                &(struct thread_search){poller, process->pid});
    }
    visit_children(poller, getpid(), add_process); /* Orphans come to us. */
}

uint64_t poller_poll(struct poller *poller)
{
    struct recording *recording = poller->recording;
    const uint64_t start = clock_time(CLOCK_PROCESS_CPUTIME_ID),
                   now = recording->now = monotonic_time();
    if (now - poller->last_search >= SEARCH_INTERVAL) {
        poller_search(poller);
        poller->last_search = now;
    }
    for (struct recorded_process *process = recording->first_process; process;
         process = process->next) {
        for (struct recorded_thread *thread = process->threads; thread; thread = thread->next) {
            if (!thread->ended_round)
                poll_thread(poller, thread);
        }
    }
    poller->last_poll = now;
    uint64_t spent = monotonic_time() - now;
    return max_u64(
        recording->period - min_u64(spent, recording->period),
        min_u64(REST_PER_POLL * (clock_time(CLOCK_PROCESS_CPUTIME_ID) - start), LONGEST_REST));
}

/* Finds what would keep a thread from being sampled, and does not stop it. */
static int try_tracing(struct recorded_thread *thread)
{
    struct task_wait wait;
    struct task_status status;
    int error = procfs_read_wait(thread->tid, &wait);
    if (error && error != UNSPOOL_ERROR_BUSY)
        return error;
    if (!read_schedule(thread->polled, &thread->polled->seen))
        return UNSPOOL_ERROR_UNSUPPORTED;
    if (procfs_read_status(thread->tid, &status) == 0 && status.tracer)
        return UNSPOOL_ERROR_BUSY;
    /* Unless a seccomp filter forbids ptrace, a request for what is not our tracee is "no process".
     */
    return system_call(SYS_ptrace, PTRACE_INTERRUPT, thread->tid) == -ESRCH
               ? 0
               : UNSPOOL_ERROR_PERMISSION;
}

int poller_open(struct poller *poller, struct recording *recording, int pid)
{
    *poller = (struct poller){.recording = recording, .last_poll = monotonic_time()};
    recording->end_polling = end_polling;
    procfs_list_threads(pid, add_thread, &(struct thread_search){poller, pid});
    const struct recorded_process *process = map_get(&recording->processes, (uint32_t)pid);
    if (!process)
        return UNSPOOL_ERROR_NO_PROCESS;
    visit_children(poller, getpid(), note_earlier_child);
    int error = UNSPOOL_ERROR_NO_PROCESS;
    for (struct recorded_thread *thread = process->threads; thread; thread = thread->next) {
        struct polled_thread *polled = polled_of(poller, thread);
        if (error == UNSPOOL_ERROR_NO_PROCESS)
            error = try_tracing(thread);
        if (recording->clock == UNSPOOL_CLOCK_CPU && read_schedule(polled, &polled->seen))
            polled->charged_time = polled->seen.cpu_time;
        visit_children(poller, thread->tid, note_earlier_child);
    }
    return error;
}

void poller_close(struct poller *poller)
{
    arena_release(&poller->arena);
}
