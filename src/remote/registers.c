/* Turns register sets into cursors, by the layouts in the architecture's description. */
#include "remote/registers.h"

#include "restart.h"

#include "space/space.h"
#include "unspool/remote.h"

enum {
    VECTOR_LENGTH_OFFSET = 8
};

static bool decode_layout(struct remote_thread *state, const struct arch *arch,
                          const struct register_layout *layout, const void *bytes, size_t size)
{
    if (size < layout->size)
        return false;
    registers_load_layout(&state->registers, arch, layout, bytes, size);
    return true;
}

/* A thread that the kernel runs for the process, as for io_uring, has its pc and stack pointer
 * zeroed. The rest are its creator's (x86's copy_thread), and would lead into that one's frames. */
static bool decode_status(struct remote_thread *state, const struct arch *arch, const void *bytes,
                          size_t size)
{
    if (!decode_layout(state, arch, arch->thread_registers, bytes, size))
        return false;
    struct registers *registers = &state->registers;
    if (registers->words[SLOT_PC] == 0 && registers->words[SLOT_SP] == 0) {
        *registers = (struct registers){0};
        registers_set_value(registers, SLOT_PC, 0);
        registers_set_value(registers, SLOT_SP, 0);
    }
    return true;
}

static bool decode_vector_length(struct remote_thread *state, const struct arch *arch,
                                 struct reader in)
{
    reader_seek(&in, VECTOR_LENGTH_OFFSET);
    uint64_t granules = read_u16(&in) / sizeof(uint64_t);
    if (!in.overrun)
        registers_set_value(&state->registers, (unsigned)__builtin_ctzll(arch->constants),
                            granules);
    return !in.overrun;
}

static bool decode_signature_bits(struct remote_thread *state, struct reader in)
{
    read_u64(&in); /* The bits in data pointers. */
    state->signature_bits = read_u64(&in);
    return !in.overrun;
}

bool thread_state_decode(struct remote_thread *state, const struct arch *arch, uint32_t type,
                         const void *bytes, size_t size)
{
    if (type == 0) /* As a description says that it has no such set. */
        return false;
    if (type == NT_PRSTATUS)
        return decode_status(state, arch, bytes, size);
    if (type == arch->floats_note && arch->thread_floats)
        return decode_layout(state, arch, arch->thread_floats, bytes, size);
    if (type == arch->vector_note)
        return decode_vector_length(state, arch, reader_over(bytes, size, arch->order));
    return type == arch->signature_note &&
           decode_signature_bits(state, reader_over(bytes, size, arch->order));
}

void thread_state_from_wait(struct remote_thread *state, const struct arch *arch,
                            const struct task_wait *wait)
{
    *state = (struct remote_thread){0};
    registers_set_value(&state->registers, SLOT_PC, wait->pc);
    registers_set_value(&state->registers, SLOT_SP, wait->sp);
    const struct call_restart *call = wait->is_in_call ? arch_call_restart(arch->machine) : NULL;
    for (size_t i = 0; call && i < COUNT_OF(wait->arguments); i++) {
        int slot = arch_slot(arch, call->argument_columns[i] - 1U);
        if (slot >= 0)
            registers_set_value(&state->registers, (unsigned)slot, wait->arguments[i]);
    }
}

void thread_state_start(const struct remote_thread *state, unspool_space *space,
                        unspool_cursor *cursor)
{
    if (state->signature_bits)
        atomic_store_explicit(&space->return_address_mask, ~state->signature_bits,
                              memory_order_relaxed);
    cursor_start(cursor_of(cursor), space, false);
    cursor_of(cursor)->registers = state->registers;
    cursor_of(cursor)->provenance.is_past_fault = state->is_past_fault;
    if (space->arch->late_faults)
        cursor_notice_trap(cursor_of(cursor));
}

int unspool_cursor_init_user_registers(unspool_cursor *cursor, unspool_space *space,
                                       const void *registers, size_t size)
{
    struct remote_thread state = {0};
    if (!space || !registers ||
        !thread_state_decode(&state, space->arch, NT_PRSTATUS, registers, size))
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    thread_state_start(&state, space, cursor);
    return 0;
}
