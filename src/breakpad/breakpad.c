/* Indexes the top-level records of a .sym file, and parses a function's own when it is asked for.
 *
 *     FILE number name
 *     INLINE_ORIGIN number name
 *     FUNC [m] address size parameter_size name
 *     INLINE depth call_line call_file origin {address size}...
 *     address size line file
 *     PUBLIC [m] address parameter_size name */
#include "breakpad/breakpad.h"

#include "base/container/sort.h"
#include "base/escape.h"
#include "base/text.h"

enum {
    HEADER_PEEK_SIZE = 64
};

static bool take_word(const char **at, const char *word)
{
    size_t length = strlen(word);
    if (strncmp(*at, word, length) != 0 || (*at)[length] != ' ')
        return false;
    *at += length + strspn(*at + length, " ");
    return true;
}

static bool take_number(const char **at, unsigned base, uint64_t *value)
{
    const size_t length = strcspn(*at, " ");
    struct reader word = reader_over(*at, length, ORDER_HOST);
    *value = read_digits(&word, base);
    if (length == 0 || reader_left(&word) > 0)
        return false;
    *at += length + strspn(*at + length, " ");
    return true;
}

/* Mozilla's files name a source "hg:HOST/REPOSITORY:PATH:REVISION". Cuts that down to the path. */
static const char *source_path(char *name)
{
    if (strncmp(name, "hg:", 3) != 0 && strncmp(name, "git:", 4) != 0)
        return name;
    char *path = strchr(strchr(name, ':') + 1, ':');
    char *revision = strrchr(name, ':');
    if (!path || revision == path)
        return name;
    *revision = '\0';
    return path + 1;
}

/* Returns the kind of a record, or RECORD_KINDS, and moves past its address or number. */
static enum breakpad_record record_parse(char *line, const char **at, uint64_t *key)
{
    enum breakpad_record kind = take_word(at, "FUNC")            ? RECORD_FUNC
                                : take_word(at, "PUBLIC")        ? RECORD_PUBLIC
                                : take_word(at, "FILE")          ? RECORD_FILE
                                : take_word(at, "INLINE_ORIGIN") ? RECORD_INLINE_ORIGIN
                                                                 : RECORD_KINDS;
    bool is_code = kind == RECORD_FUNC || kind == RECORD_PUBLIC;
    take_word(at, "m");
    if (kind == RECORD_KINDS || !take_number(at, is_code ? 16 : 10, key))
        return RECORD_KINDS;
    uint64_t ignored;
    /* An older form of the record has the number of a file, or -1, before the name. */
    if (kind == RECORD_INLINE_ORIGIN && !take_word(at, "-1"))
        take_number(at, 10, &ignored);
    if (kind == RECORD_FILE)
        *at = source_path(line + (*at - line));
    /* Breakpad takes address 0 to mean that a symbol has none. */
    if (kind == RECORD_PUBLIC && (*key == 0 || !take_number(at, 16, &ignored)))
        return RECORD_KINDS;
    return kind;
}

static int lines_index(struct breakpad *symbols, struct arena *arena)
{
    for (char *line = symbols->text, *end; line < symbols->end; line = end + 1) {
        end = line + strcspn(line, "\r\n");
        for (char *last = end; last > line && last[-1] == ' '; last--)
            last[-1] = '\0';
        *end = '\0';
        const char *at = line;
        uint64_t key;
        enum breakpad_record kind = record_parse(line, &at, &key);
        if (kind != RECORD_KINDS &&
            !pair_add(&symbols->records[kind], key, (uint64_t)(at - symbols->text), arena))
            return UNSPOOL_ERROR_NO_MEMORY;
    }
    for (size_t kind = 0; kind < RECORD_KINDS; kind++)
        if (!pairs_sort_unique(&symbols->records[kind], arena))
            return UNSPOOL_ERROR_NO_MEMORY;
    return 0;
}

/* Returns what follows "MODULE", or NULL. */
static const char *module_record(const char *text)
{
    text += utf8_byte_order_mark_length(text, strlen(text));
    text += strspn(text, "\r\n");
    return take_word(&text, "MODULE") ? text : NULL;
}

int breakpad_open(struct breakpad *symbols, const struct source *source, struct arena *arena)
{
    /* A large file of another kind is refused before it is read. */
    char start[HEADER_PEEK_SIZE + 1] = "";
    int error = source_read(source, 0, start, (size_t)min_u64(HEADER_PEEK_SIZE, source->size));
    if (error || !module_record(start))
        return UNSPOOL_ERROR_BAD_DATA;
    *symbols = (struct breakpad){.text = arena_allocate_array(arena, source->size + 1, 1)};
    if (!symbols->text)
        return UNSPOOL_ERROR_NO_MEMORY;
    symbols->end = symbols->text + source->size;
    error = source_read(source, 0, symbols->text, (size_t)source->size);
    symbols->id = module_record(symbols->text);
    if (error || !symbols->id)
        return UNSPOOL_ERROR_BAD_DATA;
    for (int field = 0; field < 2; field++) { /* The system and the CPU. */
        symbols->id += strcspn(symbols->id, " \r\n");
        symbols->id += strspn(symbols->id, " ");
    }
    return lines_index(symbols, arena);
}

