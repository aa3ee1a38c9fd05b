/* Starts a cursor at the running frame. */
#include "local/local.h"
#include "local/stack/trust.h"

static uint64_t captured_slot(const struct capture *capture, unsigned slot)
{
    if (slot < SLOT_FIRST_FLOAT)
        return capture->words[slot];
    size_t index = slot - SLOT_FIRST_FLOAT;
    return index < COUNT_OF(capture->floats) ? capture->floats[index]
                                             : capture->more[index - COUNT_OF(capture->floats)];
}

void local_start_cursor(unspool_cursor *cursor, const struct capture *capture)
{
    struct cursor *own = cursor_of(cursor);
    struct registers *registers = &own->registers;
    cursor_start(own, local_space(), true);
    registers->known = SLOTS_ALWAYS_KNOWN | HOST_ARCH.callee_saved;
    for (uint64_t left = registers->known; left != 0; left &= left - 1) {
        unsigned slot = (unsigned)__builtin_ctzll(left);
        registers->words[slot] = captured_slot(capture, slot);
    }
    registers->words[SLOT_PC] &= host_return_address_mask();
    own->shadow_stack = capture->shadow_stack ? capture->shadow_stack + sizeof(uintptr_t) : 0;
    stack_start_live(&own->memory, capture->words[SLOT_SP]);
}
