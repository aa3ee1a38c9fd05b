/* A program that knows nothing of unspool, and dies in the way that its argument names. A comment
 * such as @this marks a line that a report must show. */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("")

/* NOLINTBEGIN(clang-analyzer-*,misc-no-recursion,performance-no-int-to-ptr): it is meant to die. */
static int *volatile wild = (int *)0x10;
static void (*volatile no_function)(void);
static volatile int forever = 1;
static pthread_barrier_t barrier;
static atomic_bool is_late;
static char *program;

static inline __attribute__((always_inline)) void store(int *to)
{
    *(volatile int *)to = 1; /* @store */
}

static KEEP void fault(void)
{
    store(wild); /* @fault */
    NO_TAIL_CALL();
}

static KEEP void null_call(void)
{
    no_function(); /* @null_call */
    NO_TAIL_CALL();
}

static KEEP void pong(void);

static KEEP void ping(void)
{
    if (forever)
        pong(); /* @ping */
    NO_TAIL_CALL();
}

static KEEP void pong(void)
{
    ping(); /* @pong */
    NO_TAIL_CALL();
}

static KEEP void *overflow_posix(void *unused)
{
    ping(); /* @overflow_posix */
    return unused;
}

static KEEP int overflow_iso(void *unused)
{
    ping(); /* @overflow_iso */
    return unused != NULL;
}

static pthread_t start(void *(*function)(void *))
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, function, NULL) != 0)
        exit(90);
    return thread;
}

static void thread_overflow(void)
{
    pthread_join(start(overflow_posix), NULL);
}

static void iso_thread_overflow(void)
{
    thrd_t thread;
    if (thrd_create(&thread, overflow_iso, NULL) == thrd_success)
        (void)thrd_join(thread, NULL);
}

static KEEP void *idle(void *unused)
{
    prctl(PR_SET_NAME, "idle\033[2J");
    pthread_barrier_wait(&barrier);
    while (forever)
        pause();
    return unused;
}

static void *deaf(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    return idle(unused);
}

/* Like a thread that waits for a disk, a parent takes no signal until its child of vfork has gone.
 */
static KEEP void *late(void *unused)
{
    /* NOLINTBEGIN(clang-analyzer-*) */
    if (vfork() == 0) {
        atomic_store(&is_late, true);
        usleep(1500000);
        _exit(0);
    }
    /* NOLINTEND(clang-analyzer-*) */
    while (forever)
        pause();
    return unused;
}

static void with_idle_thread(void)
{
    pthread_barrier_init(&barrier, NULL, 2);
    start(idle);
    pthread_barrier_wait(&barrier);
}

/* With a second thread, malloc holds its lock when it finds the damage. */
static KEEP void abort_in_malloc(void)
{
    with_idle_thread();
    volatile size_t size = 100000;
    volatile char *volatile block = malloc(size);
    for (size_t i = 0; i < size + 32; i++)
        block[i] = -1;
    block = malloc(size); /* @abort_in_malloc */
}

static void no_descriptors(void)
{
    with_idle_thread();
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){8, 8});
    while (open("/dev/null", O_RDONLY) >= 0)
        continue;
    fault();
}

static void no_memory(void)
{
    setrlimit(RLIMIT_AS, &(struct rlimit){64 << 20, 64 << 20});
    while (mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED)
        continue;
    fault();
}

static void filter_system_call(unsigned number, unsigned action)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) != 0)
        exit(91);
}

static void no_processes(void)
{
    filter_system_call(SYS_clone, SECCOMP_RET_ERRNO | 11);
    fault();
}

static void sandboxed(void)
{
    filter_system_call(SYS_clone, SECCOMP_RET_KILL_PROCESS);
    fault();
}

static void deleted(void)
{
    unlink(program);
    fault();
}

/* Only naming looks at files. */
static void fault_in_naming(void)
{
    filter_system_call(SYS_newfstatat, SECCOMP_RET_TRAP);
    fault();
}

/* Naming reads the environment, to find debug files. */
static void wrecked_environment(void)
{
    environ = (char **)wild;
    fault();
}

/* Overwrites every frame, the environment and the auxiliary vector, up to the end of the stack. */
static KEEP void smash(void)
{
    for (volatile char *at = __builtin_frame_address(0); forever; at++)
        *at = 'A';
}

static void *fault_together(void *unused)
{
    pthread_barrier_wait(&barrier);
    fault();
    return unused;
}

static void many_at_once(void)
{
    pthread_barrier_init(&barrier, NULL, 4);
    for (int i = 0; i < 3; i++)
        start(fault_together);
    /* Inlined here, it would end in a tail call and leave no frame. */
    void *(*volatile join_in)(void *) = fault_together;
    join_in(NULL);
}

static void with_other_threads(void)
{
    pthread_barrier_init(&barrier, NULL, 3);
    start(idle);
    start(deaf);
    pthread_barrier_wait(&barrier);
    start(late);
    while (!atomic_load(&is_late))
        sched_yield();
    fault();
}

