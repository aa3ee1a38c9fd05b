/* Decides which symbol names each address.
 *
 * A symbol covers its size and no more, so that a stripped function never takes its neighbour's
 * name. One with no size, as assembly and start-up code often have, reaches to the next symbol only
 * in a table that has kept its local functions. Otherwise it names its first byte alone. A signal
 * trampoline also names the padding byte before it, as its unwind table covers that byte. */
#include "elf/symbols.h"

#include "base/container/sort.h"

struct gathering {
    struct arena scratch;
    struct symbol *symbols;
    struct pair *order;
    size_t count;
    bool has_locals;
};

struct scan {
    const struct symbol_table *table;
    uint64_t address;
    struct symbol best;
};

static size_t leading_underscores(const char *name)
{
    size_t count = 0;
    while (name[count] == '_')
        count++;
    return count;
}

/* Of two symbols at one address, prefers the one that a programmer would have written: "write" to
 * "__write" and "__GI___libc_write". */
static bool is_better(const struct symbol_table *table, const struct symbol *a,
                      const struct symbol *b)
{
    if (a->size != b->size)
        return a->size > b->size;
    if ((a->type == STT_NOTYPE) != (b->type == STT_NOTYPE))
        return b->type == STT_NOTYPE;
    if ((a->binding == STB_LOCAL) != (b->binding == STB_LOCAL))
        return b->binding == STB_LOCAL;
    if ((a->type == STT_GNU_IFUNC) != (b->type == STT_GNU_IFUNC))
        return a->type == STT_GNU_IFUNC;

    size_t a_length;
    size_t b_length;
    const char *a_name = symbol_name(table, a->name, &a_length);
    const char *b_name = symbol_name(table, b->name, &b_length);
    if (!a_name || !b_name)
        return a_name != NULL;
    if (leading_underscores(a_name) != leading_underscores(b_name))
        return leading_underscores(a_name) < leading_underscores(b_name);
    if (a->binding != b->binding)
        return b->binding == STB_WEAK;
    return a_length < b_length;
}

static int symbol_gather(void *data, const struct symbol *symbol)
{
    struct gathering *gathering = data;
    size_t position = gathering->count++;
    gathering->symbols[position] = *symbol;
    gathering->order[position] = (struct pair){symbol->value, position};
    /* `strip -x` leaves the file symbols. `ld -x` leaves hidden functions, which it makes local. */
    gathering->has_locals |= symbol->binding == STB_LOCAL && symbol->follows_file;
    return 0;
}

/* A handler returns to the first byte of one of these, so its frame is looked up a byte before. */
static NOINLINE bool is_signal_trampoline(const struct symbol_table *table, uint32_t name)
{
    static const char trampolines[][32] = {
        "__restore_rt",
        "__restore",
        "__default_rt_sa_restorer",
        "__default_sa_restorer",
        "__kernel_rt_sigreturn",
        "__kernel_sigreturn",
        "__vdso_rt_sigreturn",
    };
    size_t length;
    const char *string = symbol_name(table, name, &length);
    for (size_t i = 0; string && i < COUNT_OF(trampolines); i++)
        if (strlen(trampolines[i]) == length && memcmp(trampolines[i], string, length) == 0)
            return true;
    return false;
}

/* Returns where a symbol with no size must end, at the latest, if the one at `rank` follows it. */
static uint64_t label_limit(const struct symbol_table *table, const struct gathering *gathering,
                            size_t rank)
{
    if (rank == gathering->count)
        return UINT64_MAX;
    const struct symbol *next = &gathering->symbols[gathering->order[rank].value];
    return next->value - is_signal_trampoline(table, next->name);
}

/* Returns the end of a symbol that has no size. */
static NOINLINE uint64_t label_end(const struct symbol_table *table, const struct symbol *label,
                                   uint64_t next)
{
    struct elf_section section;
    if (!table->elf || !elf_section_at(table->elf, label->section, &section))
        return label->value + 1;
    uint64_t start = table->placement ? table->placement[label->section] : section.address;
    return min_u64(next, start + section.size);
}

static bool functions_choose(struct symbol_index *index, const struct gathering *gathering,
                             struct arena *arena)
{
    const struct symbol_table *table = &index->table;
    bool is_complete = !table->is_dynamic && gathering->has_locals;
    uint64_t covered = 0;
    for (size_t i = 0; i < gathering->count;) {
        const struct symbol *best = &gathering->symbols[gathering->order[i].value];
        for (i++; i < gathering->count && gathering->order[i].key == best->value; i++) {
            const struct symbol *alias = &gathering->symbols[gathering->order[i].value];
            best = is_better(table, alias, best) ? alias : best;
        }

        uint64_t end = best->value + best->size;
        if (best->size == 0 && best->value >= covered)
            end = is_complete ? label_end(table, best, label_limit(table, gathering, i))
                              : best->value + 1;
        covered = max_u64(covered, end);
        if (end > best->value &&
            !interval_add(&index->functions.all, best->value, end, best->name, arena))
            return false;
    }
    return true;
}

static int index_build(struct symbol_index *index, struct gathering *gathering, struct arena *arena)
{
    uint64_t count = index->table.count;
    gathering->symbols = arena_allocate_array(&gathering->scratch, count, sizeof(struct symbol));
    gathering->order = arena_allocate_array(&gathering->scratch, 2 * count, sizeof(struct pair));
    if (!gathering->symbols || !gathering->order)
        return UNSPOOL_ERROR_NO_MEMORY;
    int error = symbol_table_visit(&index->table, symbol_gather, gathering);
    if (error)
        return error;

    pairs_sort(gathering->order, gathering->count, gathering->order + gathering->count);
    bool is_built =
        vector_reserve(&index->functions.all, gathering->count, sizeof(struct interval), arena) &&
        functions_choose(index, gathering, arena) && intervals_sort(&index->functions, arena);
    return is_built ? 0 : UNSPOOL_ERROR_NO_MEMORY;
}

int symbol_index_build(struct symbol_index *index, struct arena *arena)
{
    struct gathering gathering = {0};
    int error = index_build(index, &gathering, arena);
    arena_release(&gathering.scratch);
    return error;
}

bool symbol_index_find(const struct symbol_index *index, uint64_t address,
                       struct function_symbol *found)
{
    const struct interval *function = intervals_search(&index->functions, address);
    if (!function) {
        function = intervals_search(&index->functions, address + 1);
        if (!function || !is_signal_trampoline(&index->table, (uint32_t)function->value))
            return false;
    }
    found->start = min_u64(function->start, address);
    found->name = symbol_name(&index->table, (uint32_t)function->value, &found->length);
    return found->name != NULL;
}

static int symbol_consider(void *data, const struct symbol *symbol)
{
    struct scan *scan = data;
    const struct symbol *best = &scan->best;
    if (scan->address - symbol->value >= symbol->size)
        return 0;
    if (best->name == 0 || symbol->value > best->value ||
        (symbol->value == best->value && is_better(scan->table, symbol, best)))
        scan->best = *symbol;
    return 0;
}

bool symbol_table_scan(const struct symbol_table *table, uint64_t address,
                       struct function_symbol *found)
{
    struct scan scan = {.table = table, .address = address};
    if (symbol_table_visit(table, symbol_consider, &scan) != 0 || scan.best.name == 0)
        return false;
    found->start = scan.best.value;
    found->name = symbol_name(table, scan.best.name, &found->length);
    return found->name != NULL;
}
