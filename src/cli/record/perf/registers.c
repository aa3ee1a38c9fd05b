/* Translates perf's register numbers to DWARF's. */
#include "cli/record/perf/registers.h"

#include <elf.h>

#define PC UNSPOOL_REGISTER_PC
#define SP UNSPOOL_REGISTER_SP

/* `count` registers that are consecutive in both numberings. */
struct register_run {
    uint8_t first;
    uint8_t count;
    int8_t dwarf;
};

static const struct perf_port {
    uint16_t arch;
    uint16_t sibling; /* The other word size's architecture, where a kernel runs both. */
    bool is_32_bit;
    char machine[8]; /* How the name that uname gives begins. */
    struct register_run runs[9];
} ports[] = {
    /* clang-format off */
    {EM_X86_64, EM_386, false, "x86_64",
     {{0, 1, 0}, {1, 1, 3}, {2, 1, 2}, {3, 1, 1}, {4, 3, 4}, {7, 1, SP}, {8, 1, PC}, {16, 8, 8}}},
    {EM_386, EM_X86_64, true, "i",
     {{0, 1, 0}, {1, 1, 3}, {2, 2, 1}, {4, 2, 6}, {6, 1, 5}, {7, 1, SP}, {8, 1, PC}}},
    {EM_AARCH64, EM_ARM, false, "aarch64", {{0, 31, 0}, {31, 1, SP}, {32, 1, PC}}},
    {EM_ARM, EM_AARCH64, true, "arm", {{0, 13, 0}, {13, 1, SP}, {14, 1, 14}, {15, 1, PC}}},
    {EM_RISCV, 0, false, "riscv64", {{0, 1, PC}, {1, 1, 1}, {2, 1, SP}, {3, 29, 3}}},
    {EM_PPC64, 0, false, "ppc64", {{0, 1, 0}, {1, 1, SP}, {2, 30, 2}, {32, 1, PC}, {36, 1, 65}}},
    /* Leaf functions keep general registers in f0 to f7, which DWARF numbers 0, 2, 4, 6, 1... */
    {EM_S390, 0, false, "s390x",
     {{0, 15, 0}, {15, 1, SP}, {16, 1, 16}, {18, 1, 17}, {20, 1, 18}, {22, 1, 19}, {17, 1, 20},
      {19, 1, 21}, {33, 1, PC}}},
    /* clang-format on */
};

enum {
    PORTS = sizeof ports / sizeof *ports,
    RUNS = sizeof ports->runs / sizeof *ports->runs
};

static const struct perf_port *find_port(unspool_arch arch)
{
    static const struct perf_port none;
    for (size_t i = 0; i < PORTS; i++) {
        if (ports[i].arch == arch)
            return &ports[i];
    }
    return &none;
}

unspool_arch perf_machine_named(const char *name)
{
    for (size_t i = 0; i < PORTS; i++) {
        if (strncmp(name, ports[i].machine, strlen(ports[i].machine)) == 0)
            return (unspool_arch)ports[i].arch;
    }
    return 0;
}

uint64_t perf_register_mask(unspool_arch arch)
{
    const struct register_run *runs = find_port(arch)->runs;
    uint64_t mask = 0;
    for (size_t i = 0; i < RUNS; i++)
        mask |= ((UINT64_C(1) << runs[i].count) - 1) << runs[i].first;
    return mask;
}

unspool_arch perf_process_arch(unspool_arch machine, bool is_32_bit)
{
    const struct perf_port *port = find_port(machine);
    return port->is_32_bit == is_32_bit ? machine : (unspool_arch)port->sibling;
}

void perf_registers_read(struct reader *in, unspool_arch arch, uint64_t mask,
                         struct perf_registers *registers)
{
    const struct perf_port *port = find_port(arch);
    uint64_t values[PERF_REGISTERS_MAX];
    for (uint64_t left = mask; left != 0; left &= left - 1)
        values[__builtin_ctzll(left)] = read_u64(in) & (port->is_32_bit ? UINT32_MAX : UINT64_MAX);
    registers->count = 0;
    registers->pc = registers->sp = 0;
    for (const struct register_run *run = port->runs; run < port->runs + RUNS; run++) {
        for (int i = 0; i < run->count; i++) {
            if (!(mask >> (run->first + i) & 1))
                continue;
            const unspool_register found = {run->dwarf + i, values[run->first + i]};
            registers->all[registers->count++] = found;
            if (found.number < 0)
                *(found.number == PC ? &registers->pc : &registers->sp) = found.value;
        }
    }
}
