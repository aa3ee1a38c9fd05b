/* A subject for `unspool record` that spins in generated code, under two names at one address. With
 * an argument it writes a perf map as it exits. Otherwise it registers the code, and logs
 * a marker. */
#include "budget.h"

#include <string.h>
#include <sys/mman.h>

#include <unspool.h>

typedef void spinner(bool (*is_spent)(const struct budget *), const struct budget *budget);

/* The code to copy. It asks about the budget itself, so that all of that time is spent under it. */
extern const char spin[], spin_end[];
__asm__(".pushsection .rodata\n"
        "spin: push %rbp; mov %rsp, %rbp; push %rdi; push %rsi\n"
        "1: mov $1000000, %ecx\n"
        "2: dec %ecx; jnz 2b\n"
        "   mov (%rsp), %rdi; call *8(%rsp); test %al, %al; jz 1b\n"
        "   leave; ret\n"
        "spin_end: .popsection");

static void run(void *page, const char *name)
{
    spinner *code;
    memcpy(&code, &page, sizeof code);
    struct budget budget = budget_begin(300);
    code(budget_is_spent, &budget);
    budget_end(&budget, name);
}

static int run_with_perf_map(void *page, size_t size)
{
    char path[64];
    run(page, "from_map");
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    printf("pid %d\n", getpid());
    return !map || fprintf(map, "%p %zx from_map\n", page, size) < 0 || fclose(map) != 0;
}

int main(int argc, char **argv)
{
    (void)argv;
    size_t size = (uintptr_t)spin_end - (uintptr_t)spin;
    void *page =
        mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, spin, size);
    if (argc > 1)
        return run_with_perf_map(page, size);
    for (int round = 1; round <= 2; round++) {
        unspool_jit_code code = {.size = sizeof code,
                                 .flags = UNSPOOL_JIT_FRAME_POINTER,
                                 .start = (uintptr_t)page,
                                 .end = (uintptr_t)page + size,
                                 .name = round == 1 ? "first_tier" : "second_tier"};
        if (unspool_jit_add(&code) != 0)
            return 1;
        run(page, code.name);
        unspool_jit_remove(code.start);
    }
    unspool_trace_marker("all done");
    return 0;
}
