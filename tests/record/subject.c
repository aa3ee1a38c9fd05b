/* A subject for `unspool record`. Its argument picks what it does. */
#include "budget.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

#define KEEP __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("")

static inline __attribute__((always_inline)) void churn(void)
{
    for (int i = 0; i < 200000; i++)
        __asm__ volatile("");
}

#define BURNER(name, milliseconds)                                                                 \
    static KEEP void name(void)                                                                    \
    {                                                                                              \
        struct budget budget = budget_begin(milliseconds);                                         \
        while (!budget_is_spent(&budget))                                                          \
            churn();                                                                               \
        budget_end(&budget, #name);                                                                \
    }
BURNER(seventy, 210)
BURNER(thirty, 90)
BURNER(in_thread, 100)
BURNER(in_child, 100)
BURNER(before_exec, 100)
BURNER(after_exec, 100)
BURNER(at_bottom, 200)
BURNER(under_hole, 100)

static void *run_thread(void *unused)
{
    prctl(PR_SET_NAME, "worker");
    in_thread();
    return unused;
}

/* Four equal parts, in a thread, a child and an exec that end in every rude way. */
static int run_family(char *self)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_thread, NULL) != 0)
        return 1;
    if (fork() == 0) {
        in_child();
        _exit(0);
    }
    pthread_join(thread, NULL);
    wait(NULL);
    before_exec();
    return execl(self, self, "killed", NULL);
}

static void *outlive(void *main_thread)
{
    pthread_join(*(pthread_t *)main_thread, NULL);
    thirty();
    NO_TAIL_CALL();
    return NULL;
}

static int run_without_main_thread(void)
{
    static pthread_t self, other;
    self = pthread_self();
    if (pthread_create(&other, NULL, outlive, &self) != 0)
        return 1;
    pthread_exit(NULL);
}

/* 3,000 calls take more than the kernel copies, and more frames than a log holds. */
static KEEP void descend(int depth) /* NOLINT(misc-no-recursion) */
{
    volatile char room[32];
    room[0] = 0;
    if (depth > 0)
        descend(depth - 1);
    else
        at_bottom();
    room[1] = room[0];
}

/* The two leave the same bytes in all but their own frames. */
static KEEP void first_way(void)
{
    descend(3000);
    __asm__ volatile("nop");
}

static KEEP void second_way(void)
{
    descend(3000);
    NO_TAIL_CALL();
}

/* The kernel's copy of the stack ends inside this frame, at the first page that is not mapped. */
static KEEP void large_frame(void (*leaf)(void))
{
    volatile char room[200000];
    room[0] = 0;
    leaf();
    room[1] = room[0];
}

/* This one would fit the copy. It waits until a page in its middle is mapped, by the recorder. */
static KEEP int frame_with_hole(void)
{
    enum {
        PAGE = 4096
    };
    _Alignas(PAGE) char room[4 * PAGE];
    unsigned char is_mapped = 0;
    if (madvise(room + PAGE, PAGE, MADV_DONTNEED) != 0)
        return 1;
    while (mincore(room + PAGE, PAGE, &is_mapped) == 0 && !(is_mapped & 1))
        churn();
    under_hole();
    return !(is_mapped & 1);
}

