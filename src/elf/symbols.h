/* Symbol tables, and an index of the functions in one. Async-signal-safe, in little stack. */
#ifndef UNSPOOL_ELF_SYMBOLS_H
#define UNSPOOL_ELF_SYMBOLS_H

#include "base/container/intervals.h"
#include "elf/layout.h"

/* It lasts as long as its source, ELF file and arena do. */
struct symbol_table {
    const struct source *source;
    uint64_t offset;
    uint64_t count;
    uint64_t versions; /* The offset of the parallel table of versions, or 0. */
    uint64_t sections; /* Likewise of section numbers that need over 16 bits, in `elf`'s source. */
    struct region names;
    uint8_t word_size;
    enum byte_order order;
    uint8_t mode_bits;         /* As in struct arch. */
    const struct elf *elf;     /* NULL if the table was found without section headers. */
    const uint64_t *placement; /* For an object file: the address given to each section. */
    bool is_dynamic;
};

/* Stands for SHN_ABS and the other reserved numbers, which a large file's sections also take. */
#define SYMBOL_NO_SECTION UINT32_MAX

struct symbol {
    uint64_t value;
    uint64_t size;
    uint32_t name;
    uint32_t position;
    uint32_t section; /* Its full number, SHN_UNDEF or SYMBOL_NO_SECTION. */
    uint8_t type;
    uint8_t binding;
    bool follows_file; /* In a visit: an STT_FILE symbol came before it. */
};

/* A function that a search found. The name leaves out any "@VERSION", so it is not terminated. */
struct function_symbol {
    const char *name;
    size_t length;
    uint64_t start;
};

/* Where a loaded image is in a source that is read by address. */
struct loaded_image {
    const struct source *memory;
    uint64_t start;
    uint64_t end;
    uint64_t bias;
    uint64_t dynamic;
    uint64_t dynamic_size;
    uint8_t word_size;
    enum byte_order order;
    uint8_t mode_bits;
};

static inline struct loaded_image loaded_image_of(const struct module_layout *layout,
                                                  const struct source *memory,
                                                  const struct arch *arch)
{
    return (struct loaded_image){.memory = memory,
                                 .start = layout->start,
                                 .end = layout->end,
                                 .bias = layout->bias,
                                 .dynamic = layout->dynamic.address,
                                 .dynamic_size = layout->dynamic.size,
                                 .word_size = arch->word_size,
                                 .order = arch->order,
                                 .mode_bits = arch->mode_bits};
}

/* Opens the section of type SHT_SYMTAB or SHT_DYNSYM. Returns 0, UNSPOOL_ERROR_NOT_FOUND, or
 * another negative unspool_error. */
int symbol_table_open(struct symbol_table *table, const struct elf *elf, uint32_t type,
                      struct arena *arena);

/* Opens the dynamic symbols as the loader finds them, which needs no file. Returns likewise. */
int symbol_table_open_loaded(struct symbol_table *table, const struct loaded_image *image,
                             struct arena *arena);

/* Reads any one symbol. Returns false if there is none. */
bool symbol_at(const struct symbol_table *table, uint64_t position, struct symbol *symbol);

/* Returns a symbol's name without its version, and sets `*length`; or returns NULL. */
const char *symbol_name(const struct symbol_table *table, uint32_t name, size_t *length);

/* Tells whether a symbol is an old version, kept for programs that were linked against it. */
bool symbol_is_obsolete(const struct symbol_table *table, const struct symbol *symbol);

/* A result other than 0 ends the visit. */
typedef int symbol_visitor(void *data, const struct symbol *symbol);

/* Visits each function, and each label in code. Returns 0, the visitor's result, or a negative
 * unspool_error. */
int symbol_table_visit(const struct symbol_table *table, symbol_visitor *visitor, void *data);

/* What a variable is known to be like, which spares reading most names. */
struct variable_shape {
    uint64_t size; /* Or 0. */
    uint64_t lowest_address;
};

/* Returns the value of the variable with that name and shape, or 0. */
uint64_t symbol_table_find_variable(const struct symbol_table *table, const char *name,
                                    struct variable_shape shape, struct arena *scratch);

/* Finds the function that holds `address` in one pass, with no index. Returns false if there is
 * none that has a size. */
bool symbol_table_scan(const struct symbol_table *table, uint64_t address,
                       struct function_symbol *found);

/* Once built, it is only read, so threads may share it. */
struct symbol_index {
    struct symbol_table table;
    struct intervals functions; /* Each value is the offset of a name. */
};

/* Indexes `index->table`. Returns 0 or a negative unspool_error. */
int symbol_index_build(struct symbol_index *index, struct arena *arena);

/* Returns false if no function holds `address`. */
bool symbol_index_find(const struct symbol_index *index, uint64_t address,
                       struct function_symbol *found);

#endif
