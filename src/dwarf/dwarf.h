/* The DWARF of one file: its sections, and what has been parsed of them so far.
 *
 * Everything here is parsed on first need and kept in an arena. A function that meets damage notes
 * it in the context and fails, or returns NULL; the symbolizer looks there once per address. */
#ifndef UNSPOOL_DWARF_DWARF_H
#define UNSPOOL_DWARF_DWARF_H

#include "base/container/intervals.h"
#include "base/container/map.h"
#include "base/error.h"
#include "debugfile/section.h"
#include "unspool/base.h"

enum {
    DWARF_NESTING_MAX = 1024,    /* Levels of DIEs, and so calls inlined in one another. */
    DWARF_ATTRIBUTES_MAX = 256,  /* In one DIE. */
    DWARF_REFERENCES_MAX = 16,   /* Origins and specifications between a DIE and its name. */
    DWARF_SCOPES_MAX = 64,       /* Parts of a qualified name. */
    DWARF_WORK_PER_BYTE_MAX = 8, /* See dwarf_spend. */
};

enum {
    LONGEST_INITIAL_LENGTH = 12
};

enum dwarf_section {
    DEBUG_INFO,
    DEBUG_ABBREV,
    DEBUG_ADDR,
    DEBUG_ARANGES,
    DEBUG_CU_INDEX,
    DEBUG_LINE,
    DEBUG_LINE_STR,
    DEBUG_RANGES,
    DEBUG_RNGLISTS,
    DEBUG_STR,
    DEBUG_STR_OFFSETS,
    DEBUG_SECTION_COUNT
};

/* Such as ".debug_info". */
extern const char *const dwarf_section_names[DEBUG_SECTION_COUNT];

struct dwarf;
struct dwarf_context;
struct unit;

/* How DWARF reaches the other files that it refers to. Each returns NULL if there is no such file,
 * and is asked once for any file that it returns. */
struct dwarf_opener {
    /* dwz's supplementary file. */
    struct dwarf *(*supplement)(struct dwarf_context *context);
    /* The .dwp file. */
    struct dwarf *(*package)(struct dwarf_context *context);
    /* The .dwo file `name`, in the place numbered `*place` or a later one. Moves `*place` on. */
    struct dwarf *(*split)(struct dwarf_context *context, const char *folder, const char *name,
                           unsigned *place);
};

/* What the files of one module share. */
struct dwarf_context {
    struct arena *arena;
    const struct dwarf_opener *opener; /* NULL if there is only the one file. */
    uint64_t code_start;               /* Linkers move what they discard out of this range. */
    uint64_t code_end;
    bool keeps_paths; /* Their parts are joined as binutils does it, even if that repeats one. */

    int trouble;         /* The first unspool_error since it was last cleared. */
    const char *subject; /* The section or file that it is about. */

    struct dwarf *supplement;
    struct dwarf *package;
    bool sought_supplement;
    bool sought_package;

    /* Where calls and ranges are gathered, before any get memory of their exact size. */
    struct vector scratch_calls;
    struct vector scratch_ranges;
};

struct dwarf {
    struct dwarf_context *context;
    struct section sections[DEBUG_SECTION_COUNT];
    uint64_t work;

    struct map units;          /* By offset. */
    struct map abbreviations;  /* By offset and format. */
    struct map line_tables;    /* By offset. */
    struct vector unit_starts; /* Of struct pair: the offset and end of the first so many units. */

    /* Which unit has which code: all of .debug_aranges in turn, then the ranges that each unit
     * states. */
    struct intervals unit_ranges;
    uint64_t next_arange_set;
    size_t next_unit;
    unsigned bisections;
};

/* Notes trouble. Returns `error`. */
int dwarf_note(struct dwarf_context *context, int error, const char *subject);

/* Notes that a section could not be read or made no sense. Returns the error. */
int dwarf_damaged(struct dwarf *dwarf, enum dwarf_section section);

/* Notes that memory ran out. Returns UNSPOOL_ERROR_NO_MEMORY. */
int dwarf_exhausted(struct dwarf *dwarf);

/* Returns zeroed memory, or NULL after noting that there is none. */
void *dwarf_allocate(struct dwarf *dwarf, size_t size);

/* Accounts for parsing so many bytes. Records may overlap or share their lists, so a crafted file
 * could cost time and memory quadratic in its size. Returns 0, or UNSPOOL_ERROR_LIMIT once the file
 * has been parsed DWARF_WORK_PER_BYTE_MAX times over. */
int dwarf_spend(struct dwarf *dwarf, enum dwarf_section section, uint64_t bytes);

/* Returns the supplementary file, or NULL. */
struct dwarf *dwarf_supplement(struct dwarf_context *context);

/* Work that is done at most once keeps its outcome: 0 before, then 1 or an unspool_error. */
static inline int outcome_of(int error)
{
    return error ? error : 1;
}

/* Tells whether such work succeeded, and notes its failure again for the present address. */
static inline bool outcome_is_good(struct dwarf_context *context, int outcome,
                                   enum dwarf_section section)
{
    return outcome > 0 || dwarf_note(context, outcome, dwarf_section_names[section]) == 0;
}

static inline struct reader dwarf_reader(struct dwarf *dwarf, enum dwarf_section section,
                                         uint64_t offset, uint64_t size)
{
    return section_reader(&dwarf->sections[section], offset, size);
}

/* Tells whether a range is of code that the linker kept. Discarded code is left at 0, 1, -1 or -2,
 * where it would otherwise shadow real code. */
static inline bool dwarf_is_live(const struct dwarf *dwarf, uint64_t start, uint64_t end)
{
    return start < end && range_holds(dwarf->context->code_start, dwarf->context->code_end, start);
}

#endif