#define WAY(side)                                                                                  \
    static KEEP void side##_leaf(void)                                                             \
    {                                                                                              \
        churn();                                                                                   \
        __asm__ volatile("# " #side);                                                              \
    }                                                                                              \
    static KEEP void side##_way(void)                                                              \
    {                                                                                              \
        large_frame(side##_leaf);                                                                  \
        NO_TAIL_CALL();                                                                            \
    }
WAY(left)
WAY(right)

/* The frames above the large one stay the same at first, and then change between any two samples.
 */
static KEEP void run_under_large_frame(void)
{
    for (struct budget budget = budget_begin(200); !budget_is_spent(&budget);)
        left_way();
    for (struct budget budget = budget_begin(200); !budget_is_spent(&budget);)
        (rand() % 2 ? left_way : right_way)(); /* NOLINT(cert-msc30-c,cert-msc50-cpp) */
}

static ucontext_t home, fiber;

static void run_on_fiber(void)
{
    for (int i = 0; i < 500; i++)
        churn();
}

/* Does what a sampler inside the program would upset. Returns 0 if nothing was upset. */
static int run_delicately(void)
{
    static struct {
        unsigned char data[16384];
        _Alignas(16) char stack[1024];
    } pool;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = pool.stack, .ss_size = sizeof pool.stack};
    fiber.uc_link = &home;
    makecontext(&fiber, run_on_fiber, 0);
    sigset_t all, pending;
    sigfillset(&all);
    swapcontext(&home, &fiber);
    sigprocmask(SIG_SETMASK, &all, NULL);
    run_on_fiber();
    if (sigpending(&pending) != 0 || !sigisemptyset(&pending) || dup(0) != 3 ||
        memcmp(pool.data, pool.data + 1, sizeof pool.data - 1) != 0 || getenv("LD_PRELOAD"))
        return 1;

    struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                 BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
                                 BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
                                 BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
    struct sock_fprog program = {sizeof code / sizeof *code, code};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
        return 2;
    run_on_fiber();
    _exit(0);
}

static KEEP int in_sleep(void)
{
    int result = usleep(150000);
    NO_TAIL_CALL();
    return result;
}

/* The array makes the frame one that is based on the frame pointer. */
static KEEP int in_epoll(int count)
{
    struct epoll_event events[count];
    return epoll_wait(epoll_create1(0), events, count, 150);
}

static void *drain_late(void *descriptor)
{
    static char bytes[1 << 16];
    usleep(100000);
    while (read(*(int *)descriptor, bytes, sizeof bytes) > 0)
        continue;
    return NULL;
}

static KEEP int in_write(int count)
{
    static const char bytes[1 << 20];
    static int ends[2];
    pthread_t threads[count];
    if (pipe(ends) != 0 || pthread_create(threads, NULL, drain_late, ends) != 0)
        return 1;
    return write(ends[1], bytes, sizeof bytes) != sizeof bytes;
}

static void *drain(void *ends)
{
    static char bytes[1 << 10];
    while (read(*(int *)ends, bytes, sizeof bytes) > 0)
        continue;
    return NULL;
}

/* The writer runs and sleeps by turns for as long as each call lasts. */
static KEEP int in_stream(void)
{
    enum {
        SIZE = 64 << 20
    };
    static int ends[2];
    pthread_t thread;
    const void *zeros = mmap(NULL, SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pipe(ends) != 0 || pthread_create(&thread, NULL, drain, ends) != 0)
        return 1;
    /* The first may begin between a look and a stop. */
    int cut = write(ends[1], zeros, SIZE) <= 0;
    for (int i = 0; i < 3; i++)
        cut += write(ends[1], zeros, SIZE) != SIZE;
    return cut;
}

/* Spins in two threads, one of which is born later, until its input ends. */
static void *spin(void *unused)
{
    for (;;)
        churn();
    return unused;
}

static void *spin_later(void *unused)
{
    spin(unused);
    NO_TAIL_CALL();
    return unused;
}

static int serve(void)
{
    pthread_t thread;
    char byte;
    pthread_create(&thread, NULL, spin, NULL);
    dprintf(STDOUT_FILENO, "ready\n");
    while (read(STDIN_FILENO, &byte, 1) > 0) {
        pthread_create(&thread, NULL, spin_later, NULL);
        thirty();
    }
    return 7;
}

static int run_short_processes(char *self)
{
    for (int i = 0; i < 300; i++) {
        if (vfork() == 0) /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
            _exit(execl(self, self, "nothing", NULL));
        wait(NULL);
    }
    return 0;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    char byte;
    if (strcmp(mode, "family") == 0)
        return run_family(argv[0]);
    if (strcmp(mode, "orphan") == 0)
        return run_without_main_thread();
    if (strcmp(mode, "delicate") == 0)
        return run_delicately();
    if (strcmp(mode, "waits") == 0)
        return in_sleep() + in_epoll(argc);
    if (strcmp(mode, "write") == 0)
        return in_write(argc);
    if (strcmp(mode, "stream") == 0)
        return in_stream();
    if (strcmp(mode, "serve") == 0)
        return serve();
    if (strcmp(mode, "short") == 0)
        return run_short_processes(argv[0]);
    if (strcmp(mode, "hole") == 0)
        return frame_with_hole() != 0;
    if (strcmp(mode, "daemon") == 0)
        return daemon(1, 1) || close(1) || close(2) || read(STDIN_FILENO, &byte, 1) != 0;
    if (strcmp(mode, "deep") == 0) {
        first_way();
        second_way();
    } else if (strcmp(mode, "large") == 0) {
        run_under_large_frame();
    } else if (strcmp(mode, "killed") == 0) {
        after_exec();
        raise(SIGKILL);
    } else if (strcmp(mode, "nothing") != 0) {
        seventy();
        thirty();
    }
    return 0;
}
