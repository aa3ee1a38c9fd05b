/* A subject for `unspool record` that spins in generated code, under two names at one address. */
#include "budget.h"

#include <string.h>
#include <sys/mman.h>

#include <unspool/jit.h>

/* push rbp; mov rbp, rsp; 1: dec rdi; jnz 1b; pop rbp; ret */
static const unsigned char spin[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
                                     0xcf, 0x75, 0xfb, 0x5d, 0xc3};

int main(void)
{
    void *page = mmap(NULL, sizeof spin, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void (*run)(long) = (void (*)(long))memcpy(page, spin, sizeof spin);
    for (int round = 1; round <= 2; round++) {
        unspool_jit_code code = {.size = sizeof code,
                                 .flags = UNSPOOL_JIT_FRAME_POINTER,
                                 .start = (uintptr_t)page,
                                 .end = (uintptr_t)page + sizeof spin,
                                 .name = round == 1 ? "first_tier" : "second_tier"};
        if (unspool_jit_add(&code) != 0)
            return 1;
        struct budget budget = budget_begin(200);
        while (!budget_is_spent(&budget))
            run(1000000);
        budget_end(&budget, code.name);
        unspool_jit_remove(code.start);
    }
    return 0;
}
