/* Fuzzes the decoders and inference. After a CPU, some flags and a pc, the input is the code. */
#include <stdlib.h>

#include "infer/infer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct arch *const cpus[] = {&arch_x86_64, &arch_i386,    &arch_aarch64,
                                              &arch_arm,    &arch_riscv64, &arch_ppc64le,
                                              &arch_s390x};
    struct reader in = reader_over(data, size, ORDER_LITTLE);
    const struct arch *arch = cpus[read_u8(&in) % COUNT_OF(cpus)];
    unsigned flags = read_u8(&in);
    unsigned pc = read_u16(&in);
    if (in.overrun || reader_left(&in) == 0)
        return 0;

    struct source memory = source_over(in.at, reader_left(&in));
    const struct infer_request request = {.arch = arch,
                                          .memory = &memory,
                                          .code_end = flags & 1 ? memory.size : UINT32_MAX,
                                          .pc = pc % memory.size & ~(uint64_t)arch->mode_bits,
                                          .module_entry = flags & 2,
                                          .function_start = flags & 4,
                                          .is_from_start = flags & (4 | 32),
                                          .avoids_fp = flags & 32,
                                          .guessed_return = flags & 64 ? pc / 256 : 0,
                                          .is_brief = flags & 128,
                                          .is_generated = flags & 8,
                                          .is_return = flags & 16};
    struct cfi_rule rules[INFERRED_RULES_LIMIT];
    struct cfi_row row = {.rules = rules, .capacity = INFERRED_RULES_LIMIT};
    if (infer_row(&request, &row) < INFERRED_GUESS)
        return 0;
    /* A full row might have dropped a rule. */
    if (row.count == row.capacity ||
        (arch->call_pushes && !cfi_row_rule(&row, arch->return_column)))
        abort();
    return 0;
}
