/* Go's table as a source of names, with lines and inlined calls. */
#include "go/names.h"

#include "go/source.h"
#include "go/table.h"

/* A program that names Go's frames also steps them by its table. */
LINK_WITH(go_source);

/* An `inlinedCall` has its name and then the place of the call, after other fields. */
enum {
    INLINED_CALL_SIZE_1_18 = 20,
    INLINED_NAME_1_18 = 12,
    INLINED_CALL_SIZE = 16,
    INLINED_NAME = 4,
    GO_INLINED_DEPTH_LIMIT = 256,
};

/* Returns -1 where the table has no value. */
static int32_t value_at(const struct go_function *function, uint32_t offset, uint64_t address)
{
    struct go_value found;
    return go_find_value(function, offset, address, &found) ? found.value : -1;
}

static const char *file_at(const struct go_function *function, uint64_t address)
{
    const struct go_table *table = function->table;
    int32_t file = value_at(function, function->files, address);
    uint64_t index = (uint64_t)function->first_file + (uint32_t)file;
    struct reader in =
        region_reader(&table->unit_files, index * sizeof(uint32_t), sizeof(uint32_t));
    uint32_t name = read_u32(&in);
    return file < 0 || in.overrun ? NULL : region_string(&table->file_names, name);
}

/* Returns the name of the inlined call with an index, and moves `*address` to where its caller made
 * it. Returns NULL if the tree is damaged. */
static const char *leave_inlined(const struct go_function *function, int32_t index,
                                 uint64_t *address)
{
    const struct go_table *table = function->table;
    uint64_t size = table->is_before_1_20 ? INLINED_CALL_SIZE_1_18 : INLINED_CALL_SIZE;
    struct reader in = region_reader(&table->function_data,
                                     function->inlined_calls + size * (uint32_t)index, size);
    read_bytes(&in, table->is_before_1_20 ? INLINED_NAME_1_18 : INLINED_NAME);
    const char *name = go_name_at(table, read_u32(&in));
    *address = function->start + read_u32(&in);
    /* A parent comes before its children, which is also what makes every chain end. */
    bool is_sound = !in.overrun && *address < function->end &&
                    value_at(function, function->inlined_indexes, *address) < index;
    return is_sound ? name : NULL;
}

static void find_calls(void *table, struct name_query *query)
{
    struct go_function function;
    uint64_t address = query->address;
    if (!go_find_function(table, address, &function))
        return;
    for (unspool_location *call;
         query->chain.count < GO_INLINED_DEPTH_LIMIT && (call = query_add_call(query));) {
        int32_t line = value_at(&function, function.lines, address);
        int32_t index = value_at(&function, function.inlined_indexes, address);
        call->file = file_at(&function, address);
        call->line = line > 0 ? (uint32_t)line : 0;
        call->function = index < 0 ? function.name : leave_inlined(&function, index, &address);
        if (index < 0 && call->file)
            return;
        if (index < 0 || !call->function)
            break;
    }
    /* That leaves the function to be named as a symbol, with no line. */
    query->chain.count = 0;
}

static bool find_symbol(void *table, struct name_query *query, struct function_symbol *symbol)
{
    struct go_function function;
    /* A function's range includes the padding after it, but its lines do not. */
    if (!go_find_function(table, query->address, &function) ||
        (function.lines != 0 && value_at(&function, function.lines, query->address) < 0))
        return false;
    *symbol = (struct function_symbol){function.name, strlen(function.name), function.start};
    return true;
}

static void *open_table(struct name_query *query)
{
    const struct image *image = query->files.image;
    struct go_table found;
    if (!image || !image_is_elf(image))
        return NULL;
    int error = go_table_open(&found, &image->elf, NULL, &query->arena);
    if (error == UNSPOOL_ERROR_NO_MEMORY)
        query_note(query, error, image->path, ".gopclntab");
    struct go_table *table = error ? NULL : query_allocate(query, sizeof *table);
    if (table)
        *table = found;
    return table;
}

const struct name_source go_names_source = {
    .open = open_table, .find_calls = find_calls, .find_symbol = find_symbol};
