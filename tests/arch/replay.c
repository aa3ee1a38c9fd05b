/* Unwinds what tests/arch/subject.c left, from any CPU, and prints the pcs and why it stopped.
 *
 * Usage: replay snapshot FILE SYSROOT MACHINE
 *        replay registers CORE SYSROOT     (prints the first thread's registers instead) */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/live.h"
#include "unspool/remote.h"

enum {
    REGISTER_LIMIT = 64,
    NUMBER_LIMIT = 288
};

static void add_mapping(unspool_space *space, char *fields)
{
    unspool_mapping mapping = {.size = sizeof mapping};
    mapping.start = strtoull(fields, &fields, 16);
    mapping.end = strtoull(fields, &fields, 16);
    mapping.offset = strtoull(fields, &fields, 16);
    mapping.path = strtok(fields + 1, "\n");
    CHECK_EQUAL(unspool_space_add_mapping(space, &mapping), 0);
}

static void replay_snapshot(unspool_space *space, FILE *in)
{
    static char line[4096], stack[1 << 16];
    unspool_register registers[REGISTER_LIMIT];
    size_t count = 0;
    while (fgets(line, sizeof line, in) && strncmp(line, "stack ", strlen("stack ")) != 0) {
        char *fields = line + strcspn(line, " ");
        if (line[0] == 'm') {
            add_mapping(space, fields);
            continue;
        }
        CHECK(count < REGISTER_LIMIT);
        registers[count].number = (int)strtol(fields, &fields, 10);
        registers[count++].value = strtoull(fields, NULL, 16);
    }

    unspool_cursor cursor;
    CHECK_EQUAL(unspool_cursor_init_registers(&cursor, space, registers, count, 0), 0);
    unspool_cursor_set_stack(&cursor, strtoull(line + strlen("stack "), NULL, 16), stack,
                             fread(stack, 1, sizeof stack, in));
    int result;
    do
        printf("%#" PRIx64 "\n", unspool_cursor_pc(&cursor));
    while ((result = unspool_step(&cursor)) > 0);
    puts(unspool_stop_text(result));
}

static void print_registers(unspool_space *space)
{
    unspool_threads *threads;
    unspool_cursor cursor;
    CHECK_EQUAL(unspool_threads_open(space, NULL, &threads), 0);
    CHECK_EQUAL(unspool_cursor_init_thread(&cursor, threads, 0), 0);
    for (int number = 0; number < NUMBER_LIMIT; number++) {
        const char *name = unspool_register_name(unspool_space_arch(space), number);
        uint64_t value;
        if (name && unspool_cursor_get_register(&cursor, number, &value) == 0)
            printf("%s %#" PRIx64 "\n", name, value);
    }
    unspool_threads_close(threads);
}

int main(int argc, char **argv)
{
    CHECK(argc >= 4);
    unspool_space_options options = {.size = sizeof options, .sysroot = argv[3]};
    unspool_space *space;
    if (strcmp(argv[1], "registers") == 0) {
        CHECK_EQUAL(unspool_space_open_core(argv[2], &options, &space), 0);
        print_registers(space);
    } else {
        FILE *in = fopen(argv[2], "r");
        CHECK(in && argc == 5);
        unspool_arch arch = (unspool_arch)strtol(argv[4], NULL, 10);
        CHECK_EQUAL(unspool_space_open_snapshot(arch, &options, &space), 0);
        replay_snapshot(space, in);
        fclose(in);
    }
    unspool_space_close(space);
    return 0;
}
