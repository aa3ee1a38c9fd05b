/* Indexes the top-level records of a .sym file, and parses a function's own when it is asked for.
 *
 *     FILE number name
 *     INLINE_ORIGIN number name
 *     FUNC [m] address size parameter_size name
 *     INLINE depth call_line call_file origin {address size}...
 *     address size line file
 *     PUBLIC [m] address parameter_size name */
#include "cli/breakpad.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/byte_order_mark.h"
#include "cli/fix_frame.h"

struct record {
    uint64_t key; /* An address, or the number of a file or an origin. */
    uint64_t size;
    const char *name; /* The rest of its line, so that a function's own records follow it. */
};

struct index {
    struct record *records;
    size_t count;
    size_t capacity;
};

enum index_kind {
    FILES,
    ORIGINS,
    FUNCTIONS,
    PUBLICS,
    INDEX_KINDS
};

struct breakpad {
    char *text; /* With a NUL for each line ending. */
    const char *end;
    struct index indexes[INDEX_KINDS];
    unspool_location chain[BREAKPAD_NESTING_MAX + 1];
};

static bool take_word(const char **at, const char *word)
{
    size_t length = strlen(word);
    if (strncmp(*at, word, length) != 0 || (*at)[length] != ' ')
        return false;
    *at += length + strspn(*at + length, " ");
    return true;
}

static bool take_number(const char **at, int base, uint64_t *value)
{
    const char *end = *at;
    *value = 0;
    for (int digit; (digit = hex_digit(*end)) >= 0 && digit < base; end++)
        *value = *value * (uint64_t)base + (uint64_t)digit;
    if (end == *at || (*end != ' ' && *end != '\0'))
        return false;
    *at = end + strspn(end, " ");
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

/* Returns the index that a line belongs in, or INDEX_KINDS. */
static enum index_kind record_parse(char *line, struct record *record)
{
    const char *at = line;
    uint64_t ignored;
    enum index_kind kind = take_word(&at, "FUNC")            ? FUNCTIONS
                           : take_word(&at, "PUBLIC")        ? PUBLICS
                           : take_word(&at, "FILE")          ? FILES
                           : take_word(&at, "INLINE_ORIGIN") ? ORIGINS
                                                             : INDEX_KINDS;
    bool is_code = kind == FUNCTIONS || kind == PUBLICS;
    take_word(&at, "m");
    if (kind == INDEX_KINDS || !take_number(&at, is_code ? 16 : 10, &record->key) ||
        (kind == FUNCTIONS && !take_number(&at, 16, &record->size)) ||
        (is_code && !take_number(&at, 16, &ignored)))
        return INDEX_KINDS;
    /* Breakpad takes this address to mean that the symbol has none. */
    if (kind == PUBLICS && record->key == 0)
        return INDEX_KINDS;
    /* An older form of the record has the number of a file, or -1, before the name. */
    if (kind == ORIGINS && !take_word(&at, "-1"))
        take_number(&at, 10, &ignored);
    record->name = kind == FILES ? source_path(line + (at - line)) : at;
    return kind;
}

static bool index_add(struct index *index, struct record record)
{
    if (index->count == index->capacity) {
        size_t capacity = 2 * index->capacity + 64;
        struct record *records = reallocarray(index->records, capacity, sizeof *records);
        if (!records)
            return false;
        index->records = records;
        index->capacity = capacity;
    }
    index->records[index->count++] = record;
    return true;
}

/* Of records with one key, the first in the file sorts last, where a search finds it. */
static int record_compare(const void *left, const void *right)
{
    const struct record *a = left;
    const struct record *b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->name < b->name) - (a->name > b->name);
}

