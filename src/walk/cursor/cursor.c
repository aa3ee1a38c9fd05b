/* Starting a cursor from registers, and reading and writing its frame. */
#include "walk/cursor.h"

#include "unspool/backtrace.h"

int slot_of_register(const struct arch *arch, int number)
{
    if (number >= 0)
        return arch_slot(arch, (uint64_t)number);
    if (number < UNSPOOL_REGISTER_LINK || (number == UNSPOOL_REGISTER_LINK && arch->call_pushes))
        return -1;
    /* The roles are numbered in the order of their slots. */
    return SLOT_PC + (UNSPOOL_REGISTER_PC - number);
}

void registers_load_layout(struct registers *registers, const struct arch *arch,
                           const struct register_layout *layout, const void *bytes, size_t size)
{
    for (unsigned slot = 0; slot < SLOT_LIMIT; slot++) {
        if (layout->offsets[slot] == 0)
            continue;
        struct reader in = reader_over(bytes, size, arch->order);
        reader_seek(&in, layout->offsets[slot] - 1U);
        uint64_t value = read_unsigned(&in, arch_slot_size(arch, slot));
        if (!in.overrun)
            registers_set_value(registers, slot, value);
    }
}

static uint64_t truncate_to_slot(const struct arch *arch, unsigned slot, uint64_t value)
{
    return arch_slot_size(arch, slot) == sizeof(uint32_t) ? (uint32_t)value : value;
}

int unspool_cursor_init_registers(unspool_cursor *cursor, unspool_space *space,
                                  const unspool_register *registers, size_t count, unsigned flags)
{
    if (!space || (flags & ~(unsigned)UNSPOOL_START_SUSPENDED))
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    struct cursor *own = cursor_of(cursor);
    cursor_start(own, space, flags & UNSPOOL_START_SUSPENDED);
    for (size_t i = 0; i < count; i++) {
        int slot = slot_of_register(space->arch, registers[i].number);
        if (slot >= 0)
            registers_set_value(&own->registers, (unsigned)slot,
                                truncate_to_slot(space->arch, (unsigned)slot, registers[i].value));
    }
    bool is_complete = (own->registers.known & SLOTS_ALWAYS_KNOWN) == SLOTS_ALWAYS_KNOWN;
    if (is_complete && space->arch->late_faults)
        cursor_notice_trap(own);
    return is_complete ? 0 : UNSPOOL_ERROR_INVALID_ARGUMENT;
}

void unspool_cursor_set_stack(unspool_cursor *cursor, uint64_t address, const void *copy,
                              size_t size)
{
    struct memory *memory = &cursor_of(cursor)->memory;
    memory->window = (struct window){address, copy ? size : 0, copy};
    memory->is_snapshot = true;
    memory->is_live = false;
}

void unspool_cursor_set_fallbacks(unspool_cursor *cursor, unsigned fallbacks)
{
    cursor_of(cursor)->fallbacks = (uint8_t)fallbacks;
}

void unspool_cursor_set_argument(unspool_cursor *cursor, void *argument)
{
    struct memory *memory = &cursor_of(cursor)->memory;
    if (memory->space->backend->takes_user_argument)
        memory->argument = argument;
}

void unspool_cursor_frame(const unspool_cursor *cursor, unspool_frame *frame)
{
    const struct cursor *own = const_cursor_of(cursor);
    *frame =
        (unspool_frame){.pc = own->registers.words[SLOT_PC],
                        .lookup_address = cursor_lookup_address(own),
                        .sp = own->registers.words[SLOT_SP],
                        .method = (unspool_method)own->provenance.method,
                        .fallback = own->provenance.fallback,
                        .interrupted = own->provenance.is_interrupted,
                        .doubtful = (own->flags & CURSOR_GUESSED) || cursor_is_at_false_frame(own)};
}

uint64_t unspool_cursor_pc(const unspool_cursor *cursor)
{
    return const_cursor_of(cursor)->registers.words[SLOT_PC];
}

uint64_t unspool_cursor_sp(const unspool_cursor *cursor)
{
    return const_cursor_of(cursor)->registers.words[SLOT_SP];
}

unspool_space *unspool_cursor_space(const unspool_cursor *cursor)
{
    return const_cursor_of(cursor)->memory.space;
}

uint64_t unspool_cursor_fault_address(const unspool_cursor *cursor)
{
    return const_cursor_of(cursor)->memory.fault;
}

/* Returns the slot of a register that a user may see in this frame, or a negative unspool_error. */
static int visible_slot(const struct cursor *cursor, int number)
{
    const struct arch *arch = cursor->memory.space->arch;
    const struct registers *registers = &cursor->registers;
    int slot = slot_of_register(arch, number);
    if (slot < 0)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    uint64_t lasting = SLOTS_ALWAYS_KNOWN | arch->callee_saved | arch->constants;
    if (registers->known & (lasting | registers->visible_scratch) & SLOT_BIT(slot))
        return slot;
    /* Just after a return, the link register holds the pc. */
    if (slot == SLOT_LINK && !cursor->provenance.is_interrupted)
        return SLOT_PC;
    return UNSPOOL_ERROR_UNKNOWN_REGISTER;
}

