/* Lists this process's threads, and asks each for its stack. */
#include "runtime/roll_call.h"

#include "base/system.h"
#include "remote/procfs.h"

#include <string.h>
#include <sys/prctl.h>

/* Its address marks our signals. */
static char marker;

void ticks_sleep(unsigned count)
{
    /* The kernel's struct timespec, which has longs whatever the size of time_t. */
    const long tick[2] = {0, (long)count * (1000000000 / TICKS_PER_SECOND)};
    system_call(SYS_nanosleep, tick, NULL);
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

static bool all_answered(const struct roll_call *roll)
{
    for (size_t i = 0; i < roll->count; i++) {
        enum thread_answer answer = atomic_load(&roll->threads[i].answer);
        if (answer == THREAD_ASKED || answer == THREAD_WALKING)
            return false;
    }
    return true;
}

void roll_call_take(struct roll_call *roll, int number, const struct isolation *isolation)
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
        atomic_store(&thread->answer, THREAD_ASKED);
        atomic_store(&roll->count, i + 1);
        if (system_call(SYS_rt_tgsigqueueinfo, roll->process, thread->id, number, &info) != 0)
            atomic_store(&thread->answer, THREAD_SILENT);
    }
    for (unsigned ticks = 0; ticks < TICKS_PER_SECOND && !all_answered(roll); ticks++)
        ticks_sleep(1);
    /* From here on no thread starts a walk. */
    for (size_t i = 0; i < roll->count; i++) {
        enum thread_answer asked = THREAD_ASKED;
        atomic_compare_exchange_strong(&roll->threads[i].answer, &asked, THREAD_SILENT);
    }
}

void roll_call_answer(struct roll_call *roll, void *context)
{
    int self = system_thread_id();
    for (size_t i = 0; i < roll->count; i++) {
        struct thread_record *thread = &roll->threads[i];
        enum thread_answer asked = THREAD_ASKED;
        if (thread->id == self &&
            atomic_compare_exchange_strong(&thread->answer, &asked, THREAD_WALKING))
            thread_record_fill(thread, context);
    }
}
