/* A process for `unspool stack` to look at. It prints "ready" once it is in the state that its
 * first argument names, and ends by itself after two minutes. */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("")

static char **arguments;
static atomic_long awaited = 1;
static atomic_long signals_taken;

static void say_ready(void)
{
    dprintf(STDOUT_FILENO, "ready\n");
}

static KEEP void rest(void)
{
    if (--awaited == 0)
        say_ready();
    while (awaited >= 0)
        pause();
}

static inline __attribute__((always_inline)) void inlined_step(void (*leaf)(void))
{
    leaf(); /* The inlined call. */
    NO_TAIL_CALL();
}

static KEEP void descend(long depth, void (*leaf)(void))
{
    volatile char padding[100];
    padding[0] = 0;
    if (depth > 0)
        descend(depth - 1, leaf);
    else
        inlined_step(leaf);
    padding[1] = padding[0];
}

static void *worker(void *depth)
{
    descend((long)depth, rest);
    NO_TAIL_CALL();
    return NULL;
}

static void spawn(void *(*body)(void *), long argument)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 128 << 10);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    while (pthread_create(&thread, &attributes, body, (void *)argument) != 0)
        usleep(1000);
}

static long number(void)
{
    return strtol(arguments[2], NULL, 10);
}

/* Workers have one of two stacks. */
static void park_threads(long count)
{
    awaited = count;
    for (long i = 1; i < count; i++)
        spawn(worker, 20 + i % 2);
    worker(NULL);
}

static void park(void)
{
    park_threads(number());
}

static void deep(void)
{
    descend(number(), rest);
}

static void rest_in_handler(int signal)
{
    (void)signal;
    rest();
    NO_TAIL_CALL();
}

static KEEP void raise_signal(void)
{
    raise(SIGUSR1);
    NO_TAIL_CALL();
}

static void alternate_stack(void)
{
    static char memory[64 << 10];
    sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = sizeof memory}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = rest_in_handler, .sa_flags = SA_ONSTACK},
              NULL);
    descend(5, raise_signal);
}

static void main_thread_exits(void)
{
    spawn(worker, 3);
    pthread_exit(NULL);
}

static int wait_for_input(void *unused)
{
    (void)unused;
    char byte;
    say_ready();
    return (int)read(STDIN_FILENO, &byte, 1);
}

/* Its table needs the frame pointer, which /proc does not show. */
static __attribute__((noinline)) void in_vfork(void)
{
    void *volatile frame = __builtin_frame_address(0);
    /* NOLINTBEGIN(clang-analyzer-*) */
    if (vfork() == 0)
        _exit(wait_for_input(frame) < 0);
    /* NOLINTEND(clang-analyzer-*) */
    wait(NULL);
}

/* A parent sleeps uninterruptibly until the child of its vfork has gone. */
static void uninterruptible(void)
{
    static _Alignas(16) char stack[64 << 10];
    awaited = 2;
    spawn(worker, 3);
    while (awaited > 1)
        usleep(1000);
    clone(wait_for_input, stack + sizeof stack, CLONE_VFORK | SIGCHLD, NULL);
    wait(NULL);
    rest();
}

static void *pass_the_baton(void *unused)
{
    spawn(pass_the_baton, 0);
    return unused;
}

static void churn(void)
{
    spawn(pass_the_baton, 0);
    rest();
}

static void *replace_program(void *unused)
{
    usleep(500);
    execv(arguments[0], (char *[]){arguments[0], "exec", "quietly", NULL});
    return unused;
}

static void exec_forever(void)
{
    if (!arguments[2])
        say_ready();
    awaited = 100; /* More than will come, so that no worker speaks. */
    for (int i = 0; i < 4; i++)
        spawn(worker, 1);
    spawn(replace_program, 0);
    rest();
}

static void count_signal(int signal)
{
    (void)signal;
    signals_taken++;
}

static void *send_signals(void *main_thread)
{
    while (awaited > 0) {
        long before = signals_taken;
        pthread_kill((pthread_t)main_thread, SIGRTMIN);
        while (signals_taken == before) /* A lost signal stops the count for good. */
            usleep(20);
    }
    return NULL;
}

/* Prints the count of signals for each byte of input. */
static void signals(void)
{
    signal(SIGRTMIN, count_signal);
    spawn(send_signals, (long)pthread_self());
    say_ready();
    for (char byte; read(STDIN_FILENO, &byte, 1) == 1;)
        dprintf(STDOUT_FILENO, "%ld\n", (long)signals_taken);
}

static void call_plugin(const char *path, void (*callback)(void))
{
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        abort();
    ((void (*)(void (*)(void)))dlsym(library, "plugin_call"))(callback);
    dlclose(library);
}

static void plugin(void)
{
    call_plugin(arguments[2], rest);
}

typedef void plugin_function(void (*)(void));

