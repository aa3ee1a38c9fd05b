/* Rests inside code that it generated and announced through the library's registry or a perf map.
 * usage: generator cfi|frame-pointer|perf-map
 * Or announces nothing, and enters that code by a jump, with a return address of some kind pushed.
 * usage: generator jump generated|compiled|heap */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <unspool.h>
#include <unspool/cfi_builder.h>
#include <unspool/jit.h>

enum {
    SLOT_SIZE = 64,
    SLOTS = 1000,
    CHOSEN = 617
};

#ifdef PADDING_MIB
char padding[PADDING_MIB << 20] = {1}; /* The library's data comes after it. */
#endif

/* sub $24, %rsp; call *%rdi; add $24, %rsp; ret */
static const char frameless[] = "\x48\x83\xec\x18\xff\xd7\x48\x83\xc4\x18\xc3";
/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
static const char framed[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
/* push %rbp; mov %rsp, %rbp; push %rsi; push %rsi; jmp *%rdx */
static const char jumping[] = "\x55\x48\x89\xe5\x56\x56\xff\xe2";

static void rest(void)
{
    dprintf(STDOUT_FILENO, "ready\n");
    sleep(120);
    __asm__ volatile("");
}

static int add(char *start, int number, bool has_cfi)
{
    static const unspool_jit_line lines[] = {{0, 10}, {4, 11}, {6, 12}};
    static _Alignas(8) char tables[SLOTS][UNSPOOL_CFI_BUILDER_SIZE(2)];
    char name[32];
    snprintf(name, sizeof name, "generated_%d", number);
    unspool_jit_code code = {.size = sizeof code,
                             .flags = has_cfi ? 0 : UNSPOOL_JIT_FRAME_POINTER,
                             .start = (uintptr_t)start,
                             .end = (uintptr_t)start + SLOT_SIZE,
                             .name = name,
                             .file = "script.toy",
                             .lines = lines,
                             .line_count = sizeof lines / sizeof *lines};
    if (has_cfi) {
        unspool_cfi_builder builder;
        unspool_cfi_builder_init(&builder, UNSPOOL_ARCH_X86_64, tables[number], sizeof *tables);
        unspool_cfi_builder_grow(&builder, 4, 24);
        unspool_cfi_builder_grow(&builder, 10, -24);
        code.eh_frame = tables[number];
        code.eh_frame_size = (size_t)unspool_cfi_builder_finish(&builder, code.start, code.end);
    }
    return unspool_jit_add(&code);
}

/* A later line replaces an earlier one, and bad lines are passed over. */
static int write_perf_map(const char *start)
{
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "wx");
    if (!map)
        return -1;
    fprintf(map, "%p 1000 replaced\nnonsense\n%p 8 generated_%d\n", start - 1, start, CHOSEN);
    return fclose(map);
}

/* As HotSpot's interpreter calls a method. */
static void enter_by_jump(char *memory, const char *kind)
{
    char *callee = memcpy(memory + SLOT_SIZE, framed, sizeof framed);
    memcpy(memory, jumping, sizeof jumping);
    const char *return_address = memory + SLOT_SIZE / 2;
    if (strcmp(kind, "compiled") == 0)
        return_address = (const char *)rest + 1;
    if (strcmp(kind, "heap") == 0)
        return_address = calloc(1, SLOT_SIZE);
    ((void (*)(void (*)(void), const char *, char *))memory)(rest, return_address, callee);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    char *memory = mmap(NULL, SLOTS * SLOT_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (argc == 3)
        enter_by_jump(memory, argv[2]);
    char *chosen = memory + CHOSEN * SLOT_SIZE;
    bool has_cfi = strcmp(argv[1], "cfi") == 0;
    bool has_perf_map = strcmp(argv[1], "perf-map") == 0;
    memcpy(chosen, has_cfi ? frameless : framed, has_cfi ? sizeof frameless : sizeof framed);
    int error = has_perf_map ? write_perf_map(chosen) : 0;
    for (int i = 0; !error && !has_perf_map && i < SLOTS; i++)
        error = add(memory + i * SLOT_SIZE, i, has_cfi);
    if (!error)
        ((void (*)(void (*)(void)))chosen)(rest);
    return 1;
}
