/* Does everything at once, for as long as it is told: signals at 10 kHz in each worker, dlopen,
 * code replaced in place, resizes, flushes and forks. It fails on a hang, a wrong frame or growth.
 *
 * Usage: soak [SECONDS] */
#include "generate.h"
#include "support/plugin.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif

enum {
    WORKERS = 3,
    DEFAULT_SECONDS = 3,
    INTERVAL_NS = 100000,
    HANG_SECONDS = 60,
    DEEPEST = 128,
    LEAST_TURNS = 20, /* So that a small table is measured, however the clock jumps. */
    GROWTH_ALLOWED_KIB = 1024,
};

/* The return addresses that a worker's walks must report, innermost first. */
enum {
    INTO_PLUGIN,
    BEYOND_PLUGIN,
    INTO_GENERATED,
    CHAIN_LENGTH
};

struct worker {
    pthread_t thread;
    timer_t timer;
    uint8_t *place;
    struct plugin plugin;
    uintptr_t chain[CHAIN_LENGTH];
    volatile uintptr_t root;
    atomic_long rounds;
};

static struct worker workers[WORKERS];
static _Thread_local struct worker *self;
static atomic_bool is_over;
static atomic_long samples, short_samples;

/* Each shot is armed by the one before, so that a slow walk cannot starve its thread. */
static void timer_arm(void)
{
    /* It fails in a child, which has no timer but may get a signal that a sanitizer held back. */
    int saved = errno;
    timer_settime(self->timer, 0, &(struct itimerspec){.it_value.tv_nsec = INTERVAL_NS}, NULL);
    errno = saved;
}

/* A walk may stop in a plug-in's start-up code, which has no CFI, but then it must say so. */
static void on_timer(int signal)
{
    void *pcs[DEEPEST];
    int stop;
    (void)signal;
    if (!self->root)
        return;
    size_t count = live_walk(samples++ % WALK_API_COUNT, pcs, DEEPEST, &stop);
    if (stop == 0)
        CHECK(live_find(pcs, count, self->root) < count);
    else
        short_samples++;
    timer_arm();
}

static KEEP void check_chain(uintptr_t beyond_plugin)
{
    self->chain[INTO_PLUGIN] = RETURN_ADDRESS();
    self->chain[BEYOND_PLUGIN] = beyond_plugin;
    for (int i = 0; i < 2 * WALK_API_COUNT; i++) {
        void *pcs[DEEPEST];
        int stop;
        size_t count = live_walk(i % WALK_API_COUNT, pcs, DEEPEST, &stop);
        CHECK_EQUAL(stop, 0);
        for (size_t link = 0; link < CHAIN_LENGTH; link++)
            CHECK_EQUAL((uintptr_t)pcs[1 + link], self->chain[link]);
        CHECK_EQUAL(live_find(pcs, count, self->root), 1 + CHAIN_LENGTH + 2);
    }
}

static KEEP void enter_plugin(void *unused)
{
    self->chain[INTO_GENERATED] = RETURN_ADDRESS();
    self->plugin.enter(check_chain);
    ESCAPE(unused);
}

/* Walks through the plug-in and through code whose frame size differs from the last round's. */
static KEEP void run_generated(long round)
{
    struct generated *function = malloc(sizeof *function);
    CHECK(function != NULL);
    generate(function, self->place, round % 2 ? SHAPE_LARGE : SHAPE_SMALL, 0);
    CHECK_EQUAL(unspool_jit_add(&function->code), 0);
    function->call(enter_plugin, NULL, 0);
    CHECK_EQUAL(unspool_jit_remove(function->code.start), 0);
    free(function);
}

static KEEP void work(void)
{
    static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER; /* The path is in one buffer. */
    self->root = RETURN_ADDRESS();
    timer_arm();
    for (long round = 0; !is_over; round = ++self->rounds) {
        pthread_mutex_lock(&loading);
        plugin_open(&self->plugin, 1 + (int)(round / 2 % PLUGIN_COUNT));
        pthread_mutex_unlock(&loading);
        run_generated(round);
        if (round % 64 == 0) {
            int status;
            pid_t child = fork();
            CHECK(child >= 0);
            if (child == 0) {
                alarm(HANG_SECONDS);
                run_generated(round + 1);
                _exit(0);
            }
            CHECK_EQUAL(waitpid(child, &status, 0), child);
            CHECK_EQUAL(status, 0);
        }
        CHECK_EQUAL(dlclose(self->plugin.handle), 0);
    }
    self->root = 0;
}

static void *worker_main(void *worker)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF};
    event.sigev_notify_thread_id = (pid_t)syscall(SYS_gettid);
    self = worker;
    CHECK_EQUAL(timer_create(CLOCK_MONOTONIC, &event, &self->timer), 0);
    work();
    timer_delete(self->timer);
    return NULL;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static long resident_kib(void)
{
    long pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fscanf(file, "%*d %ld", &pages) == 1);
    fclose(file);
    return pages * (getpagesize() / 1024);
}

static long total_rounds(void)
{
    long total = 0;
    for (size_t i = 0; i < WORKERS; i++)
        total += workers[i].rounds;
    return total;
}

/* Resizes and flushes until the time is up and each worker has moved on. Returns the least memory
 * in use meanwhile, since a large table's pages come and go. */
static long disturb(double seconds, uint64_t *random)
{
    long least = resident_kib();
    for (size_t i = 0; i < WORKERS; i++) {
        long rounds = workers[i].rounds;
        double start = now();
        for (int turn = 0;
             turn < LEAST_TURNS || now() - start < seconds / WORKERS || workers[i].rounds == rounds;
             turn++) {
            CHECK(now() - start < seconds + HANG_SECONDS);
            CHECK(unspool_cache_resize(unspool_space_local(), 1u << live_random(random) % 21) > 0);
            long resident = resident_kib();
            least = resident < least ? resident : least;
            usleep(2000);
            unspool_cache_flush(unspool_space_local());
            usleep(2000);
        }
    }
    return least;
}

static double duration;

static void soak(void)
{
    uint64_t random = 1;
    long memory[3];
    uint8_t *code = generate_map(WORKERS);
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = on_timer, .sa_flags = SA_RESTART}, NULL);
    for (size_t i = 0; i < WORKERS; i++) {
        workers[i].place = code + i * GENERATED_SIZE;
        CHECK_EQUAL(pthread_create(&workers[i].thread, NULL, worker_main, &workers[i]), 0);
    }
    double start = now();
    for (size_t third = 0; third < LENGTH(memory); third++)
        memory[third] = disturb(duration / 3, &random);
    is_over = true;
    alarm(HANG_SECONDS);
    for (size_t i = 0; i < WORKERS; i++)
        pthread_join(workers[i].thread, NULL);

    printf("%ld rounds; %ld samples, %.0f a second, %ld cut short; KiB by thirds: %ld %ld %ld\n",
           total_rounds(), (long)samples, (double)samples / (now() - start), (long)short_samples,
           memory[0], memory[1], memory[2]);
    CHECK(samples > 0 && short_samples <= samples / 20);
#ifndef __SANITIZE_THREAD__ /* Its own records grow. */
    CHECK(memory[2] <= memory[1] + GROWTH_ALLOWED_KIB);
#endif
}

int main(int argc, char **argv)
{
    static const struct live_case only = LIVE_CASE(soak);
    duration = argc > 1 ? strtod(argv[1], NULL) : DEFAULT_SECONDS;
    return live_main(2, (char *[]){argv[0], "soak"}, &only, 1);
}
