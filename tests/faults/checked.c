/* An ordinary user of both interfaces, for checkers.sh to run under each memory checker. With an
 * argument it also has a real bug, so that a checker that sees nothing fails the test. */
#define UNW_LOCAL_ONLY
#include <libunwind.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unspool.h>

#include "support/live.h"

static KEEP void walk_natively(void)
{
    void *pcs[32];
    int stop;
    CHECK(unspool_backtrace(pcs, LENGTH(pcs), 0, &stop) > 2);
    CHECK(stop == 0 && (uintptr_t)pcs[1] == RETURN_ADDRESS());

    unspool_cursor cursor;
    unspool_cursor_init(&cursor);
    unspool_frame frame;
    unspool_cursor_frame(&cursor, &frame);
    char name[64];
    unspool_space *space = unspool_space_local();
    CHECK_EQUAL(unspool_function_name(space, frame.lookup_address, name, sizeof name, NULL), 0);
    CHECK(strcmp(name, "walk_natively") == 0);

    unspool_symbolizer *symbolizer;
    const unspool_location *chain;
    CHECK_EQUAL(unspool_symbolizer_open(space, NULL, &symbolizer), 0);
    CHECK(unspool_symbolize(symbolizer, frame.lookup_address, &chain) > 0);
    CHECK(chain->line > 0 && strstr(chain->file, "checked.c"));
    unspool_symbolizer_close(symbolizer);

    uint64_t value;
    while ((stop = unspool_step(&cursor)) > 0)
        CHECK(unspool_cursor_get_register(&cursor, UNSPOOL_REGISTER_SP, &value) == 0 && value != 0);
    CHECK_EQUAL(stop, 0);
    CHECK(unspool_space_read(space, 8, &value, sizeof value) < 0);
}

static KEEP void walk_through_drop_in(void)
{
    void *pcs[32];
    CHECK(unw_backtrace(pcs, LENGTH(pcs)) > 2 && (uintptr_t)pcs[1] == RETURN_ADDRESS());
    unw_context_t context;
    unw_cursor_t cursor;
    unw_word_t pc;
    unw_getcontext(&context);
    unw_init_local(&cursor, &context);
    CHECK_EQUAL(unw_step(&cursor), 1);
    CHECK(unw_get_reg(&cursor, UNW_REG_IP, &pc) == 0 && pc == RETURN_ADDRESS());
    char name[64];
    unw_word_t offset;
    unw_proc_info_t info;
    CHECK_EQUAL(unw_get_proc_name(&cursor, name, sizeof name, &offset), 0);
    CHECK_EQUAL(unw_get_proc_info(&cursor, &info), 0);
    CHECK(strcmp(name, "descend") == 0 && info.start_ip + offset == pc);
}

/* The frames have parts that were never written, and under ASan parts that must not be read. */
static KEEP void descend(int depth)
{
    char unwritten[200];
    ESCAPE(unwritten);
    if (depth > 0) {
        descend(depth - 1);
    } else {
        walk_natively();
        walk_through_drop_in();
    }
    NO_TAIL_CALL();
}

static HANDLER void on_signal(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    void *pcs[32];
    CHECK(unspool_backtrace_context(context, pcs, LENGTH(pcs), 0, NULL) > 2 && pcs[1] != NULL);
    descend(1);
}

static void *work(void *unused)
{
    for (int round = 0; round < 30; round++)
        descend(round % 3 * 4);
    raise(SIGUSR1);
    return unused;
}

static volatile int raced;
static atomic_bool has_raced;

static void *race(void *unused)
{
    raced++;
    atomic_store_explicit(&has_raced, true, memory_order_relaxed);
    return unused;
}

static void misbehave(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, race, NULL);
    /* ThreadSanitizer can miss accesses that overlap in time. A relaxed flag orders nothing. */
    while (!atomic_load_explicit(&has_raced, memory_order_relaxed))
        sched_yield();
    race(NULL);
    pthread_join(thread, NULL);

    volatile char *block = malloc(8);
    static volatile size_t past_the_end = 8;
    /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult) */
    if (block[0] + block[past_the_end] == 1)
        raced = 0;
    free((void *)block);
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1) {
        misbehave();
        return 0;
    }
    const stack_t alternate = {.ss_sp = malloc(1 << 18), .ss_size = 1 << 18};
    CHECK(sigaltstack(&alternate, NULL) == 0);
    live_handle(SIGUSR1, on_signal, SA_ONSTACK);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, work, NULL) == 0);
    work(NULL);
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    free(alternate.ss_sp);
    return pthread_join(thread, NULL);
}
