/* The storage that callers lend to libunspool-eh's __register_frame_info. */
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/live.h"

/* NOLINTBEGIN: libgcc's names. */
void __register_frame_info(const void *section, void *object);
void *__deregister_frame_info(const void *section);
/* NOLINTEND */

enum {
    COUNT = 500
};

static const uint32_t empty_sections[COUNT];
static void *objects[COUNT][6];

static void each_object_comes_back_once_in_any_order(void)
{
    bool is_lent[COUNT] = {0};
    uint64_t seed = 1;
    for (int round = 0; round < 20 * COUNT; round++) {
        size_t i = live_random(&seed) % COUNT;
        if (live_random(&seed) % 2) {
            __register_frame_info(&empty_sections[i], objects[i]);
            is_lent[i] = true;
        } else {
            CHECK(__deregister_frame_info(&empty_sections[i]) == (is_lent[i] ? objects[i] : NULL));
            is_lent[i] = false;
        }
    }
}

static _Thread_local bool pauses_in_next_lock;
static pthread_mutex_t *_Atomic paused_in;
static sem_t has_paused, may_go_on;
static bool is_child;

/* Stands in for the C library's, to pause a thread while it holds a lock until another wants that
 * lock. A child has one thread, so there a lock that is taken is a hang. */
int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    if (is_child) {
        CHECK_EQUAL(pthread_mutex_trylock(mutex), 0);
        return 0;
    }
    if (mutex == paused_in)
        sem_post(&may_go_on);
    int (*real)(pthread_mutex_t *);
    *(void **)&real = dlsym(RTLD_NEXT, "pthread_mutex_lock");
    int error = real(mutex);
    if (pauses_in_next_lock) {
        pauses_in_next_lock = false;
        paused_in = mutex;
        sem_post(&has_paused);
        sem_wait(&may_go_on);
    }
    return error;
}

static void *register_slowly(void *unused)
{
    pauses_in_next_lock = true;
    __register_frame_info(&empty_sections[0], objects[0]);
    return unused;
}

static void a_child_can_register_though_a_thread_was_doing_so(void)
{
    /* The registry of generated code sets its own fork handlers up at its first use. */
    __register_frame_info(&empty_sections[1], objects[1]);
    pthread_t thread;
    sem_init(&has_paused, 0, 0);
    sem_init(&may_go_on, 0, 0);
    CHECK_EQUAL(pthread_create(&thread, NULL, register_slowly, NULL), 0);
    sem_wait(&has_paused);
    pid_t child = fork();
    if (child == 0) {
        is_child = true;
        __register_frame_info(&empty_sections[2], objects[2]);
        for (size_t i = 0; i < 3; i++)
            CHECK(__deregister_frame_info(&empty_sections[i]) == objects[i]);
        _exit(0);
    }
    sem_post(&may_go_on);
    int status;
    CHECK_EQUAL(waitpid(child, &status, 0), child);
    CHECK_EQUAL(status, 0);
    CHECK_EQUAL(pthread_join(thread, NULL), 0);
}

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(each_object_comes_back_once_in_any_order),
        LIVE_CASE(a_child_can_register_though_a_thread_was_doing_so),
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
