/* A program to be unwound from outside. It does not link the library.
 *
 * It faults under a few frames, and the handler writes a snapshot to the file "snapshot". Under a
 * few more it prints every pc that it has noted, innermost first, and "ready". Then it dumps core
 * or, given an argument, waits for its input to end. */
#include <link.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "arch/cpu.h"
#include "support/live.h"

#ifdef __ARM_FEATURE_SVE
#include <arm_sve.h>
#endif

static uintptr_t pcs[32];
static int count;
static uintptr_t stack_top;
static bool waits;
static int *volatile null_pointer;
static const char *program;

static KEEP void descend(int depth, void (*bottom)(void))
{
#ifdef __ARM_FEATURE_SVE
    svint32_t local = svdup_s32(depth);
    ESCAPE(&local);
#else
    ESCAPE(__builtin_alloca(16 * depth + 8));
#endif
    pcs[count++] = RETURN_ADDRESS();
    if (depth > 0)
        descend(depth - 1, bottom);
    else
        bottom();
    NO_TAIL_CALL();
}

#ifdef __s390x__
/* The pc that is reported for this trap lies past the function. */
static KEEP void trap(void)
{
    __builtin_trap();
}
#else
#define trap __builtin_trap
#endif

static KEEP void finish(void)
{
    pcs[count++] = RETURN_ADDRESS();
    while (count > 0)
        printf("%#llx\n", (unsigned long long)pcs[--count]);
    puts("ready");
    fflush(stdout);
    if (!waits)
        trap();
    getchar();
    _exit(0);
}

static int write_mappings(struct dl_phdr_info *module, size_t size, void *out)
{
    (void)size;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        unsigned long long start = module->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            fprintf(out, "mapping %llx %llx %llx %s\n", start, start + segment->p_memsz,
                    (unsigned long long)segment->p_offset,
                    module->dlpi_name[0] ? module->dlpi_name : program);
    }
    return 0;
}

static void write_register(FILE *out, int number, uintptr_t value)
{
    fprintf(out, "register %d %llx\n", number, (unsigned long long)value);
}

static HANDLER void on_fault(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    const mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
    FILE *out = fopen("snapshot", "w");
    if (!out)
        _exit(1);
    dl_iterate_phdr(write_mappings, out);
    write_register(out, UNSPOOL_REGISTER_PC, CONTEXT_PC(*machine));
    for (int number = FIRST_REGISTER; number <= LAST_REGISTER; number++)
        write_register(out, number, CONTEXT_REGISTER(*machine, number));
#ifdef CONTEXT_LINK
    write_register(out, UNSPOOL_REGISTER_LINK, CONTEXT_LINK(*machine));
#endif
#ifdef __ARM_FEATURE_SVE
    write_register(out, 46, svcntd());
#endif
    uintptr_t sp = CONTEXT_SP(*machine);
    fprintf(out, "stack %llx\n", (unsigned long long)sp);
    fwrite((void *)sp, 1, stack_top - sp, out);
    fclose(out);

    pcs[count++] = CONTEXT_PC(*machine);
    pcs[count++] = RETURN_ADDRESS();
    descend(2, finish);
    NO_TAIL_CALL();
}

static KEEP void fault(void)
{
    pcs[count++] = RETURN_ADDRESS();
    ESCAPE(pcs);
    *null_pointer = 0;
}

int main(int argc, char **argv)
{
    program = argv[0];
    waits = argc > 1;
    stack_top = (uintptr_t)argv;
    pcs[count++] = RETURN_ADDRESS();
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
    descend(4, fault);
    return 1;
}