static void without_ptrace(void)
{
    filter_system_call(SYS_ptrace, SECCOMP_RET_ERRNO | 1);
    with_other_threads();
}

/* Returns from main as soon as the other thread's report has begun. */
static void exit_meanwhile(void)
{
    pthread_barrier_init(&barrier, NULL, 2);
    start(fault_together);
    pthread_barrier_wait(&barrier);
    while (lseek(STDERR_FILENO, 0, SEEK_CUR) == 0)
        usleep(100);
}

static void past_end_of_file(void)
{
    store(mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, fileno(tmpfile()), 0));
}

/* The next memory that anything maps will be at this address. */
static void just_unmapped(void)
{
    size_t size = 8 << 20;
    char *pages = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(pages, size);
    store((int *)(pages + size) - 1);
}

static void trap(void)
{
    __builtin_trap();
}

static void sent(void)
{
    kill(getpid(), SIGFPE);
}

static void in_child(void)
{
    int status = 0;
    if (fork() == 0)
        fault();
    wait(&status);
    exit(WTERMSIG(status));
}

static void unprotect(int number)
{
    (void)number;
    mprotect(wild, 1, PROT_WRITE);
}

/* As a garbage collector's write barrier does. It exits with 0 only if it saw no other handler. */
static void handled(void)
{
    struct sigaction old;
    wild = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = unprotect}, &old);
    fault();
    exit(old.sa_handler != SIG_DFL || signal(SIGBUS, SIG_DFL) != SIG_DFL);
}

static void give_up(int number)
{
    signal(number, SIG_DFL);
}

static void handler_gives_up(void)
{
    signal(SIGSEGV, give_up);
    fault();
}

static void count_call(int number)
{
    static int calls;
    if (calls++ > 0 || write(STDERR_FILENO, "handled\n", 8) < 0)
        _exit(number);
}

static void one_shot_handler(void)
{
    struct sigaction action = {.sa_handler = count_call, .sa_flags = (int)SA_RESETHAND};
    struct sigaction old;
    sigaction(SIGSEGV, &action, NULL);
    if (signal(SIGSEGV, give_up) != count_call)
        exit(1);
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGSEGV, &action, &old);
    if (old.sa_handler != count_call || !((unsigned)old.sa_flags & SA_RESETHAND))
        exit(1);
    fault();
}

/* It is what `signal` means in strict ISO C. */
static void system_v_handler(void)
{
    if (__sysv_signal(SIGSEGV, count_call) != SIG_DFL)
        exit(1);
    fault();
}

static void leave(int number)
{
    _exit(number);
}

static void earlier_handler(void)
{
    fault();
}

/* Runs before the constructor of any library. */
static void prepare(int argc, char **argv)
{
    if (strcmp(argv[argc - 1], "earlier_handler") == 0)
        signal(SIGSEGV, leave);
}
__attribute__((used, section(".preinit_array"))) static void (*preparer)(int, char **) = prepare;

static void *check_signal_stack(void *unused)
{
    stack_t stack;
    if (sigaltstack(NULL, &stack) != 0 || !stack.ss_sp || msync(stack.ss_sp, 1, MS_ASYNC) != 0)
        _exit(95);
    return unused;
}

/* Prints how many mappings there are after many short-lived threads. */
static void churn(void)
{
    for (int i = 0; i < 1000; i++)
        pthread_join(start(check_signal_stack), NULL);
    FILE *maps = fopen("/proc/self/maps", "r");
    int lines = 0;
    for (int c; (c = getc(maps)) != EOF;)
        lines += c == '\n';
    printf("%d\n", lines);
}

int main(int argc, char **argv)
{
    /* clang-format off */
#define WAY(function) {#function, function}
    static const struct {
        const char *name;
        void (*function)(void);
    } ways[] = {
        WAY(fault), WAY(null_call), WAY(ping), WAY(thread_overflow), WAY(iso_thread_overflow),
        WAY(abort_in_malloc), WAY(no_descriptors), WAY(no_memory), WAY(no_processes),
        WAY(sandboxed), WAY(deleted), WAY(wrecked_environment), WAY(fault_in_naming), WAY(many_at_once),
        WAY(with_other_threads), WAY(exit_meanwhile), WAY(past_end_of_file), WAY(trap), WAY(sent),
        WAY(in_child), WAY(handled), WAY(handler_gives_up), WAY(churn), WAY(just_unmapped),
        WAY(earlier_handler), WAY(smash), WAY(one_shot_handler), WAY(system_v_handler),
        WAY(without_ptrace),
    };
    /* clang-format on */
    program = argv[0];
    for (size_t i = 0; argc == 2 && i < sizeof ways / sizeof *ways; i++) {
        if (strcmp(argv[1], ways[i].name) == 0) {
            ways[i].function(); /* @main */
            return 0;
        }
    }
    return 7;
}
/* NOLINTEND(clang-analyzer-*,misc-no-recursion,performance-no-int-to-ptr) */
