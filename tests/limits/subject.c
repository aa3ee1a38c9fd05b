/* Comes to rest, or crashes, at or past a limit. usage: subject MODE [COUNT [SIZE]] */
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("")

static KEEP void rest(void)
{
    dprintf(STDOUT_FILENO, "ready\n");
    pause();
    NO_TAIL_CALL();
}

/* The CFA is an expression that jumps to itself. */
static KEEP void endless_loop(void)
{
    __asm__ volatile(".cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff");
    rest();
    NO_TAIL_CALL();
}

/* The CFA is an expression that pushes zero for ever. */
static KEEP void endless_pile(void)
{
    __asm__ volatile(".cfi_escape 0x0f, 4, 0x30, 0x2f, 0xfc, 0xff");
    rest();
    NO_TAIL_CALL();
}

/* Each frame holds `size` bytes of its own. */
static KEEP void recurse(long depth, long size)
{
    char *volatile room = __builtin_alloca((size_t)size);
#ifdef EXPRESSION_STEPS
    /* On x86-64, where alloca makes it rbp + 16, the CFA is that after a loop of four steps. */
    __asm__ volatile(
        ".cfi_escape 0x0f, 12, 0x0a, %c0, %c1, 0x31, 0x1c, 0x12, 0x28, 0xfa, 0xff, 0x13, 0x76, 16"
        :
        : "i"(EXPRESSION_STEPS / 4 % 256), "i"(EXPRESSION_STEPS / 4 / 256));
#endif
    if (depth > 0)
        recurse(depth - 1, size);
    else
        rest();
    (void)room;
}

static KEEP void *idle(void *depth)
{
    if (depth)
        idle((void *)((intptr_t)depth - 1));
    while (!depth && pause() != 0)
        continue;
    NO_TAIL_CALL();
    return NULL;
}

/* They are started behind the back of `unspool run`, which would reserve a stack for each. */
static void start_threads(long count, long depth)
{
    __typeof__(pthread_create) *create = dlsym(dlopen("libc.so.6", RTLD_LAZY), "pthread_create");
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, (size_t)sysconf(_SC_THREAD_STACK_MIN) + 32768);
    for (pthread_t thread; count > 0; count--)
        if (create(&thread, &small, idle, (void *)depth) != 0)
            exit(EXIT_FAILURE);
}

typedef void relay_function(void (*next)(void));

/* It refers to nothing, so it runs wherever it is copied. */
KEEP void relay(void (*next)(void))
{
    next();
    NO_TAIL_CALL();
}

static long libraries_left;

/* Calls through ./relay1.so and so on, which are copies of this file. */
static void crash_under_libraries(void)
{
    char path[64];
    if (libraries_left == 0)
        abort();
    snprintf(path, sizeof path, "./relay%ld.so", libraries_left--);
    ((relay_function *)dlsym(dlopen(path, RTLD_LAZY), "relay"))(crash_under_libraries);
}

/* Adds /absent/1 and so on to the loader's list, each numbered by its place there. */
static void list_absent_libraries(long count)
{
    struct link_map *last = _r_debug.r_map;
    for (long number = 2; number <= count; number++, last = last->l_next) {
        if (last->l_next)
            continue;
        last->l_next = calloc(1, sizeof *last);
        if (!last->l_next || asprintf(&last->l_next->l_name, "/absent/%ld", number) < 0)
            exit(EXIT_FAILURE);
    }
}

/* As in "JIT Compilation Interface", in GDB's manual. */
struct jit_entry {
    struct jit_entry *next, *previous;
    const void *object;
    uint64_t size;
};

struct {
    uint32_t version, action;
    struct jit_entry *relevant, *first;
} __jit_debug_descriptor = {.version = 1};

/* The last of `count` entries is the file ./object, and claims to have `size` bytes. */
static void register_objects(long count, long size)
{
    static char object[1 << 17];
    struct jit_entry *entries = calloc((size_t)count, sizeof *entries);
    FILE *file = fopen("object", "rb");
    if (!entries || !file || fread(object, 1, sizeof object, file) == 0)
        exit(EXIT_FAILURE);
    fclose(file);
    for (long i = 0; i + 1 < count; i++)
        entries[i].next = &entries[i + 1];
    entries[count - 1] = (struct jit_entry){.object = object, .size = (uint64_t)size};
    __jit_debug_descriptor.first = entries;
}

static void rest_in_generated_code(void)
{
    enum {
        GENERATED = 0x10000000,
        RELAY_SIZE = 64
    };
    char *code = mmap((void *)GENERATED, RELAY_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    memcpy(code, (const void *)relay, RELAY_SIZE);
    __builtin___clear_cache(code, code + RELAY_SIZE);
    ((relay_function *)code)(rest);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    long size = argc > 3 ? strtol(argv[3], NULL, 10) : 1;
    alarm(120);
    if (strcmp(mode, "loop") == 0)
        endless_loop();
    if (strcmp(mode, "pile") == 0)
        endless_pile();
    if (strcmp(mode, "deep") == 0)
        recurse(count, size);
    if (strcmp(mode, "threads") == 0 || strcmp(mode, "crash") == 0)
        start_threads(count, size);
    if (strcmp(mode, "absent") == 0)
        list_absent_libraries(count);
    if (strcmp(mode, "gdb") == 0)
        register_objects(count, size);
    if (strcmp(mode, "gdb") == 0 || strcmp(mode, "generated") == 0)
        rest_in_generated_code();
    libraries_left = strcmp(mode, "libraries") == 0 ? count : 0;
    if (libraries_left > 0 || strcmp(mode, "crash") == 0)
        crash_under_libraries();
    rest();
    return 0;
}
