/* Lends a symbolizer for the naming of one frame. Signals wait meanwhile, so a handler can neither
 * find it half changed nor strand it by a jump. */
#include "print/kept_symbolizers.h"

#include "os/system.h"
#include "unspool/demangle.h"

enum {
    SYMBOLIZERS_KEPT = 16
};

/* The first free one is taken, so a process has only as many as it has used at one moment. One that
 * another thread held at a fork stays taken in the child. */
static struct kept_symbolizer {
    atomic_int is_taken; /* Taking it acquires what the last holder released. */
    unspool_symbolizer *symbolizer;
} kept[SYMBOLIZERS_KEPT];

int default_symbolizer_open(unspool_space *space, unspool_demangler *demangle,
                            unspool_symbolizer **symbolizer)
{
    const unspool_symbolizer_options options = {.size = sizeof options, .demangle = demangle};
    return unspool_symbolizer_open(space, &options, symbolizer);
}

static size_t string_size(const char *string)
{
    return string ? strlen(string) + 1 : 0;
}

static const char *copy_string(char **to, const char *string)
{
    size_t size = string_size(string);
    *to += size;
    return string ? memcpy(*to - size, string, size) : NULL;
}

static int copy_chain(struct workspace *workspace, const unspool_location **chain, int length)
{
    const unspool_location *calls = *chain;
    size_t size = (size_t)length * sizeof *calls;
    for (int i = 0; i < length; i++)
        size += string_size(calls[i].function) + string_size(calls[i].file);
    if (!vector_reserve(&workspace->chain, size, 1, &workspace->arena))
        return UNSPOOL_ERROR_NO_MEMORY;
    unspool_location *copy = workspace->chain.items;
    char *strings = (char *)(copy + length);
    for (int i = 0; i < length; i++) {
        copy[i] = calls[i];
        copy[i].function = copy_string(&strings, calls[i].function);
        copy[i].file = copy_string(&strings, calls[i].file);
        copy[i].linkage_name = NULL;
    }
    *chain = copy;
    return length;
}

static int symbolize_and_copy(unspool_symbolizer **symbolizer, uint64_t address,
                              struct workspace *workspace, const unspool_location **chain)
{
    int result = *symbolizer
                     ? 0
                     : default_symbolizer_open(unspool_space_local(), unspool_demangle, symbolizer);
    if (result == 0)
        result = unspool_symbolize(*symbolizer, address, chain);
    return result > 0 ? copy_chain(workspace, chain, result) : result;
}

int kept_symbolize(uint64_t address, struct workspace *workspace, const unspool_location **chain)
{
    int result = UNSPOOL_ERROR_BUSY;
    uint64_t mask = system_defer_signals();
    for (struct kept_symbolizer *slot = kept; slot < kept + SYMBOLIZERS_KEPT; slot++) {
        if (atomic_exchange_explicit(&slot->is_taken, true, memory_order_acquire))
            continue;
        result = symbolize_and_copy(&slot->symbolizer, address, workspace, chain);
        atomic_store_explicit(&slot->is_taken, false, memory_order_release);
        break;
    }
    system_restore_signals(mask);
    return result;
}
