/* Starts cursors from a ucontext_t of this process. */
#include "cfi/usual.h"
#include "local/local.h"
#include "local/stack/trust.h"
#include "os/safe_read.h"

/* A program that walks from contexts takes samples, and those miss in the cache. */
LINK_WITH(cfi_find_usual_row);

enum {
    /* How far above the running frame, in frames and in bytes, a given context's is looked for. */
    SEARCHED_FRAMES = 64,
    SEARCHED_BYTES = 1 << 20
};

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
    bool is_stub = safe_read_by_pipe(pc + stub->offset, code, sizeof code) == 0 &&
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

/* The usual context is from getcontext in the caller's frame. Its sp then lies just above our own
 * frame and below the context itself, in a page that one of the two shows to be in use. */
static bool is_beside_running_frame(uintptr_t sp, const void *cursor, const void *context)
{
    uintptr_t running = (uintptr_t)__builtin_frame_address(0);
    uintptr_t page = (uintptr_t)align_down(sp, SMALLEST_PAGE_SIZE);
    return sp - running < SMALLEST_PAGE_SIZE && (uintptr_t)context - sp < SEARCHED_BYTES &&
           (running >= page || (uintptr_t)cursor - page < SMALLEST_PAGE_SIZE ||
            (uintptr_t)context - page < SMALLEST_PAGE_SIZE);
}

/* Tells whether exact rules lead from the running frame to one with `sp`. If so, `cursor` is left
 * there. */
static NOINLINE bool reach_by_calls(unspool_cursor *cursor, uintptr_t sp)
{
    if (sp - (uintptr_t)__builtin_frame_address(0) >= SEARCHED_BYTES && !stack_is_own(sp))
        return false;
    const struct cursor *own = cursor_of(cursor);
    unspool_cursor_init(cursor);
    cursor_of(cursor)->fallbacks = UNSPOOL_FALLBACK_TRAMPOLINE;
    for (unsigned count = 0; count < SEARCHED_FRAMES; count++) {
        if (unspool_step(cursor) <= 0 || !own->memory.is_live)
            return false;
        if (own->registers.words[SLOT_SP] == sp)
            return true;
    }
    return false;
}

/* A context could hold anything, so a walk from it is live only if its frame is shown to be. */
static void start_at_context(unspool_cursor *cursor, const void *context, uintptr_t sp,
                             bool is_suspended)
{
    struct cursor *own = cursor_of(cursor);
    struct window window = {0};
    uintptr_t first_page = 0;
    bool is_beside = is_beside_running_frame(sp, cursor, context);
    bool is_live = is_beside || stack_find_declared(sp, &window);
    if (!is_live && reach_by_calls(cursor, sp)) {
        is_live = true;
        window = own->memory.window;
        first_page = own->memory.first_page;
    }
    cursor_start(own, local_space(), is_suspended);
    own->memory.is_live = is_live;
    own->memory.window = window;
    own->memory.first_page = first_page;
    if (is_beside)
        stack_start_live(&own->memory, sp + 1);
}

/* A context that a program has copied may have nothing before it, which must leave no trace. */
static bool context_is_past_fault(const struct cursor *cursor, const void *context)
{
    struct memory memory = cursor->memory;
    memory.keeps_no_copy = true;
    return HOST_ARCH.late_faults->is_past_fault(memory_load, &memory, (uintptr_t)context, 0,
                                                cursor->registers.words[SLOT_PC]);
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
    uintptr_t sp;
    memcpy(&sp, (const char *)context + layout->offsets[SLOT_SP] - 1, sizeof sp);
    start_at_context(cursor, context, sp, is_suspended);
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
    else if (HOST_HAS_LATE_FAULTS)
        own->provenance.is_past_fault = context_is_past_fault(own, context);
    if (HOST_HAS_LATE_FAULTS)
        cursor_notice_trap(own);
    own->context = context;
    return 0;
}
