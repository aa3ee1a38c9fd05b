/* Interrupts threads again and again, and walks in the handler, while they are inside malloc, the
 * loader, thread creation and the unwinder itself. */
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "support/plugin.h"

enum {
    SAMPLES = 8000,
    INTERVAL_NS = 100000
};

static atomic_long samples, lost;
static _Thread_local volatile uintptr_t root;
static _Thread_local timer_t timer;

static bool reaches_root(enum walk_api api)
{
    void *pcs[128];
    size_t count = live_walk(api, pcs, LENGTH(pcs), NULL);
    return live_find(pcs, count, root) < count;
}

/* Each shot is armed by the one before, so that a slow walk cannot starve its thread. */
static void timer_arm(void)
{
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = INTERVAL_NS}, NULL);
}

static void on_timer(int signal)
{
    (void)signal;
    /* While a thread starts or exits there is no root to reach, and surviving is enough. */
    bool reached = reaches_root(samples % WALK_API_COUNT);
    if (root) {
        samples++;
        lost += !reached;
    }
    timer_arm();
}

static void churn_walk(uintptr_t unused)
{
    (void)unused;
    CHECK(reaches_root(WALK_BACKTRACE) && reaches_root(WALK_CURSOR));
}

static void churn_heap(uintptr_t unused)
{
    (void)unused;
    void *volatile blocks[32];
    for (size_t i = 0; i < LENGTH(blocks); i++)
        blocks[i] = malloc(1100 + 700 * i);
    for (size_t i = 0; i < LENGTH(blocks); i++)
        free(blocks[i]);
}

static void churn_loader(uintptr_t round)
{
    struct plugin plugin;
    plugin_open(&plugin, 1 + (int)(round % PLUGIN_COUNT));
    plugin.enter(churn_walk);
    CHECK(dlclose(plugin.handle) == 0);
}

static int visit_module(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)info, (void)size, (void)data;
    return 0;
}

static void churn_loader_lock(uintptr_t unused)
{
    (void)unused;
    dl_iterate_phdr(visit_module, NULL);
}

struct job {
    void (*churn)(uintptr_t round);
    bool once;
    pthread_t thread;
    timer_t timer;
};

static KEEP void work(const struct job *job)
{
    root = RETURN_ADDRESS();
    uintptr_t round = 0;
    do
        job->churn(round++);
    while (!job->once && samples < SAMPLES);
    root = 0;
}

static void *job_main(void *data)
{
    struct job *job = data;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF};
    event._sigev_un._tid = gettid();
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    job->timer = timer;
    timer_arm();
    work(job);
    NO_TAIL_CALL();
    return NULL; /* The timer goes on firing while the thread exits. */
}

static void jobs_run(struct job *jobs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        CHECK(pthread_create(&jobs[i].thread, NULL, job_main, &jobs[i]) == 0);
    for (size_t i = 0; i < count; i++) {
        CHECK(pthread_join(jobs[i].thread, NULL) == 0);
        timer_delete(jobs[i].timer);
    }
}

static void churn_threads(uintptr_t unused)
{
    (void)unused;
    jobs_run(&(struct job){.churn = churn_heap, .once = true}, 1);
}

static void walks_in_a_storm_of_signals_reach_the_root(void)
{
    struct job jobs[] = {{.churn = churn_heap},
                         {.churn = churn_loader},
                         {.churn = churn_loader_lock},
                         {.churn = churn_threads},
                         {.churn = churn_walk}};
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = on_timer, .sa_flags = SA_RESTART}, NULL);
    jobs_run(jobs, LENGTH(jobs));
    /* A few instructions of glibc, such as those after clone, have no exact CFI. */
    if (lost * 500 > samples)
        FAIL("%ld of %ld walks lost their way", lost, samples);
}

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {LIVE_CASE(walks_in_a_storm_of_signals_reach_the_root)};
    return live_main(argc, argv, cases, LENGTH(cases));
}
