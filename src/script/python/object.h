/* Reads CPython's objects from outside. Each reader checks the object's type, since any pointer may
 * be stale or damaged. Async-signal-safe, if the target's memory is. */
#ifndef UNSPOOL_SCRIPT_PYTHON_OBJECT_H
#define UNSPOOL_SCRIPT_PYTHON_OBJECT_H

#include "base/text.h"
#include "script/python/layout.h"

enum {
    PYTHON_ITEMS_LIMIT = 1 << 20
};

bool python_read(struct python_target *target, uint64_t address, void *buffer, size_t size);
uint64_t python_number(struct python_target *target, uint64_t address, size_t size);

/* Sets the target's error to UNSPOOL_ERROR_BAD_DATA unless `condition` holds. Returns false if it
 * has any error. */
bool python_expect(struct python_target *target, bool condition);

static inline uint64_t python_word(struct python_target *target, uint64_t address)
{
    return python_number(target, address, target->word_size);
}

static inline uint64_t python_field(struct python_target *target, uint64_t base,
                                    enum python_field field)
{
    return python_word(target, base + target->layout.offsets[field]);
}

/* Returns the address of a word after an object's header, where the first is 0. The length of
 * bytes, a string or code is in that one. */
static inline uint64_t python_body(const struct python_target *target, uint64_t object,
                                   unsigned word)
{
    return object + target->layout.offsets[PYTHON_OBJECT_TYPE] + (word + 1) * target->word_size;
}

/* As python_expect, that the object's type has this name, of at most 15 bytes. */
bool python_expect_type(struct python_target *target, uint64_t object, const char *name);

/* Adds a `str` as UTF-8, as far as there is room. */
void python_add_string(struct python_target *target, uint64_t string, struct text *text);

/* Returns the low 64 bits of an `int`'s magnitude. */
uint64_t python_integer(struct python_target *target, uint64_t integer);

/* The entries of a dictionary, or the attributes of an instance, that have not been given yet. */
struct python_items {
    uint64_t entry;
    uint64_t left;
    uint64_t values; /* Where they are apart from the keys, or 0. */
    uint8_t entry_words;
};

struct python_items python_dict_items(struct python_target *target, uint64_t dict);

/* `instance` is of a class that was defined in Python. */
struct python_items python_attributes(struct python_target *target, uint64_t instance);

/* Returns false at the end. */
bool python_next_item(struct python_target *target, struct python_items *items, uint64_t *key,
                      uint64_t *value);

/* Returns the value whose key is the string `name`, of at most 15 bytes, or 0. */
uint64_t python_find_item(struct python_target *target, struct python_items items,
                          const char *name);

#endif
