/* Walks any registers over any stack, by any tables. The input is 34 registers of 32 bits, a stack,
 * and then an ELF image. Each walk must end, and a cached one must equal an uncached one. */
#include <stdlib.h>

#include "base/hash.h"
#include "base/reader.h"
#include "unspool.h"

/* seeds.py has these too. */
enum {
    REGISTERS = 34,
    STACK_SIZE = 512,
    CODE_ADDRESS = 0x10000,
    STACK_ADDRESS = 0x80000
};

enum {
    MACHINE_OFFSET = 18,
    INSPECTED_FRAMES = 16
};

struct sample {
    unspool_register registers[REGISTERS];
    uint8_t *stack;
    unsigned flags;
};

static uint64_t inspect(const unspool_cursor *cursor, uint64_t digest)
{
    for (int number = UNSPOOL_REGISTER_LINK; number < 32; number++) {
        uint64_t value;
        if (unspool_cursor_get_register(cursor, number, &value) == 0)
            digest = hash_word(digest, value);
    }
    uint64_t cfa;
    unspool_procedure procedure;
    if (unspool_cursor_cfa(cursor, &cfa) == 0)
        digest = hash_word(digest, cfa);
    if (unspool_cursor_procedure(cursor, &procedure) == 0)
        digest = hash_word(hash_word(digest, procedure.end), procedure.lsda);
    return hash_word(digest, unspool_cursor_is_trampoline(cursor));
}

static uint64_t walk(unspool_space *space, const struct sample *sample)
{
    unspool_cursor cursor;
    if (unspool_cursor_init_registers(&cursor, space, sample->registers, REGISTERS, sample->flags))
        abort();
    unspool_cursor_set_stack(&cursor, STACK_ADDRESS, sample->stack, STACK_SIZE);
    uint64_t digest = 0;
    for (size_t depth = 0;; depth++) {
        if (depth < INSPECTED_FRAMES)
            digest = inspect(&cursor, digest);
        int result = unspool_step(&cursor);
        digest = hash_word(hash_word(digest, (uint64_t)result), unspool_cursor_pc(&cursor));
        if (result <= 0)
            return digest;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader in = reader_over(data, size, ORDER_LITTLE);
    struct sample sample = {.flags = size % 2 ? UNSPOOL_START_SUSPENDED : 0};
    for (int i = 0; i < REGISTERS - 2; i++)
        sample.registers[i] = (unspool_register){i, read_u32(&in)};
    sample.registers[REGISTERS - 2] = (unspool_register){UNSPOOL_REGISTER_PC, read_u32(&in)};
    sample.registers[REGISTERS - 1] = (unspool_register){UNSPOOL_REGISTER_SP, read_u32(&in)};
    const uint8_t *stack = read_bytes(&in, STACK_SIZE);

    unspool_space *space;
    if (reader_left(&in) <= MACHINE_OFFSET ||
        unspool_space_open_snapshot(in.at[MACHINE_OFFSET], NULL, &space) != 0)
        return 0;
    const unspool_mapping mapping = {.size = sizeof mapping,
                                     .start = CODE_ADDRESS,
                                     .end = STACK_ADDRESS,
                                     .path = "image",
                                     .image = in.at,
                                     .image_size = reader_left(&in)};
    unspool_space_add_mapping(space, &mapping);

    /* An allocation of its own, so that a sanitizer sees a read past it. */
    sample.stack = memcpy(malloc(STACK_SIZE), stack, STACK_SIZE);
    uint64_t cold = walk(space, &sample), warm = walk(space, &sample);
    if (unspool_cache_set(space, unspool_cache_none()) != 0 || warm != cold ||
        walk(space, &sample) != cold)
        abort();
    free(sample.stack);
    unspool_space_close(space);
    return 0;
}
