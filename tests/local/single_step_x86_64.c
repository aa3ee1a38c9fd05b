/* Single-steps real code, the C library's and the loader's included, and walks at every
 * instruction. The truth is a shadow stack kept by watching calls and returns, so it owes nothing
 * to CFI. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>

#include "support/live.h"

enum {
    TRAP_FLAG = 0x100,
    LONGEST_INSTRUCTION = 15,
    SITE_LIMIT = 1 << 15,
    /* Without a limit, the vDSO's retry loop would never be fast enough to finish. */
    VISIT_LIMIT = 8,
};

static struct {
    uintptr_t slot;
    void *target;
} shadow[64];
static size_t depth;

static struct site {
    uintptr_t pc;
    int visits;
} sites[SITE_LIMIT];

static volatile bool tracing;
static volatile long sink;
static size_t walks;

static void follow_calls(uintptr_t pc, uintptr_t sp)
{
    static uintptr_t last_pc, last_sp;
    while (depth > 0 && shadow[depth - 1].slot < sp)
        depth--;
    uintptr_t top = *(uintptr_t *)sp;
    bool pushed = sp == last_sp - sizeof top;
    if (pushed && top > last_pc && top <= last_pc + LONGEST_INSTRUCTION && top != pc) {
        CHECK(depth < LENGTH(shadow));
        shadow[depth].slot = sp;
        shadow[depth++].target = (void *)top;
    }
    last_pc = pc;
    last_sp = sp;
}

static int visit(uintptr_t pc)
{
    size_t i = pc * 40503 % SITE_LIMIT;
    while (sites[i].pc && sites[i].pc != pc)
        i = (i + 1) % SITE_LIMIT;
    sites[i].pc = pc;
    return sites[i].visits++;
}

static void check_against_shadow(const char *how, uintptr_t pc, void *const *pcs, size_t count)
{
    size_t at = live_find(pcs, count, pc);
    for (size_t i = 1; i <= depth; i++) {
        if (at + i < count && pcs[at + i] == shadow[depth - i].target)
            continue;
        Dl_info where = {.dli_fname = "?"};
        dladdr((void *)pc, &where);
        FAIL("%s at %s +%#zx: caller %zu is wrong", how, where.dli_fname,
             (size_t)(pc - (uintptr_t)where.dli_fbase), i);
    }
}

static HANDLER void on_step(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    registers[REG_EFL] = (registers[REG_EFL] & ~TRAP_FLAG) | (tracing ? TRAP_FLAG : 0);
    uintptr_t pc = (uintptr_t)registers[REG_RIP];
    follow_calls(pc, (uintptr_t)registers[REG_RSP]);
    if (!tracing || depth == 0 || visit(pc) >= VISIT_LIMIT)
        return;

    void *pcs[128];
    check_against_shadow("backtrace", pc, pcs, live_walk(WALK_BACKTRACE, pcs, LENGTH(pcs), NULL));
    check_against_shadow("cursor", pc, pcs, live_walk(WALK_CURSOR, pcs, LENGTH(pcs), NULL));
    check_against_shadow("context", pc, pcs,
                         unspool_backtrace_context(context, pcs, LENGTH(pcs), 0, NULL));
    walks++;
}

static KEEP void trace(void (*workload)(void))
{
    live_handle(SIGTRAP, on_step, 0);
    tracing = true;
    __asm__ volatile("int3; nop; nop" ::: "memory");
    workload();
    tracing = false;
    CHECK(walks > 1000);
    dprintf(STDOUT_FILENO, "walked at %ld instructions\n", (long)walks);
}

static int compare(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

static KEEP void over_aligned(bool resized)
{
    _Alignas(128) char block[256];
    ESCAPE(block);
    if (resized)
        ESCAPE(memset(__builtin_alloca((size_t)sink + 100), 1, 100));
}

/* The program is linked for lazy binding, so each first call also runs the dynamic linker. */
static KEEP void use_the_c_library(void)
{
    int numbers[24];
    for (size_t i = 0; i < LENGTH(numbers); i++)
        numbers[i] = (int)(i * 7 % LENGTH(numbers));
    qsort(numbers, LENGTH(numbers), sizeof numbers[0], compare);

    char text[128];
    snprintf(text, sizeof text, "%d %s %.3f %#lx", numbers[3], "text", 2.5 + (double)sink, sink);
    sink = strtol(text, NULL, 10);

    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    over_aligned(false);
    over_aligned(true);
    void *block = malloc(5000);
    ESCAPE(block);
    free(block);
}

static void every_instruction_of_the_c_library(void)
{
    trace(use_the_c_library);
}

static KEEP void walk_cold_and_warm(void)
{
    unspool_cache_flush(unspool_space_local());
    for (int round = 0; round < 3 * WALK_API_COUNT; round++) {
        void *pcs[32];
        size_t count = live_walk(round % WALK_API_COUNT, pcs, LENGTH(pcs), NULL);
        CHECK(count > 2 && (uintptr_t)pcs[1] == RETURN_ADDRESS());
    }
}

/* This also interrupts the cache's writer at each of its instructions, with a reader. */
static void every_instruction_of_a_walk(void)
{
    trace(walk_cold_and_warm);
}

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(every_instruction_of_the_c_library),
        LIVE_CASE(every_instruction_of_a_walk),
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
