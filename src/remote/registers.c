/* Turns register sets into cursors, by the layouts in the architecture's description. */
#include "remote/registers.h"

#include "space/space.h"
#include "unspool/remote.h"

static bool decode_layout(struct thread_state *state, const struct arch *arch,
                          const struct register_layout *layout, struct reader in)
{
    if (reader_left(&in) < layout->size)
        return false;
    for (unsigned slot = 0; slot < SLOT_LIMIT; slot++) {
        if (!layout->offsets[slot])
            continue;
        reader_seek(&in, layout->offsets[slot] - 1U);
        state->values[slot] = read_unsigned(&in, arch_slot_size(arch, slot));
        state->known |= SLOT_BIT(slot);
    }
    return true;
}

bool thread_state_decode(struct thread_state *state, const struct arch *arch, uint32_t type,
                         const void *bytes, size_t size)
{
    struct reader in = reader_over(bytes, size);
    if (type == NT_PRSTATUS)
        return decode_layout(state, arch, arch->thread_registers, in);
    if (arch->thread_floats && type == arch->floats_note)
        return decode_layout(state, arch, arch->thread_floats, in);
    if (!arch->signature_note || type != arch->signature_note)
        return false;
    read_u64(&in); /* The bits in data pointers. */
    state->signature_bits = read_u64(&in);
    return !in.overrun;
}

int thread_state_start(const struct thread_state *state, unspool_space *space,
                       unspool_cursor *cursor)
{
    const struct arch *arch = space->arch;
    unspool_register registers[SLOT_LIMIT] = {{UNSPOOL_REGISTER_PC, state->values[SLOT_PC]}};
    size_t count = 1;
    uint64_t left = state->known & ~SLOT_BIT(SLOT_PC);
    for (int number = 0; number < arch->slots_count && left; number++) {
        int slot = arch_slot(arch, (uint64_t)number);
        if (slot < 0 || !(left & SLOT_BIT(slot)))
            continue;
        registers[count++] = (unspool_register){number, state->values[slot]};
        left &= ~SLOT_BIT(slot);
    }
    if (state->signature_bits)
        atomic_store_explicit(&space->return_address_mask, ~state->signature_bits,
                              memory_order_relaxed);
    return unspool_cursor_init_registers(cursor, space, registers, count, 0);
}

int unspool_cursor_init_user_registers(unspool_cursor *cursor, unspool_space *space,
                                       const void *registers, size_t size)
{
    struct thread_state state = {0};
    if (!space || !registers ||
        !thread_state_decode(&state, space->arch, NT_PRSTATUS, registers, size))
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    return thread_state_start(&state, space, cursor);
}
