/* The syntax tree of a C++ name. Nodes take six bytes, so that a whole tree fits on the stack. */
#ifndef UNSPOOL_DEMANGLE_TREE_H
#define UNSPOOL_DEMANGLE_TREE_H

#include "demangle/job.h"

/* An index into the tree. 0 is no node. A child is always older than its parent, except in a list,
 * so only a template parameter can make a cycle. */
typedef uint16_t node_id;

/* The comments give the meaning of `left` and `right`, then of `detail`. */
enum node_kind {
    NODE_NONE,

    /* Leaves. */
    NODE_TEXT,               /* offset and length in the mangled name */
    NODE_NUMBER,             /* low and high half */
    NODE_BUILTIN,            /* ; an index into itanium_builtins */
    NODE_OPERATOR,           /* ; an index into itanium_operators */
    NODE_TEMPLATE_PARAMETER, /* index */

    /* These are printed by a format, with up to two operands. */
    NODE_PHRASE,     /* operands; an enum phrase */
    NODE_SPECIAL,    /* operands; an index into itanium_specials */
    NODE_EXPRESSION, /* operands; an index into itanium_operators */

    NODE_PAIR,      /* the second and third of three operands */
    NODE_LIST,      /* item, next cell */
    NODE_PACK,      /* list of template arguments */
    NODE_EXPANSION, /* pattern */
    NODE_NESTED,    /* scope, name */
    NODE_LOCAL,     /* function, name */
    NODE_TEMPLATE,  /* name, list of arguments */
    NODE_ENCODING,  /* name, function type */
    NODE_LAMBDA,    /* list of template parameters' declarations, list of parameters */
    NODE_LITERAL,   /* type, text; whether it is negative */

    /* Types that are spelled around a declarator, as in "int (*name)[3]". */
    NODE_POINTER,          /* type */
    NODE_LVALUE_REFERENCE, /* type */
    NODE_RVALUE_REFERENCE, /* type */
    NODE_MEMBER_POINTER,   /* member's type, class */
    NODE_QUALIFIED,        /* type; qualifiers */
    NODE_ARRAY,            /* element, dimension */
    NODE_FUNCTION,         /* result, list of exception specification and parameters; qualifiers */
};

enum qualifier {
    QUALIFIER_CONST = 1 << 0,
    QUALIFIER_VOLATILE = 1 << 1,
    QUALIFIER_RESTRICT = 1 << 2,
    QUALIFIER_LVALUE = 1 << 3,
    QUALIFIER_RVALUE = 1 << 4,
    QUALIFIER_TRANSACTION_SAFE = 1 << 5,
    /* The first item of a function's list is its exception specification. */
    QUALIFIER_EXCEPTIONS = 1 << 6,
};

struct node {
    uint8_t kind;
    uint8_t detail;
    node_id left, right;
};

/* Writes the tree under `root`, whose text is from `start` to `end`. */
void itanium_print(struct demangle_job *job, const char *start, const char *end,
                   const struct node *nodes, node_id root);

#endif
