/* Visits this process's threads without ptrace.
 *
 * A handler makes a wait such as poll or nanosleep fail, whatever its flags. So a sleeper is read
 * from /proc as it lies. A running thread gets its signal from a timer on its own CPU clock, which
 * the kernel fires on the way back to user code, and never inside a wait. */
#include "remote/own/own_threads.h"

#include "os/clock.h"
#include "os/helper_process.h"
#include "os/proc/procfs.h"

#include <errno.h>
#include <signal.h>

enum {
    /* Emulators keep the highest real-time signals, and programs start from the lowest. */
    FIRST_CANDIDATE = 60,
    LAST_CANDIDATE = 48,
    /* From <linux/futex.h>, which not every C library comes with. */
    FUTEX_PRIVATE_WAIT = 128,
    FUTEX_PRIVATE_WAKE = 129,
    /* Linux names a thread's CPU clock by its ID, inverted, above these bits. */
    THREAD_CLOCK_BITS = 3,
    THREAD_CLOCK = 6,
    TIMER_SIGNALS_THREAD = 4, /* SIGEV_THREAD_ID */
    PAUSE_NS = NANOSECONDS_PER_MILLISECOND,
    /* With this much CPU time, or asleep for this long, a thread would have taken its signal. */
    AMPLE_CPU_NS = 50 * NANOSECONDS_PER_MILLISECOND,
    AMPLE_SLEEP_NS = 100 * NANOSECONDS_PER_MILLISECOND
};

/* A thread that waits in the handler. It lies on that thread's stack. */
struct answer {
    struct answer *next;
    int id;
    void *context;
    _Atomic uint32_t is_released; /* A futex. */
};

/* Handlers push onto this list, and the asker takes all of it. */
static struct answer closed;
static _Atomic(struct answer *) answers = &closed;

/* What the asker keeps for each thread of the list. */
struct question {
    bool is_open;
    bool is_asked;
    bool has_timer;
    int timer;
    uint64_t first_cpu_time;
};

struct inquiry {
    const struct own_threads_job *job;
    struct question *questions;
    int process;
    int signal; /* 0 until one is needed, and negative if there is none to have. */
    bool is_emulated;
    uint64_t start;
};

static REALIGNS_STACK void answer_signal(int number, siginfo_t *info, void *context)
{
    if (info->si_value.sival_ptr != &closed) {
        /* It is the program's after all, and has its default effect once we return. */
        sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        system_call(SYS_tgkill, system_process_id(), system_thread_id(), number);
        return;
    }
    struct answer answer = {atomic_load(&answers), system_thread_id(), context, false};
    do {
        if (answer.next == &closed)
            return;
    } while (!atomic_compare_exchange_weak(&answers, &answer.next, &answer));
    while (!atomic_load(&answer.is_released))
        system_call(SYS_futex, &answer.is_released, FUTEX_PRIVATE_WAIT, false, NULL);
}