/* Returns the last record with a key of at most `key`, or NULL. */
static const struct record *index_find(const struct index *index, uint64_t key)
{
    size_t low = 0;
    for (size_t high = index->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (index->records[middle].key <= key)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 ? &index->records[low - 1] : NULL;
}

static const char *index_name(const struct index *index, uint64_t key)
{
    const struct record *record = index_find(index, key);
    return record && record->key == key ? record->name : NULL;
}

static int index_lines(struct breakpad *symbols)
{
    for (char *line = symbols->text, *end; line < symbols->end; line = end + 1) {
        end = line + strcspn(line, "\r\n");
        for (char *last = end; last > line && last[-1] == ' '; last--)
            last[-1] = '\0';
        *end = '\0';
        struct record record = {0};
        enum index_kind kind = record_parse(line, &record);
        if (kind != INDEX_KINDS && !index_add(&symbols->indexes[kind], record))
            return UNSPOOL_ERROR_NO_MEMORY;
    }
    for (struct index *index = symbols->indexes; index < symbols->indexes + INDEX_KINDS; index++) {
        if (index->count > 0)
            qsort(index->records, index->count, sizeof *index->records, record_compare);
    }
    return 0;
}

int breakpad_open(char *text, size_t size, struct breakpad **symbols)
{
    struct breakpad *made = calloc(1, sizeof *made);
    if (!made) {
        free(text);
        return UNSPOOL_ERROR_NO_MEMORY;
    }
    text[size] = '\0';
    made->text = text;
    made->end = text + size;
    const char *first = text + byte_order_mark_length(text, size);
    first += strspn(first, "\r\n");
    int error = take_word(&first, "MODULE") ? index_lines(made) : UNSPOOL_ERROR_BAD_DATA;
    if (error != 0)
        breakpad_close(made);
    else
        *symbols = made;
    return error;
}

void breakpad_close(struct breakpad *symbols)
{
    if (!symbols)
        return;
    for (size_t kind = 0; kind < INDEX_KINDS; kind++)
        free(symbols->indexes[kind].records);
    free(symbols->text);
    free(symbols);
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
static void read_inline(struct breakpad *symbols, const char *at, uint64_t address)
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
    symbols->chain[depth].file = index_name(&symbols->indexes[FILES], file);
    symbols->chain[depth].line = (uint32_t)line;
    symbols->chain[depth + 1].function = index_name(&symbols->indexes[ORIGINS], origin);
    symbols->chain[depth + 1].inlined = true;
}

static int read_function(struct breakpad *symbols, const struct record *function, uint64_t address)
{
    unspool_location *chain = symbols->chain;
    const char *file = NULL;
    uint64_t line = 0;
    for (const char *at = function->name; (at += strlen(at) + 1) < symbols->end;) {
        bool covers = false;
        uint64_t number;
        if (take_word(&at, "FUNC") || take_word(&at, "PUBLIC") || take_word(&at, "STACK"))
            break;
        if (take_word(&at, "INLINE"))
            read_inline(symbols, at, address);
        else if (take_range(&at, address, &covers) && covers && take_number(&at, 10, &line) &&
                 take_number(&at, 10, &number))
            file = index_name(&symbols->indexes[FILES], number);
    }

    int depth = 0;
    while (depth < BREAKPAD_NESTING_MAX && chain[depth + 1].inlined)
        depth++;
    chain[0].function = function->name;
    if (depth < BREAKPAD_NESTING_MAX) {
        chain[depth].file = file;
        chain[depth].line = (uint32_t)line;
    }
    for (int outer = 0, inner = depth; outer < inner; outer++, inner--) {
        unspool_location swapped = chain[outer];
        chain[outer] = chain[inner];
        chain[inner] = swapped;
    }
    return depth + 1;
}

int breakpad_symbolize(struct breakpad *symbols, uint64_t address, const unspool_location **chain)
{
    const struct record *function = index_find(&symbols->indexes[FUNCTIONS], address);
    const struct record *symbol = index_find(&symbols->indexes[PUBLICS], address);
    memset(symbols->chain, 0, sizeof symbols->chain);
    *chain = symbols->chain;
    if (function && address - function->key < function->size)
        return read_function(symbols, function, address);
    /* A PUBLIC record has no size: it runs up to the next record of either kind. */
    if (!symbol || (function && function->key >= symbol->key))
        return 0;
    symbols->chain[0].function = symbol->name;
    return 1;
}

void breakpad_identify(const unspool_module *module, char id[BREAKPAD_ID_SIZE])
{
    /* The first 16 bytes are read as a GUID, whose first three fields are little-endian. */
    static const uint8_t order[] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
    for (size_t i = 0; i < sizeof order; i++) {
        unsigned byte = order[i] < module->build_id_size ? module->build_id[order[i]] : 0;
        snprintf(id + 2 * i, BREAKPAD_ID_SIZE - 2 * i, "%02X0", byte); /* The last 0 is the age. */
    }
}
