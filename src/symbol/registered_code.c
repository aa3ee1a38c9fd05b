/* Generated code that its runtime has registered, as a source of names. */
#include "symbol/sources.h"

#include "space/code.h"

/* The state is a vector of char, for copies that last until the next address. */
static void *strings_open(struct name_query *query)
{
    return query->space ? query_allocate(query, sizeof(struct vector)) : NULL;
}

/* The code may be removed as soon as it is released, so its strings are copied. */
static void code_describe(const struct generated_code *code, struct vector *strings,
                          struct name_query *query)
{
    size_t name_size = code->name ? strlen(code->name) + 1 : 0;
    size_t file_size = code->file ? strlen(code->file) + 1 : 0;
    if (!vector_reserve(strings, name_size + file_size, 1, &query->arena)) {
        query_note(query, UNSPOOL_ERROR_NO_MEMORY, "generated code", "a name");
        return;
    }
    unspool_location *call = query_add_call(query);
    if (!call)
        return;
    *call = (unspool_location){.line = code->line, .column = code->column};
    if (code->name)
        call->function = memcpy(strings->items, code->name, name_size);
    if (code->file)
        call->file = memcpy((char *)strings->items + name_size, code->file, file_size);
}

static void code_find_calls(void *strings, struct name_query *query)
{
    struct generated_code code;
    if (space_find_code(query->space, query->space_address, &code) < 0)
        return;
    code_describe(&code, strings, query);
    space_release_code(&code);
}

const struct name_source registered_code_source = {
    .open = strings_open, .find_calls = code_find_calls, .is_free = true};
