/* Prints its own stack in the raw form that its argument names, for `unspool fix` to read. */
#include <execinfo.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *style;
static int *volatile nowhere;

static int note_bias(struct dl_phdr_info *info, size_t size, void *bias)
{
    *(ElfW(Addr) *)bias = info->dlpi_addr;
    return size > 0;
}

__attribute__((noinline)) void report(int signal_number)
{
    void *pcs[16];
    int count = backtrace(pcs, 16);
    if (strcmp(style, "offset") == 0) {
        ElfW(Addr) bias = 0;
        dl_iterate_phdr(note_bias, &bias);
        printf("%lx\n", (unsigned long)((ElfW(Addr))__builtin_return_address(0) - 1 - bias));
    } else if (strcmp(style, "strings") == 0) {
        char **lines = backtrace_symbols(pcs, count);
        for (int i = 0; i < count; i++)
            printf("12:00:01 [bt] %s!\n", lines[i]);
        free((void *)lines);
    } else {
        backtrace_symbols_fd(pcs, count, STDOUT_FILENO);
    }
    if (signal_number != 0)
        _exit(0);
}

static inline __attribute__((always_inline)) void parse_digit(void)
{
    report(0); /* @parse_digit */
}

/* The byte before the faulting instruction belongs to another line. */
__attribute__((noinline)) void fault(int *pointer)
{
    __asm__ volatile("nop" ::: "memory");
    *(volatile int *)pointer = 0; /* @fault */
}

int main(int argc, char **argv)
{
    style = argv[argc - 1];
    if (strcmp(style, "signal") == 0)
        sigaction(SIGSEGV, &(struct sigaction){.sa_handler = report}, NULL);
    if (strcmp(style, "signal") == 0 || strcmp(style, "fault") == 0)
        fault(nowhere); /* @call_fault */
    parse_digit();      /* @main */
    return 0;
}
