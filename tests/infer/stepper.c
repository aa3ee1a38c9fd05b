/* Single-steps the x86 C library's hand-written functions, and prints the true frame at each of
 * their instructions. It uses nothing of unspool: a frame is what the call left.
 *
 *     stepper [CALLS OF EACH STRING FUNCTION]
 *
 * A line has, in hex, the offset in the library, the distance from the sp to the CFA, and for each
 * DWARF register a mask of the words below the CFA that hold its caller's value. */
#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <x86intrin.h>

#ifdef __x86_64__
enum {
    PC = REG_RIP,
    SP = REG_RSP
};
static const int by_number[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                REG_R12, REG_R13, REG_R14, REG_R15};
#else
enum {
    PC = REG_EIP,
    SP = REG_ESP
};
static const int by_number[] = {REG_EAX, REG_ECX, REG_EDX, REG_EBX,
                                REG_ESP, REG_EBP, REG_ESI, REG_EDI};
#endif

enum {
    REGISTERS = sizeof by_number / sizeof *by_number,
    WORD = sizeof(uintptr_t),
    TRAP_FLAG = 0x100,
    LONGEST_INSTRUCTION = 15,
    LIBRARY_SIZE = 4 << 20,
    STEPS_LIMIT = 1 << 17
};

static struct frame {
    uintptr_t cfa;
    uintptr_t registers[REGISTERS];
} frames[64];
static struct step {
    uintptr_t offset;
    uintptr_t size;
    uint32_t slots[REGISTERS];
} steps[STEPS_LIMIT];
static bool is_seen[LIBRARY_SIZE];
static size_t depth;
static size_t steps_count;
static uintptr_t library;
static uintptr_t last_pc;
static uintptr_t last_sp;

static void note_step(uintptr_t pc, uintptr_t sp, const struct frame *frame)
{
    if (pc - library >= LIBRARY_SIZE || is_seen[pc - library] || steps_count == STEPS_LIMIT)
        return;
    is_seen[pc - library] = true;
    struct step *step = &steps[steps_count++];
    *step = (struct step){.offset = pc - library, .size = frame->cfa - sp};
    for (unsigned word = 0; word < 32 && word < step->size / WORD; word++)
        for (unsigned i = 0; i < REGISTERS; i++)
            if (((uintptr_t *)frame->cfa)[-1 - (int)word] == frame->registers[i])
                step->slots[i] |= UINT32_C(1) << word;
}

static void on_trap(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    const greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    uintptr_t pc = (uintptr_t)registers[PC];
    uintptr_t sp = (uintptr_t)registers[SP];
    while (depth > 0 && frames[depth - 1].cfa <= sp)
        depth--;
    uintptr_t top = *(uintptr_t *)sp;
    /* A call pushes the address after it, and goes somewhere else. */
    if (sp == last_sp - WORD && top - last_pc - 1 < LONGEST_INSTRUCTION && top != pc) {
        frames[depth].cfa = sp + WORD;
        for (unsigned i = 0; i < REGISTERS; i++)
            frames[depth].registers[i] = (uintptr_t)registers[by_number[i]];
        depth++;
    }
    if (depth > 0)
        note_step(pc, sp, &frames[depth - 1]);
    last_pc = pc;
    last_sp = sp;
}

static __attribute__((noinline)) void set_stepping(bool is_on)
{
    depth = 0;
    __writeeflags((__readeflags() & ~(uintptr_t)TRAP_FLAG) | (is_on ? TRAP_FLAG : 0));
}

/* glibc lists every variant of a function for its own tests, with those that this CPU can run. */
struct variant {
    const char *name;
    void *(*function)(void *, const void *, uintptr_t, void *);
    bool is_usable;
};

static size_t choose(size_t count)
{
    return (size_t)random() % count;
}

static void step_variants(const char *name, size_t rounds)
{
    static _Alignas(64) char buffers[2][2048];
    size_t (*list)(const char *, struct variant *, size_t) =
        dlvsym(RTLD_DEFAULT, "__libc_ifunc_impl_list", "GLIBC_PRIVATE");
    struct variant variants[16];
    size_t count = list(name, variants, 16);
    size_t unit = name[0] == 'w' ? sizeof(wchar_t) : 1;
    bool seeks_byte = strstr(name, "chr") || strstr(name, "set");
    for (size_t round = 0; round < rounds * count; round++) {
        const struct variant *variant = &variants[round % count];
        size_t length = choose(choose(2) ? 40 : 200) / unit * unit;
        char *first = buffers[0] + 64 + choose(16) * unit;
        char *second = buffers[1] + choose(16) * unit;
        memset(buffers, 0, sizeof buffers);
        memset(first, 'a', length);
        memset(second, 'a', length + choose(3) * unit);
        if (choose(2) && length != 0)
            first[choose(length)] = 'b';
        if (strcmp(name, "memmove") == 0)
            second = buffers[0] + choose(128);
        if (seeks_byte)
            second = (char *)'b';
        uintptr_t limit = choose(length + 9);
        set_stepping(variant->is_usable);
        if (variant->is_usable)
            variant->function(first, second, limit, NULL);
        set_stepping(false);
    }
}

int main(int argc, char **argv)
{
    static const char *const names[] = {
        "memchr",  "memcmp",  "memcpy",  "memmove",    "mempcpy",     "memrchr",
        "memset",  "stpcpy",  "stpncpy", "strcasecmp", "strcat",      "strchr",
        "strcmp",  "strcpy",  "strcspn", "strlen",     "strncasecmp", "strncat",
        "strncmp", "strncpy", "strpbrk", "strrchr",    "strspn",      "wcschr",
        "wcscmp",  "wcscpy",  "wcslen",  "wcsrchr",    "wmemcmp"};
    Dl_info info;
    dladdr(dlsym(RTLD_DEFAULT, "strtod"), &info);
    library = (uintptr_t)info.dli_fbase;
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, NULL);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        step_variants(names[i], argc > 1 ? strtoul(argv[1], NULL, 10) : 0);
    /* These use the arithmetic on long numbers. */
    char text[400];
    set_stepping(true);
    snprintf(text, sizeof text, "%.40e",
             strtod("1.234567890123456789012345678901234567890123e-200", NULL));
    snprintf(text, sizeof text, "%.40e",
             strtod("1.234567890123456789012345678901234567890123e300", NULL));
    set_stepping(false);
    for (const struct step *step = steps; step < steps + steps_count; step++) {
        printf("%lx %lx", (unsigned long)step->offset, (unsigned long)step->size);
        for (unsigned i = 0; i < REGISTERS; i++)
            printf(" %x", step->slots[i]);
        putchar('\n');
    }
    return 0;
}
