/* The registers of a perf sample, which each kernel port numbers in its asm/perf_regs.h. */
#ifndef UNSPOOL_CLI_RECORD_PERF_REGISTERS_H
#define UNSPOOL_CLI_RECORD_PERF_REGISTERS_H

#include "base/reader.h"
#include "unspool/arch.h"

enum {
    PERF_REGISTERS_MAX = 64
};

struct perf_registers {
    unspool_register all[PERF_REGISTERS_MAX];
    size_t count;
    uint64_t pc;
    uint64_t sp;
};

/* Returns the `sample_regs_user` that a walk needs, or 0 if there is no port to `arch`. */
uint64_t perf_register_mask(unspool_arch arch);

/* Returns the architecture of a process, 32-bit or not, on a kernel for `machine` or its sibling.
 */
unspool_arch perf_process_arch(unspool_arch machine, bool is_32_bit);

/* Reads a word for each bit of `mask`, and keeps those that a walk can use. */
void perf_registers_read(struct reader *in, unspool_arch arch, uint64_t mask,
                         struct perf_registers *registers);

/* Returns the architecture that uname(2) calls `name`, or 0. */
unspool_arch perf_machine_named(const char *name);

#endif
