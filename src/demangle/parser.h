/* The parser of the Itanium C++ ABI's mangling. Its functions are named for the productions in
 * section 5.1 of the ABI. After an error the input seems to have ended and the tree is never
 * printed, so a production needs no checks of its own. */
#ifndef UNSPOOL_DEMANGLE_PARSER_H
#define UNSPOOL_DEMANGLE_PARSER_H

#include "demangle/vocabulary.h"

struct itanium_parser {
    struct demangle_job *job;
    const char *start, *at, *end;
    struct node *nodes;
    node_id *substitutions;
    unsigned node_count, node_capacity;
    unsigned substitution_count, substitution_capacity;
    node_id class_name;        /* What a constructor here would be called. */
    uint8_t method_qualifiers; /* Of the name that was read last. */
    bool has_explicit_this;    /* The same. */
    bool in_conversion;        /* In the type of "operator T", which its arguments may follow. */
    bool has_old_scopes;       /* Read "sr" as GCC wrote it before version 11. */
    bool met_new_scopes;
};

struct list_builder {
    node_id first, last;
};

static inline node_id parser_fail(struct itanium_parser *in)
{
    in->job->failed = true;
    in->at = in->end;
    return 0;
}

static ALWAYS_INLINE bool parser_step(struct itanium_parser *in)
{
    return job_step(in->job) || parser_fail(in);
}

/* The byte at `end` can be read, and is part of no code: it is NUL or "@". */
static inline char parser_peek(const struct itanium_parser *in)
{
    return *in->at;
}

static inline char parser_peek_second(const struct itanium_parser *in)
{
    return in->at[in->at < in->end];
}

static inline bool parser_take(struct itanium_parser *in, char code)
{
    if (*in->at != code)
        return false;
    in->at++;
    return true;
}

static inline bool parser_take_two(struct itanium_parser *in, const char code[2])
{
    if (in->at[0] != code[0] || in->at[1] != code[1])
        return false;
    in->at += 2;
    return true;
}

static inline void parser_expect(struct itanium_parser *in, char code)
{
    if (!parser_take(in, code))
        parser_fail(in);
}

/* The condition of a loop over items that `terminator` follows. */
static inline bool parser_is_before(struct itanium_parser *in, char terminator)
{
    return !parser_take(in, terminator) && !in->job->failed;
}

static inline node_id node_add(struct itanium_parser *in, enum node_kind kind, unsigned detail,
                               unsigned left, unsigned right)
{
    if (UNLIKELY(in->node_count == in->node_capacity))
        return parser_fail(in);
    in->nodes[in->node_count] =
        (struct node){(uint8_t)kind, (uint8_t)detail, (node_id)left, (node_id)right};
    return (node_id)in->node_count++;
}

static inline node_id phrase_add(struct itanium_parser *in, enum phrase phrase, node_id first,
                                 node_id second)
{
    return node_add(in, NODE_PHRASE, phrase, first, second);
}

/* Makes a leaf of the input from `start` to the parser's position. */
static inline node_id leaf_add(struct itanium_parser *in, const char *start)
{
    return node_add(in, NODE_TEXT, 0, (unsigned)(start - in->start), (unsigned)(in->at - start));
}

static inline node_id number_add(struct itanium_parser *in, uint32_t number)
{
    return node_add(in, NODE_NUMBER, 0, number & UINT16_MAX, number >> 16);
}

static inline void list_append(struct itanium_parser *in, struct list_builder *list, node_id item)
{
    node_id cell = node_add(in, NODE_LIST, 0, item, 0);
    if (list->last)
        in->nodes[list->last].right = cell;
    else
        list->first = cell;
    list->last = cell;
}

/* Makes `node` the next that "S_", "S0_" and so on can refer to, and returns it. */
static inline node_id substitution_add(struct itanium_parser *in, node_id node)
{
    if (UNLIKELY(in->substitution_count == in->substitution_capacity))
        return parser_fail(in);
    return in->substitutions[in->substitution_count++] = node;
}

static inline unsigned itanium_qualifiers(struct itanium_parser *in)
{
    unsigned qualifiers = parser_take(in, 'r') ? QUALIFIER_RESTRICT : 0;
    qualifiers |= parser_take(in, 'V') ? QUALIFIER_VOLATILE : 0;
    return qualifiers | (parser_take(in, 'K') ? QUALIFIER_CONST : 0);
}

/* parse_name.c */
uint32_t itanium_number(struct itanium_parser *in);
uint32_t itanium_index(struct itanium_parser *in);
uint32_t itanium_sequence_id(struct itanium_parser *in);
node_id itanium_source_name(struct itanium_parser *in);
node_id itanium_module_name(struct itanium_parser *in, node_id module);
node_id itanium_unqualified_name(struct itanium_parser *in, node_id scope, node_id module);
node_id itanium_prefix(struct itanium_parser *in, bool is_substitutable);
node_id itanium_name(struct itanium_parser *in, bool is_type);
node_id itanium_encoding(struct itanium_parser *in);

/* parse_type.c */
node_id itanium_parameters(struct itanium_parser *in);
node_id itanium_template_parameter(struct itanium_parser *in);
node_id itanium_parameter_declarations(struct itanium_parser *in);
node_id itanium_template_argument(struct itanium_parser *in);
node_id itanium_argument_list(struct itanium_parser *in);
node_id itanium_optional_arguments(struct itanium_parser *in, node_id name);
node_id itanium_type(struct itanium_parser *in);

/* parse_expression.c */
node_id itanium_operator_name(struct itanium_parser *in);
node_id itanium_production(struct itanium_parser *in, enum node_kind kind);
node_id itanium_expression(struct itanium_parser *in);
void itanium_skip_requires_clause(struct itanium_parser *in);

#endif
