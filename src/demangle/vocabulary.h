/* The fixed words of C++ names: each one's code in the Itanium ABI, and c++filt's spelling of it.
 *
 * A format is text in which "%" and a letter stand for an operand:
 *
 *     %1 %2      an operand as it is
 *     %a %b %c   one of three, in parentheses unless it is a simple name
 *     %o         the operator's symbol
 *     %f         the first operand as a callee, or after "&": a function without its type
 *     %n         the number of template arguments in the first operand
 *     %p %q %r   the operands of a fold: the symbol of the first, and the others with whole packs
 */
#ifndef UNSPOOL_DEMANGLE_VOCABULARY_H
#define UNSPOOL_DEMANGLE_VOCABULARY_H

#include "demangle/tree.h"

/* A production that is a code and then operands. `operands` has a letter for each:
 *
 *     t  a type           e  an expression         l  expressions, up to an "E"
 *     n  a name           f  an encoding           a  a template argument
 *     s  a source name    o  an operator's code    A  template arguments, up to an "E"
 *     h  a thunk's offset, which is skipped        m  the names of a module
 *     #  a number, which is skipped with its "_"   i  a sequence ID */
struct production {
    char code[4];
    char operands[4];
    const char *format;
    const char *symbol; /* Of an operator that a function can be named for. */
};

struct builtin_type {
    char code[3];
    char literal_suffix[4]; /* "-" if a literal of this type is written with a cast. */
    uint8_t length;
    char name[WORD_COPY_SIZE];
};

/* The namespace is as common as any type, and fills a gap among them. */
enum {
    BUILTIN_STD = 'r' - 'a'
};

/* Each of these ends with an empty code. */
extern const struct production itanium_operators[], itanium_specials[];
extern const struct builtin_type itanium_builtins[];

/* Formats for what the parser reads by itself. */
enum phrase {
    PHRASE_STD_ALLOCATOR,
    PHRASE_STD_BASIC_STRING,
    /* Four abbreviations, then the same in full, then the names of all six's constructors. */
    PHRASE_STD_STRING,
    PHRASE_STD_ISTREAM,
    PHRASE_STD_OSTREAM,
    PHRASE_STD_IOSTREAM,
    PHRASE_FULL_STRING,
    PHRASE_FULL_ISTREAM,
    PHRASE_FULL_OSTREAM,
    PHRASE_FULL_IOSTREAM,
    PHRASE_CLASS_ALLOCATOR,
    PHRASE_CLASS_BASIC_STRING,
    PHRASE_CLASS_STRING,
    PHRASE_CLASS_ISTREAM,
    PHRASE_CLASS_OSTREAM,
    PHRASE_CLASS_IOSTREAM,

    PHRASE_ANONYMOUS_NAMESPACE,
    PHRASE_CONSTRUCTOR,
    PHRASE_DESTRUCTOR,
    PHRASE_CONVERSION,
    PHRASE_VENDOR_OPERATOR,
    PHRASE_LITERAL_OPERATOR,
    PHRASE_ABI_TAG,
    PHRASE_IN_MODULE,
    PHRASE_SUBMODULE,
    PHRASE_PARTITION,
    PHRASE_FRIEND,
    PHRASE_BINDING,
    PHRASE_UNNAMED_TYPE,
    PHRASE_CLOSURE,
    PHRASE_STRING_LITERAL,
    PHRASE_DEFAULT_ARGUMENT,
    PHRASE_CLONE,
    PHRASE_EXPLICIT_THIS,

    PHRASE_DECLTYPE,
    PHRASE_COMPLEX,
    PHRASE_IMAGINARY,
    PHRASE_VECTOR,
    PHRASE_FLOAT,
    PHRASE_EXTENDED_FLOAT,
    PHRASE_BFLOAT,
    PHRASE_BIT_INT,
    PHRASE_UNSIGNED_BIT_INT,
    PHRASE_TWO_WORDS,
    PHRASE_CONSTRAINED_AUTO,
    PHRASE_CONSTRAINED_DECLTYPE,
    PHRASE_NOEXCEPT,
    PHRASE_NOEXCEPT_IF,
    PHRASE_THROW,
    PHRASE_TYPENAME,
    PHRASE_VALUE_PARAMETER,
    PHRASE_TEMPLATE_CLASS,
    PHRASE_PARAMETER_PACK,

    PHRASE_THIS,
    PHRASE_PARAMETER,
    PHRASE_CAST,
    PHRASE_CAST_LIST,
    PHRASE_NEW,
    PHRASE_PLACEMENT,
    PHRASE_CALL,
    PHRASE_JOINED,
    PHRASE_REQUIRES,
    PHRASE_COUNT
};

extern const char *const itanium_phrases[PHRASE_COUNT];

#endif