int unspool_cursor_get_register(const unspool_cursor *cursor, int number, uint64_t *value)
{
    const struct cursor *own = const_cursor_of(cursor);
    int slot = visible_slot(own, number);
    if (slot < 0)
        return slot;
    struct memory memory = own->memory;
    memory.keeps_no_copy = true;
    void *outer = memory_enter(&memory);
    int error = registers_read(&own->registers, &memory, (unsigned)slot, value);
    memory_leave(&memory, outer);
    return error;
}

/* Returns where a slot is in the starting context, if that is still its home, or else 0. */
static uint64_t home_in_context(const struct cursor *cursor, unsigned slot)
{
    const struct arch *arch = cursor->memory.space->arch;
    bool has_moved = (SLOT_BIT(slot) & SLOTS_ALWAYS_KNOWN) && cursor->depth != 0;
    if (!(cursor->registers.in_context & SLOT_BIT(slot)) || has_moved)
        return 0;
    const struct register_layout *layout =
        cursor->flags & CURSOR_SUSPENDED ? arch->suspended_context : arch->signal_context;
    return (uintptr_t)cursor->context + arch_context_offset(arch, layout, cursor->context, slot);
}

static uint64_t home_of(const struct cursor *cursor, unsigned slot)
{
    const struct registers *registers = &cursor->registers;
    if (registers->in_memory & SLOT_BIT(slot))
        return registers->words[slot] & arch_address_mask(cursor->memory.space->arch);
    return slot == SLOT_PC && registers->pc_address ? registers->pc_address
                                                    : home_in_context(cursor, slot);
}

int unspool_cursor_locate_register(const unspool_cursor *cursor, int number, uint64_t *address)
{
    const struct cursor *own = const_cursor_of(cursor);
    int slot = visible_slot(own, number);
    if (slot < 0)
        return slot;
    uint64_t home = home_of(own, (unsigned)slot);
    if (home)
        *address = home;
    return home != 0;
}

static int write_slot(struct cursor *cursor, unsigned slot, uint64_t value)
{
    struct registers *registers = &cursor->registers;
    size_t size = arch_slot_size(cursor->memory.space->arch, slot);
    if (registers->in_memory & SLOT_BIT(slot))
        return memory_store(&cursor->memory, registers->words[slot], size, value);
    uint64_t home = home_in_context(cursor, slot);
    if (home)
        store_number(pointer_to(home), size, ORDER_HOST, value);
    registers->words[slot] = value;
    return 0;
}

int unspool_cursor_set_register(unspool_cursor *cursor, int number, uint64_t value)
{
    struct cursor *own = cursor_of(cursor);
    int slot = slot_of_register(own->memory.space->arch, number);
    if (slot < 0)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    value = truncate_to_slot(own->memory.space->arch, (unsigned)slot, value);
    /* No chain of calls has led to a stack pointer of the user's choice. */
    if (slot == SLOT_SP && value != own->registers.words[SLOT_SP] && !(own->flags & CURSOR_IN_HOOK))
        memory_distrust(&own->memory, own->registers.pc_address);
    if (slot == SLOT_PC)
        own->registers.pc_address = 0;
    if (slot == SLOT_PC || slot == SLOT_SP || (own->flags & CURSOR_IN_HOOK) ||
        visible_slot(own, number) != slot) {
        registers_set_value(&own->registers, (unsigned)slot, value);
        return 0;
    }
    void *outer = memory_enter(&own->memory);
    int error = write_slot(own, (unsigned)slot, value);
    memory_leave(&own->memory, outer);
    return error;
}

int unspool_cursor_set_location(unspool_cursor *cursor, int number, uint64_t address)
{
    struct cursor *own = cursor_of(cursor);
    int slot = slot_of_register(own->memory.space->arch, number);
    if (slot < 0 || slot == SLOT_PC || slot == SLOT_SP)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    registers_set_address(&own->registers, (unsigned)slot, address);
    return 0;
}

size_t unspool_cursor_backtrace(unspool_cursor *cursor, unspool_frame *frames, size_t capacity,
                                int *stop)
{
    size_t count = 0;
    int result = 1;
    for (; result > 0 && count < capacity; result = unspool_step(cursor))
        unspool_cursor_frame(cursor, &frames[count++]);
    if (stop)
        *stop = result > 0 ? UNSPOOL_ERROR_TRUNCATED : result;
    return count;
}

const char *unspool_method_name(unspool_method method)
{
    static const char names[][16] = {
        [UNSPOOL_METHOD_START] = "start",
        [UNSPOOL_METHOD_CFI] = "cfi",
        [UNSPOOL_METHOD_SIGNAL_FRAME] = "signal frame",
        [UNSPOOL_METHOD_FRAME_POINTER] = "frame pointer",
        [UNSPOOL_METHOD_GUESS] = "guess",
        [UNSPOOL_METHOD_HOOK] = "hook",
        [UNSPOOL_METHOD_INFERRED] = "inferred",
        [UNSPOOL_METHOD_SCRIPT] = "script",
    };
    return (size_t)method < COUNT_OF(names) ? names[method] : "unknown";
}