/* Maps the library at `start` in a file, as Android's loader does. Its entry is its function. */
static plugin_function *load_member(int archive, off_t start)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *base = mmap(NULL, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ElfW(Ehdr) header;
    ElfW(Phdr) segments[16];
    if (pread(archive, &header, sizeof header, start) < 0 ||
        pread(archive, segments, sizeof segments, start + (off_t)header.e_phoff) < 0)
        abort();
    for (const ElfW(Phdr) *load = segments; load < segments + header.e_phnum; load++) {
        size_t slack = load->p_vaddr % page;
        if (load->p_type == PT_LOAD &&
            mmap(base + load->p_vaddr - slack, load->p_filesz + slack,
                 PROT_READ | (load->p_flags & PF_X ? PROT_EXEC : 0), MAP_PRIVATE | MAP_FIXED,
                 archive, start + (off_t)(load->p_offset - slack)) == MAP_FAILED)
            abort();
    }
    return (plugin_function *)(base + header.e_entry);
}

static plugin_function *second_member;

static void call_second_member(void)
{
    second_member(rest);
}

/* Takes the offsets of two libraries, and the archive. */
static void plugins_in_archive(void)
{
    int archive = open(arguments[4], O_RDONLY);
    second_member = load_member(archive, strtol(arguments[3], NULL, 10));
    load_member(archive, number())(call_second_member);
}

/* Cuts the gap that follows a small library's own segments into so many mappings. */
static void plugin_with_split_gap(void)
{
    struct link_map *map;
    if (dlinfo(dlopen(arguments[3], RTLD_NOW), RTLD_DI_LINKMAP, &map) != 0)
        abort();
    const long page = sysconf(_SC_PAGESIZE);
    char *gap = (char *)map->l_addr + (128 << 10);
    for (long i = 0; i < number(); i += 2)
        mprotect(gap + i * page, (size_t)page, PROT_READ);
    call_plugin(arguments[3], rest);
}

static void plugin_in_chroot(void)
{
    if (chroot(arguments[3]) != 0)
        abort();
    plugin();
}

/* Only CAP_SYS_PTRACE lets anyone attach to it. */
static void undumpable(void)
{
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    rest();
}

static void nap(void)
{
    usleep(100);
    NO_TAIL_CALL();
}

static void swap_plugins(void)
{
    say_ready();
    for (int i = 0; awaited > 0; i ^= 1)
        call_plugin(arguments[2 + i], nap);
}

static void *swap_on_thread(void *unused)
{
    while (awaited > 1)
        usleep(1000);
    swap_plugins();
    return unused;
}

/* The main thread is too deep for one halt. */
static void swap_beside_deep_stack(void)
{
    awaited = 2;
    spawn(swap_on_thread, 0);
    descend(4000, rest);
}

/* One touched page makes the kernel dump the whole mapping, as a sparse file. */
static void large(void)
{
    char *memory = mmap(NULL, (size_t)number() << 20, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        abort();
    memory[0] = 1;
    park_threads(640);
}

/* Steps of a relative path can lead further than PATH_MAX, and the kernel lists all of it. */
static void map_long_path(void)
{
    char name[NAME_MAX + 1] = "";
    memset(name, 'x', NAME_MAX);
    int folder = AT_FDCWD;
    for (int depth = 0; depth < 5 * PATH_MAX / NAME_MAX; depth++) {
        mkdirat(folder, name, S_IRWXU);
        folder = openat(folder, name, O_RDONLY);
    }
    int file = openat(folder, "file", O_RDONLY | O_CREAT, S_IRUSR);
    if (mmap(NULL, 1 << 30, PROT_READ, MAP_PRIVATE, file, 0) == MAP_FAILED)
        abort();
    rest();
}

static void read_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    say_ready();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*enter)(void);
    } states[] = {
        {"park", park},
        {"deep", deep},
        {"alternate-stack", alternate_stack},
        {"main-exits", main_thread_exits},
        {"uninterruptible", uninterruptible},
        {"vfork", in_vfork},
        {"churn", churn},
        {"exec", exec_forever},
        {"signals", signals},
        {"plugin", plugin},
        {"split-gap", plugin_with_split_gap},
        {"archive", plugins_in_archive},
        {"chroot", plugin_in_chroot},
        {"undumpable", undumpable},
        {"swap", swap_plugins},
        {"swap-beside-deep", swap_beside_deep_stack},
        {"large", large},
        {"long-path", map_long_path},
        {"clock", read_clock},
    };
    arguments = argv;
    if (argc < 3 || strcmp(argv[2], "quietly") != 0) /* An alarm survives exec. */
        alarm(120);
    for (size_t i = 0; argc > 1 && i < sizeof states / sizeof *states; i++)
        if (strcmp(argv[1], states[i].name) == 0)
            states[i].enter();
    return 2;
}
