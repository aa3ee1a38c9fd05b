/* Starts cursors in this process. */
#include "base/peek.h"
#include "local/local.h"
#include "local/stack.h"

static ALWAYS_INLINE void open_stack(struct cursor *cursor)
{
    struct memory *memory = &cursor->memory;
    uintptr_t sp = (uintptr_t)cursor->registers.words[SLOT_SP];
    memory->is_live = stack_find_known(sp, &memory->window) ||
                      stack_find_window(memory->space, sp, &memory->window);
}

void local_start_cursor(unspool_cursor *cursor, const struct capture *capture)
{
    struct cursor *own = cursor_of(cursor);
    struct registers *registers = &own->registers;
    cursor_start(own, local_space(), true);
    registers->known = SLOTS_ALWAYS_KNOWN | HOST_ARCH.callee_saved;
    for (uint64_t left = registers->known; left != 0; left &= left - 1) {
        unsigned slot = (unsigned)__builtin_ctzll(left);
        registers->words[slot] = slot < SLOT_FIRST_FLOAT ? capture->words[slot]
                                                         : capture->floats[slot - SLOT_FIRST_FLOAT];
    }
    registers->words[SLOT_PC] &= host_return_address_mask();
    own->shadow_stack = capture->shadow_stack ? capture->shadow_stack + sizeof(uintptr_t) : 0;
    open_stack(own);
}

static bool is_switch_stub(const struct switch_stub *stub, uintptr_t pc)
{
    /* The C library is never unloaded, so a verdict lasts, and spares later walks a system call. */
    static atomic_uintptr_t matched;
    static atomic_uintptr_t rejected[64];
    atomic_uintptr_t *rejection = &rejected[hash_word(0, pc) % COUNT_OF(rejected)];
    uintptr_t known = atomic_load_explicit(&matched, memory_order_relaxed);
    if (known != 0 || pc == atomic_load_explicit(rejection, memory_order_relaxed))
        return known != 0 && pc == known;
    uint8_t code[sizeof stub->code];
    bool is_stub = peek_read(pc + stub->offset, code, sizeof code) == 0 &&
                   memcmp(code, stub->code, sizeof code) == 0;
    atomic_store_explicit(is_stub ? &matched : rejection, pc, memory_order_relaxed);
    return is_stub;
}

/* Makes the pc the return address into the function that saved the context. */
static void find_suspended_pc(struct registers *registers)
{
    const struct switch_stub *stub = HOST_ARCH.switch_stub;
    uint64_t *words = registers->words;
    words[SLOT_PC] &= host_return_address_mask();
    if (stub && is_switch_stub(stub, (uintptr_t)words[SLOT_PC]))
        words[SLOT_PC] = words[stub->return_slot] & host_return_address_mask();
}

int unspool_cursor_init_context(unspool_cursor *cursor, void *context, unsigned flags)
{
    if (!context || (flags & ~(unsigned)UNSPOOL_START_SUSPENDED))
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    struct cursor *own = cursor_of(cursor);
    struct registers *registers = &own->registers;
    bool is_suspended = flags & UNSPOOL_START_SUSPENDED;
    const struct register_layout *layout =
        is_suspended ? HOST_ARCH.suspended_context : HOST_ARCH.signal_context;
    cursor_start(own, local_space(), is_suspended);
    uint64_t known = 0;
    for (unsigned slot = 0; slot < SLOT_LIMIT; slot++) {
        if (layout->offsets[slot] == 0)
            continue;
        const char *home =
            (const char *)context + arch_context_offset(&HOST_ARCH, layout, context, slot);
        uintptr_t word;
        memcpy(&word, home, sizeof word);
        registers->words[slot] = word;
        if (sizeof word < sizeof(uint64_t) && (HOST_ARCH.floats & SLOT_BIT(slot)))
            memcpy(&registers->words[slot], home, sizeof(uint64_t));
        known |= SLOT_BIT(slot);
    }
    registers->known = registers->in_context = registers->visible_scratch = known;
    if (is_suspended)
        find_suspended_pc(registers);
    own->context = context;
    open_stack(own);
    /* A context from deeper than we are now is of frames that have returned. */
    uintptr_t running = (uintptr_t)__builtin_frame_address(0);
    if (running - own->memory.window.base < own->memory.window.length &&
        registers->words[SLOT_SP] < running)
        own->memory.is_live = false;
    return 0;
}
