/* Lists this process's threads, and asks each for its stack. */
#include "runtime/roll_call.h"

#include "base/number.h"
#include "base/system.h"
#include "remote/procfs.h"

#include <limits.h>
#include <string.h>
#include <sys/prctl.h>

enum {
    /* From <linux/futex.h>, which not every C library comes with. */
    FUTEX_PRIVATE_WAIT = 128,
    FUTEX_PRIVATE_WAKE = 129,
    /* Linux names a thread's CPU clock by its ID, inverted, above these bits. */
    THREAD_CLOCK_BITS = 3,
    THREAD_CLOCK = 6,
    /* Milliseconds of CPU time in which a thread would surely have taken its signal. */
    AMPLE_CPU_TIME = 20,
    STAT_HEAD_SIZE = 40 /* Enough for "ID (NAME) STATE". */
};

/* Its address marks our signals. */
static char marker;

static void ticks_sleep_while(const _Atomic uint32_t *word, uint32_t value, unsigned count)
{
    /* The kernel's struct timespec, which has longs whatever the size of time_t. */
    const long time[2] = {0, (long)count * (1000000000 / TICKS_PER_SECOND)};
    system_call(SYS_futex, word, FUTEX_PRIVATE_WAIT, value, time);
}

void ticks_sleep(unsigned count)
{
    static const _Atomic uint32_t never_changed;
    ticks_sleep_while(&never_changed, 0, count);
}

void thread_record_fill(struct thread_record *record, void *context)
{
    record->name[0] = '\0';
    system_call(SYS_prctl, PR_GET_NAME, record->name);
    memset(&record->stack, 0, offsetof(struct digest, frames));
    unspool_cursor cursor;
    if (unspool_cursor_init_context(&cursor, context, 0) == 0) {
        record->sp = unspool_cursor_sp(&cursor);
        digest_walk(&record->stack, &cursor);
    }
    atomic_store(&record->answer, THREAD_ANSWERED);
}

static int add_thread(void *data, int id)
{
    struct roll_call *roll = data;
    if (id != roll->caller && roll->listed++ < UNSPOOL_CRASH_THREADS_MAX)
        roll->threads[roll->listed - 1].id = id;
    return 0;
}

static bool list_threads(struct roll_call *roll)
{
    return procfs_list_threads(roll->process, add_thread, roll) == 0;
}

static void list_threads_job(void *roll)
{
    list_threads(roll);
}

bool roll_call_sent(const siginfo_t *info)
{
    return info->si_code == SI_QUEUE && info->si_value.sival_ptr == &marker;
}

/* Being asked wakes any thread that will answer. One that is awake may only lack a CPU, or be
 * waiting for a disk. */
static bool may_be_awake(int id)
{
    char stat[STAT_HEAD_SIZE];
    long size = procfs_read(id, "stat", stat, sizeof stat);
    if (size < 0)
        return size != UNSPOOL_ERROR_NO_PROCESS;
    const char *name_end = memrchr(stat, ')', (size_t)size);
    return name_end && name_end + 2 < stat + size && (name_end[2] == 'R' || name_end[2] == 'D');
}

/* Returns milliseconds, or 0 if the thread has gone. */
static uint64_t cpu_time_of(int id)
{
    long time[2] = {0, 0};
    system_call(SYS_clock_gettime, (int)(~(unsigned)id << THREAD_CLOCK_BITS | THREAD_CLOCK), time);
    return (uint64_t)time[0] * 1000 + (uint64_t)time[1] / 1000000;
}

static bool may_yet_answer(const struct thread_record *thread)
{
    return cpu_time_of(thread->id) < thread->cpu_time_when_asked + AMPLE_CPU_TIME &&
           may_be_awake(thread->id);
}

/* From here on the thread starts no walk. */
static void give_up_on(struct thread_record *thread)
{
    enum thread_answer asked = THREAD_ASKED;
    atomic_compare_exchange_strong(&thread->answer, &asked, THREAD_SILENT);
}

static bool is_awaited(struct thread_record *thread, bool is_overdue)
{
    if (is_overdue && atomic_load(&thread->answer) == THREAD_ASKED && !may_yet_answer(thread))
        give_up_on(thread);
    enum thread_answer answer = atomic_load(&thread->answer);
    return answer == THREAD_ASKED || answer == THREAD_WALKING;
}

static void await_answers(struct roll_call *roll, unsigned timeout_ms)
{
    uint64_t last_tick = max_u64(TICKS_PER_SECOND, timeout_ms / (1000 / TICKS_PER_SECOND));
    unsigned ticks = 0;
    for (size_t i = 0; i < roll->count; i++) {
        struct thread_record *thread = &roll->threads[i];
        for (; ticks < last_tick && is_awaited(thread, ticks >= TICKS_PER_SECOND); ticks++)
            ticks_sleep(1);
        give_up_on(thread);
    }
}

void roll_call_take(struct roll_call *roll, int number, unsigned timeout_ms,
                    const struct isolation *isolation)
{
    atomic_store(&roll->count, 0);
    roll->process = system_process_id();
    roll->caller = system_thread_id();
    roll->listed = 0;
    if (!list_threads(roll) && isolation)
        isolate_run(isolation, list_threads_job, roll);

    siginfo_t info = {.si_signo = number, .si_code = SI_QUEUE};
    info.si_pid = roll->process;
    info.si_value.sival_ptr = &marker;
    for (size_t i = 0; i < roll->listed && i < UNSPOOL_CRASH_THREADS_MAX; i++) {
        struct thread_record *thread = &roll->threads[i];
        thread->cpu_time_when_asked = cpu_time_of(thread->id);
        atomic_store(&thread->answer, THREAD_ASKED);
        atomic_store(&roll->count, i + 1);
        if (system_call(SYS_rt_tgsigqueueinfo, roll->process, thread->id, number, &info) != 0)
            atomic_store(&thread->answer, THREAD_SILENT);
    }
    /* Pairs with the load in roll_call_attend: a thread sees either its question or this. */
    atomic_fetch_add(&roll->rounds, 1);
    system_call(SYS_futex, &roll->rounds, FUTEX_PRIVATE_WAKE, INT_MAX);
    await_answers(roll, timeout_ms);
}

void roll_call_attend(struct roll_call *roll, void *context, unsigned ticks)
{
    uint32_t round = atomic_load(&roll->rounds);
    int self = system_thread_id();
    for (size_t i = 0; i < roll->count; i++) {
        struct thread_record *thread = &roll->threads[i];
        enum thread_answer asked = THREAD_ASKED;
        if (thread->id == self &&
            atomic_compare_exchange_strong(&thread->answer, &asked, THREAD_WALKING))
            thread_record_fill(thread, context);
    }
    ticks_sleep_while(&roll->rounds, round, ticks);
}
