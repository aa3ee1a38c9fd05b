/* Demangles a whole C++ symbol: finds room for its tree, parses it and prints it. */
#include "demangle/parser.h"

#include "base/number.h"
#include "base/pages.h"

enum {
    SPARE_NODES = 32,
    LONG_NAME_SIZE = 512,
    /* There is a place in the table of substitutions for every second node. */
    BYTES_PER_NODE = sizeof(struct node) + sizeof(node_id) / 2,
};

struct itanium_symbol {
    const char *start, *end;
    bool is_type;
};

/* Compilers mark the copies and pieces of a function with ".cold", ".isra.0" and the like. */
static node_id clone_suffixes(struct itanium_parser *in, node_id symbol)
{
    while (parser_peek(in) == '.' && is_word_character(parser_peek_second(in))) {
        const char *start = in->at++;
        while (is_word_character(parser_peek(in)))
            in->at++;
        while (parser_peek(in) == '.' && is_digit(parser_peek_second(in)))
            for (in->at++; is_digit(parser_peek(in));)
                in->at++;
        symbol = phrase_add(in, PHRASE_CLONE, symbol, leaf_add(in, start));
    }
    return symbol;
}

/* Returns false, with the job unharmed, if `capacity` nodes are too few. */
static bool demangle_in(struct demangle_job *job, const struct itanium_symbol *symbol,
                        struct node *nodes, unsigned capacity)
{
    nodes[0] = (struct node){NODE_NONE, 0, 0, 0};
    for (bool has_old_scopes = false;; has_old_scopes = true) {
        struct itanium_parser in = {
            .job = job,
            .start = symbol->start,
            .at = symbol->start,
            .end = symbol->end,
            .nodes = nodes,
            .substitutions = (node_id *)(nodes + capacity),
            .node_count = 1,
            .node_capacity = capacity,
            .substitution_capacity = capacity / 2,
            .has_old_scopes = has_old_scopes,
        };
        node_id root =
            symbol->is_type ? itanium_type(&in) : clone_suffixes(&in, itanium_encoding(&in));
        job->failed |= in.at != in.end;
        bool is_full =
            in.node_count == capacity || in.substitution_count == in.substitution_capacity;
        if (!job->failed || (!is_full && !in.met_new_scopes)) {
            itanium_print(job, in.start, in.end, nodes, root);
            return true;
        }
        job->failed = false;
        if (is_full)
            return false;
    }
}

static NOINLINE bool demangle_on_stack(struct demangle_job *job,
                                       const struct itanium_symbol *symbol, size_t capacity)
{
    return demangle_in(job, symbol, __builtin_alloca(capacity * BYTES_PER_NODE),
                       (unsigned)capacity);
}

static bool demangle_in_pages(struct demangle_job *job, const struct itanium_symbol *symbol)
{
    size_t size = (size_t)UINT16_MAX * BYTES_PER_NODE;
    struct node *nodes = pages_map(size);
    if (!nodes)
        return false;
    bool fitted = demangle_in(job, symbol, nodes, UINT16_MAX);
    pages_unmap(nodes, size);
    return fitted;
}

void itanium_demangle(struct demangle_job *job, const char *start, const char *end, bool is_type)
{
    struct itanium_symbol symbol = {start, end, is_type};
    size_t length = (size_t)(end - start);
    if (length > MANGLED_SIZE_MAX) {
        job->failed = true;
        return;
    }
    if (job->may_map && length > LONG_NAME_SIZE && demangle_in_pages(job, &symbol))
        return;
    /* The tree and the recursion share the stack, so the first try is with what most names need. */
    for (size_t capacity = length / 2 + SPARE_NODES;; capacity *= 2) {
        if (demangle_on_stack(job, &symbol, min_size(capacity, DEMANGLER_NODES_MAX)))
            return;
        if (capacity >= DEMANGLER_NODES_MAX)
            break;
    }
    job->failed = true;
}
