/* Reads any bytes as a perf map, and as a target's memory that starts with a list of its code. */
#include "remote/generated/generated.h"

#include <stdlib.h>

enum {
    CODE_ADDRESS = 0x1010
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int read_input(void *data, void *argument, uint64_t address, void *buffer, size_t size)
{
    (void)argument;
    return source_read(data, address, buffer, size);
}

static void check(int error, const struct generated_code *code)
{
    if (!error && !range_holds(code->start, code->end, CODE_ADDRESS))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct source source = source_over(data, size);
    const unspool_space_callbacks callbacks = {
        .size = sizeof callbacks, .data = &source, .read = read_input};
    unspool_space *space;
    if (size == 0 || unspool_space_open_callbacks(size % 2 ? UNSPOOL_ARCH_ARM : UNSPOOL_ARCH_X86_64,
                                                  &callbacks, NULL, &space) != 0)
        return 0;
    struct generated generated = {.remote = remote_of(space), .perf_map.arena = &space->arena};
    struct generated_code code = {0};
    check(registry_find(&generated, 0, CODE_ADDRESS, &code), &code);
    generated_add_list(&generated, &generated.descriptors, (struct code_list){0});
    check(gdb_jit_find(&generated, CODE_ADDRESS, &code), &code);
    if (perf_map_parse(&generated.perf_map, (const char *)data, size) > size)
        abort();
    generated_free(&generated);
    unspool_space_close(space);
    return 0;
}
