/* A subject for `unspool record` that spins in generated code, under two names at one address. */
#include "budget.h"

#include <string.h>
#include <sys/mman.h>

#include <unspool/jit.h>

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

int main(void)
{
    size_t size = (uintptr_t)spin_end - (uintptr_t)spin;
    void *page =
        mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    spinner *run = (spinner *)memcpy(page, spin, size);
    for (int round = 1; round <= 2; round++) {
        unspool_jit_code code = {.size = sizeof code,
                                 .flags = UNSPOOL_JIT_FRAME_POINTER,
                                 .start = (uintptr_t)page,
                                 .end = (uintptr_t)page + size,
                                 .name = round == 1 ? "first_tier" : "second_tier"};
        if (unspool_jit_add(&code) != 0)
            return 1;
        struct budget budget = budget_begin(200);
        run(budget_is_spent, &budget);
        budget_end(&budget, code.name);
        unspool_jit_remove(code.start);
    }
    return 0;
}
