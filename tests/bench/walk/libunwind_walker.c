/* libunwind or, by LD_LIBRARY_PATH, the drop-in. */
#define UNW_LOCAL_ONLY
#include <libunwind.h>

#include "walker.h"

int walker_backtrace(void **pcs, int capacity)
{
    return not_a_tail_call(unw_backtrace(pcs, capacity));
}

int walker_step(void **pcs, int capacity)
{
    unw_context_t context;
    unw_cursor_t cursor;
    int count = 0;
    unw_getcontext(&context);
    unw_init_local(&cursor, &context);
    do {
        unw_word_t pc;
        unw_get_reg(&cursor, UNW_REG_IP, &pc);
        pcs[count++] = (void *)pc;
    } while (count < capacity && unw_step(&cursor) > 0);
    return count;
}
