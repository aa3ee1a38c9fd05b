/* usage: core_reader CORE [ADDRESS FILE]
 *
 * Prints each thread of a core through libunwind-coredump, with FILE behind the mapping at ADDRESS.
 * It is an ordinary libunwind program, which also stands for a project built with pkg-config. */
#include <libunwind-coredump.h>

#include <stdio.h>
#include <stdlib.h>

static int print_thread(unw_addr_space_t space, struct UCD_info *core)
{
    printf("thread %d signal %d\n", (int)_UCD_get_pid(core), _UCD_get_cursig(core));
    unw_cursor_t cursor;
    int result = unw_init_remote(&cursor, space, core);
    if (result < 0)
        return result;
    do {
        char name[128] = "";
        unw_word_t pc;
        unw_word_t offset;
        unw_get_reg(&cursor, UNW_REG_IP, &pc);
        unw_get_proc_name(&cursor, name, sizeof(name), &offset);
        printf("frame %#lx %s\n", (unsigned long)pc, name);
    } while ((result = unw_step(&cursor)) > 0);
    return result;
}

static int read_word(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                     void *core)
{
    return _UCD_access_mem(space, address, value, write, core);
}

int main(int argc, char **argv)
{
    struct UCD_info *core = argc > 1 ? _UCD_create(argv[1]) : NULL;
    if (!core)
        return 2;
    if (argc > 3 && _UCD_add_backing_file_at_vaddr(core, strtoul(argv[2], NULL, 0), argv[3]) < 0)
        return 3;

    unw_accessors_t accessors = _UCD_accessors;
    if (getenv("WRAP_ACCESSORS"))
        accessors.access_mem = read_word;
    unw_addr_space_t space = unw_create_addr_space(&accessors, 0);
    int failed = 0;
    for (int i = 0; i < _UCD_get_num_threads(core); i++) {
        _UCD_select_thread(core, i);
        failed |= print_thread(space, core) < 0;
    }
    unw_destroy_addr_space(space);
    _UCD_destroy(core);
    return failed;
}