/* Returns a signal that the program does not handle and that now comes to us, or -1. */
static int borrow_signal(void)
{
    struct sigaction ours = {.sa_sigaction = answer_signal,
                             .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    sigfillset(&ours.sa_mask);
    for (int number = FIRST_CANDIDATE; number >= LAST_CANDIDATE; number--) {
        struct sigaction found;
        if (sigaction(number, NULL, &found) == 0 &&
            (found.sa_handler == SIG_DFL || found.sa_sigaction == answer_signal) &&
            sigaction(number, &ours, NULL) == 0)
            return number;
    }
    return -1;
}

static void give_signal_back(int number)
{
    struct sigaction found;
    if (sigaction(number, NULL, &found) == 0 && found.sa_sigaction == answer_signal)
        sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
}

static uint64_t bit_of_signal(int number)
{
    return UINT64_C(1) << (number - 1);
}

static int cpu_clock_of(int id)
{
    return (int)(~(unsigned)id << THREAD_CLOCK_BITS | THREAD_CLOCK);
}

/* Returns 0 if the thread has gone. */
static uint64_t cpu_time_of(int id)
{
    long time[2] = {0, 0};
    system_call(SYS_clock_gettime, cpu_clock_of(id), time);
    return (uint64_t)time[0] * NANOSECONDS_PER_SECOND + (uint64_t)time[1];
}

static void ask_by_timer(const struct inquiry *inquiry, int id, struct question *question)
{
    /* The kernel's struct sigevent and struct itimerspec. */
    const struct {
        void *value;
        int signal;
        int notify;
        int thread;
        int padding[12];
    } event = {&closed, inquiry->signal, TIMER_SIGNALS_THREAD, id, {0}};
    const long at_once[4] = {0, 0, 0, 1};
    question->has_timer =
        system_call(SYS_timer_create, cpu_clock_of(id), &event, &question->timer) == 0;
    question->is_asked = question->has_timer &&
                         system_call(SYS_timer_settime, question->timer, 0, at_once, NULL) == 0;
}

static void ask_at_once(const struct inquiry *inquiry, int id, struct question *question)
{
    siginfo_t info = {.si_signo = inquiry->signal, .si_code = SI_QUEUE};
    info.si_pid = inquiry->process;
    info.si_value.sival_ptr = &closed;
    question->is_asked =
        system_call(SYS_rt_tgsigqueueinfo, inquiry->process, id, inquiry->signal, &info) == 0;
}

static void ask(struct inquiry *inquiry, int id, const struct task_status *status,
                struct question *question)
{
    bool may_interrupt = inquiry->job->options.flags & UNSPOOL_THREADS_MAY_INTERRUPT;
    if (question->is_asked || question->has_timer || !(may_interrupt || status->is_running))
        return;
    if (inquiry->signal == 0)
        inquiry->signal = borrow_signal();
    /* An emulator's /proc gives the masks of the host's threads, which tell nothing. */
    if (inquiry->signal < 0 ||
        (!inquiry->is_emulated && status->blocked_signals & bit_of_signal(inquiry->signal)))
        return;
    if (may_interrupt)
        ask_at_once(inquiry, id, question);
    else
        ask_by_timer(inquiry, id, question);
}

/* Returns 0, UNSPOOL_ERROR_BUSY if the thread ran meanwhile, or an error if /proc does not tell. */
static int visit_sleeper(const struct inquiry *inquiry, struct thread *thread)
{
    const struct own_threads_job *job = inquiry->job;
    const int id = thread->description.tid;
    const uint64_t cpu_time = cpu_time_of(id);
    struct task_wait wait;
    int error = inquiry->is_emulated ? UNSPOOL_ERROR_UNSUPPORTED : procfs_read_wait(id, &wait);
    if (error)
        return error;
    thread_state_from_wait(&thread->state, &HOST_ARCH, &wait);
    int result = job->visit(job->data, job->threads, thread);
    if (cpu_time_of(id) != cpu_time)
        return UNSPOOL_ERROR_BUSY;
    thread->description.partial = true;
    thread->description.error = result;
    return 0;
}

/* Returns false once there is no more to hope for from the thread. */
static bool look_at(struct inquiry *inquiry, struct thread *thread, struct question *question)
{
    const int id = thread->description.tid;
    struct task_status status = {.is_running = true};
    procfs_read_status(id, &status);
    if (status.has_exited || system_call(SYS_tgkill, inquiry->process, id, 0) == -ESRCH) {
        thread->description.error = UNSPOOL_ERROR_NO_PROCESS;
        return false;
    }
    ask(inquiry, id, &status, question);
    if (status.is_running)
        return cpu_time_of(id) < question->first_cpu_time + AMPLE_CPU_NS;
    /* A signal that was sent at once wakes the thread, and then gives all its registers. */
    if (question->is_asked && !question->has_timer &&
        monotonic_time() < inquiry->start + AMPLE_SLEEP_NS)
        return true;
    return visit_sleeper(inquiry, thread) == UNSPOOL_ERROR_BUSY;
}

static void visit_answer(struct inquiry *inquiry, const struct answer *answer)
{
    const struct own_threads_job *job = inquiry->job;
    for (size_t i = 0; i < job->threads->list.count; i++) {
        struct thread *thread = thread_at(&job->threads->list, i);
        unspool_cursor cursor;
        if (thread->description.tid != answer->id ||
            unspool_cursor_init_context(&cursor, answer->context, 0) != 0)
            continue;
        thread->state = (struct remote_thread){.registers = cursor_of(&cursor)->registers};
        thread->state.registers.in_context = 0;
        thread->description.partial = false;
        thread->description.error = job->visit(job->data, job->threads, thread);
        inquiry->questions[i].is_open = inquiry->questions[i].is_asked = false;
    }
}

/* Visits and releases the threads that have answered, and leaves `next` in their place. */
static void take_answers(struct inquiry *inquiry, struct answer *next)
{
    for (struct answer *answer = atomic_exchange(&answers, next); answer;) {
        visit_answer(inquiry, answer);
        _Atomic uint32_t *is_released = &answer->is_released;
        answer = answer->next;
        atomic_store(is_released, true);
        system_call(SYS_futex, is_released, FUTEX_PRIVATE_WAKE, 1);
    }
}

/* Returns whether any question is still open. */
static bool look_at_all(struct inquiry *inquiry)
{
    const struct vector *list = &inquiry->job->threads->list;
    bool is_any_open = false;
    for (size_t i = 0; i < list->count; i++) {
        struct question *question = &inquiry->questions[i];
        take_answers(inquiry, NULL);
        question->is_open = question->is_open && look_at(inquiry, thread_at(list, i), question);
        is_any_open |= question->is_open;
    }
    return is_any_open;
}

/* Returns whether the signal may still reach the thread, which would end the process unhandled. */
static bool close_question(const struct inquiry *inquiry, struct thread *thread,
                           const struct question *question)
{
    if (question->has_timer)
        system_call(SYS_timer_delete, question->timer);
    if (question->is_open)
        thread->description.error = UNSPOOL_ERROR_BUSY;
    struct task_status status;
    int error = question->is_asked ? procfs_read_status(thread->description.tid, &status)
                                   : UNSPOOL_ERROR_NO_PROCESS;
    return error != UNSPOOL_ERROR_NO_PROCESS &&
           (error || inquiry->is_emulated ||
            status.pending_signals & bit_of_signal(inquiry->signal));
}

void own_threads_visit_untraced(const struct own_threads_job *job, uint64_t deadline)
{
    /* Set for good once a signal has been left on its way. Surveys take turns, so it needs no lock.
     */
    static bool must_keep_handler;
    const struct vector *list = &job->threads->list;
    struct inquiry inquiry = {
        .job = job,
        .questions =
            arena_allocate_array(&job->threads->arena, list->count, sizeof(struct question)),
        .process = system_process_id(),
        .is_emulated = helper_process_is_emulated(),
        .start = monotonic_time(),
    };
    if (!inquiry.questions)
        return;
    for (size_t i = 0; i < list->count; i++) {
        const unspool_thread *thread = &thread_at(list, i)->description;
        if (thread->error == OWN_THREAD_UNSEEN)
            inquiry.questions[i] =
                (struct question){.is_open = true, .first_cpu_time = cpu_time_of(thread->tid)};
    }
    atomic_store(&answers, NULL);
    while (look_at_all(&inquiry) && monotonic_time() < deadline)
        sleep_briefly(PAUSE_NS);
    take_answers(&inquiry, &closed);
    for (size_t i = 0; i < list->count; i++)
        must_keep_handler |= close_question(&inquiry, thread_at(list, i), &inquiry.questions[i]);
    if (inquiry.signal > 0 && !must_keep_handler)
        give_signal_back(inquiry.signal);
}