static const char *numbered_name(const struct breakpad *symbols, enum breakpad_record kind,
                                 uint64_t number)
{
    const struct pair *record = pairs_find(&symbols->records[kind], number);
    return record && record->key == number ? symbols->text + record->value : NULL;
}

/* Returns the name of the FUNC record that holds an address, or NULL. Its own records follow. */
static const char *function_name(const struct breakpad *symbols, const struct pair *function,
                                 uint64_t address)
{
    const char *at = function ? symbols->text + function->value : "";
    uint64_t size;
    uint64_t ignored;
    bool is_whole = take_number(&at, 16, &size) && take_number(&at, 16, &ignored);
    return function && is_whole && address - function->key < size ? at : NULL;
}

static bool take_range(const char **at, uint64_t address, bool *covers)
{
    uint64_t start;
    uint64_t size;
    if (!take_number(at, 16, &start) || !take_number(at, 16, &size))
        return false;
    *covers |= address >= start && address - start < size;
    return true;
}

/* If an INLINE record covers the address, names the call at its depth, and places the call around
 * it. The chain is outermost first here. */
static void read_inline(const struct breakpad *symbols, const char *at, uint64_t address,
                        struct name_query *query)
{
    /* An older form of the record has no call_file, which gives it an odd number of fields. */
    bool has_file = false;
    for (const char *space = at; (space = strchr(space, ' ')); space += strspn(space, " "))
        has_file = !has_file;
    uint64_t depth;
    uint64_t line;
    uint64_t file = UINT64_MAX;
    uint64_t origin;
    if (!take_number(&at, 10, &depth) || !take_number(&at, 10, &line) ||
        (has_file && !take_number(&at, 10, &file)) || !take_number(&at, 10, &origin))
        return;
    bool covers = false;
    while (take_range(&at, address, &covers))
        continue;
    if (!covers || depth >= BREAKPAD_NESTING_MAX)
        return;
    while (query->chain.count < depth + 2)
        if (!query_add_call(query))
            return;
    unspool_location *chain = query->chain.items;
    chain[depth].file = numbered_name(symbols, RECORD_FILE, file);
    chain[depth].line = (uint32_t)line;
    chain[depth + 1].function = numbered_name(symbols, RECORD_INLINE_ORIGIN, origin);
    chain[depth + 1].inlined = true;
}

void breakpad_find_calls(const struct breakpad *symbols, uint64_t address, struct name_query *query)
{
    const char *name =
        function_name(symbols, pairs_find(&symbols->records[RECORD_FUNC], address), address);
    if (!name || !query_add_call(query))
        return;
    const char *file = NULL;
    uint64_t line = 0;
    for (const char *at = name; (at += strlen(at) + 1) < symbols->end;) {
        bool covers = false;
        uint64_t number;
        if (take_word(&at, "FUNC") || take_word(&at, "PUBLIC") || take_word(&at, "STACK"))
            break;
        if (take_word(&at, "INLINE"))
            read_inline(symbols, at, address, query);
        else if (take_range(&at, address, &covers) && covers && take_number(&at, 10, &line) &&
                 take_number(&at, 10, &number))
            file = numbered_name(symbols, RECORD_FILE, number);
    }

    /* The chain ends at the first depth that no record was for. */
    unspool_location *chain = query->chain.items;
    size_t depth = 0;
    while (depth + 1 < query->chain.count && chain[depth + 1].inlined)
        depth++;
    query->chain.count = depth + 1;
    chain[0].function = name;
    if (depth < BREAKPAD_NESTING_MAX) {
        chain[depth].file = file;
        chain[depth].line = (uint32_t)line;
    }
    query_reverse_chain(query);
}

bool breakpad_find_symbol(const struct breakpad *symbols, uint64_t address,
                          struct function_symbol *symbol, bool *is_endless)
{
    const struct vector *functions = &symbols->records[RECORD_FUNC];
    const struct vector *publics = &symbols->records[RECORD_PUBLIC];
    const struct pair *function = pairs_find(functions, address);
    const struct pair *record = function;
    const char *name = function_name(symbols, function, address);
    *is_endless = false;
    if (!name) {
        record = pairs_find(publics, address);
        if (!record || (function && function->key >= record->key))
            return false;
        name = symbols->text + record->value;
        *is_endless = record == pairs_find(publics, UINT64_MAX) &&
                      function == pairs_find(functions, UINT64_MAX);
    }
    *symbol = (struct function_symbol){name, strlen(name), record->key};
    return name[0] != '\0';
}
