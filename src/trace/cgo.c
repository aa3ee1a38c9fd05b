/* Gives Go's runtime the C frames of its stacks. */
#include "unspool/cgo.h"

#include "base/hash.h"
#include "go/source.h"
#include "space/lookup.h"
#include "unspool/symbol.h"

/* Go's structures. */
struct cgo_traceback {
    uintptr_t context;
    void *signal_context;
    uintptr_t *buffer;
    uintptr_t capacity;
};

struct cgo_symbol {
    uintptr_t pc;
    const char *file;
    uintptr_t line;
    const char *function;
    uintptr_t entry;
    uintptr_t has_more;
    struct naming *naming; /* Go's `Data`. */
};

/* The frame of a stub through which C is calling Go. A slot is free while its `sp` is 0. Go orders
 * the write of the other two before any use. */
struct recorded_frame {
    atomic_uintptr_t sp;
    uintptr_t pc;
    uintptr_t fp;
};

enum {
    PROBES_LIMIT = 64,
};

static struct recorded_frame recorded_frames[UNSPOOL_CGO_CONTEXTS_MAX];

/* A Go panic that passes the stub never frees its slot. Two live stubs cannot have one stack
 * pointer, so the next that has it takes the slot over. */
static struct recorded_frame *take_slot(uintptr_t sp)
{
    size_t first = (size_t)hash_word(0, sp);
    for (size_t i = 0; i < PROBES_LIMIT; i++) {
        struct recorded_frame *slot = &recorded_frames[(first + i) % UNSPOOL_CGO_CONTEXTS_MAX];
        uintptr_t holder = 0;
        if (atomic_compare_exchange_strong(&slot->sp, &holder, sp) || holder == sp)
            return slot;
    }
    return NULL;
}

void unspool_cgo_context(void *argument)
{
    uintptr_t *context = argument;
    if (*context != 0) {
        atomic_store(&((struct recorded_frame *)pointer_to(*context))->sp, 0);
        return;
    }
    /* Our caller is a helper of Go's, which returns at once. Its own caller, the stub, stays. */
    unspool_cursor cursor;
    unspool_cursor_init(&cursor);
    for (int i = 0; i < 2; i++)
        if (unspool_step(&cursor) <= 0)
            return;
    struct recorded_frame *slot = take_slot((uintptr_t)unspool_cursor_sp(&cursor));
    if (!slot)
        return;
    uint64_t fp = 0;
    unspool_cursor_get_register(&cursor, UNSPOOL_REGISTER_FP, &fp);
    slot->pc = (uintptr_t)unspool_cursor_pc(&cursor);
    slot->fp = (uintptr_t)fp;
    *context = (uintptr_t)slot;
}

static NOINLINE bool is_go_code(uint64_t address)
{
    struct lookup lookup;
    bool is_go = space_lookup(unspool_space_local(), address, USE_FRAME, &lookup) == 0 &&
                 lookup.source == &go_source;
    lookup_release(&lookup);
    return is_go;
}

static int start_at_recorded(unspool_cursor *cursor, const struct recorded_frame *frame)
{
    const unspool_register registers[] = {{UNSPOOL_REGISTER_PC, frame->pc},
                                          {UNSPOOL_REGISTER_SP, atomic_load(&frame->sp)},
                                          {UNSPOOL_REGISTER_FP, frame->fp}};
    return unspool_cursor_init_registers(cursor, unspool_space_local(), registers,
                                         COUNT_OF(registers), UNSPOOL_START_SUSPENDED);
}

void unspool_cgo_traceback(void *argument)
{
    const struct cgo_traceback *request = argument;
    unspool_cursor cursor;
    bool has_frame;
    if (request->context != 0) {
        has_frame = start_at_recorded(&cursor, pointer_to(request->context)) == 0;
    } else if (request->signal_context) {
        has_frame = unspool_cursor_init_context(&cursor, request->signal_context, 0) == 0;
    } else {
        unspool_cursor_init(&cursor);
        has_frame = unspool_step(&cursor) > 0;
    }
    size_t count = 0;
    for (; has_frame && count<request->capacity; has_frame = unspool_step(&cursor)> 0) {
        unspool_frame frame;
        unspool_cursor_frame(&cursor, &frame);
        if (is_go_code(frame.lookup_address))
            break;
        request->buffer[count++] = (uintptr_t)frame.lookup_address;
    }
    if (count < request->capacity)
        request->buffer[count] = 0;
}

/* A symbolizer, lent to one traceback at a time, and what is left of the chain that it found. */
struct naming {
    unspool_symbolizer *symbolizer;
    const unspool_location *next;
    int left;
};

static _Atomic(struct naming *) spare_naming;

static struct naming *borrow_naming(void)
{
    struct naming *naming = atomic_exchange(&spare_naming, NULL);
    if (naming || !(naming = pages_map(sizeof *naming)))
        return naming;
    const unspool_symbolizer_options options = {.size = sizeof options,
                                                .demangle = unspool_demangle};
    if (unspool_symbolizer_open(unspool_space_local(), &options, &naming->symbolizer) == 0)
        return naming;
    pages_unmap(naming, sizeof *naming);
    return NULL;
}

static void return_naming(struct naming *naming)
{
    struct naming *surplus = naming ? atomic_exchange(&spare_naming, naming) : NULL;
    if (surplus) {
        unspool_symbolizer_close(surplus->symbolizer);
        pages_unmap(surplus, sizeof *surplus);
    }
}

void unspool_cgo_symbolize(void *argument)
{
    struct cgo_symbol *symbol = argument;
    uintptr_t pc = symbol->pc;
    struct naming *naming = symbol->naming || pc == 0 ? symbol->naming : borrow_naming();
    if (naming && pc != 0 && !symbol->has_more)
        naming->left = unspool_symbolize(naming->symbolizer, pc, &naming->next);
    /* Go ends with a pc of 0, but not always after an address that had no name. */
    if (!naming || pc == 0 || naming->left <= 0) {
        return_naming(naming);
        *symbol = (struct cgo_symbol){.pc = pc};
        return;
    }
    const unspool_location *call = naming->next++;
    uint64_t offset = pc;
    unspool_function_name(unspool_space_local(), pc, &(char){0}, 1, &offset);
    *symbol = (struct cgo_symbol){.pc = pc,
                                  .file = call->file,
                                  .line = call->line,
                                  .function = call->function,
                                  .entry = pc - (uintptr_t)offset,
                                  .has_more = --naming->left > 0,
                                  .naming = naming};
}
