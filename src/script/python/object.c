/* Strings, integers, dictionaries and instances, as CPython 3.11 and later lay them out. */
#include "script/python/object.h"

#include "base/escape.h"
#include "unspool/base.h"

enum {
    SHORT_NAME_SIZE = 16,
    DIGIT_BITS = 30,
    KEYS_GENERAL = 0,    /* The one kind of `dk_kind` whose entries start with a hash. */
    HEAP_TYPE_KEYS = 58, /* Words from the end of a PyTypeObject to `ht_cached_keys`. */
};

/* Bits of `tp_flags`. */
enum {
    TYPE_INLINE_VALUES = 1 << 2,
    TYPE_MANAGED_DICT = 1 << 4,
    TYPE_INTEGER = 1 << 24,
    TYPE_STRING = 1 << 28,
    TYPE_DICT = 1 << 29,
};

bool python_read(struct python_target *target, uint64_t address, void *buffer, size_t size)
{
    if (!target->error)
        target->error = source_read(target->memory, address, buffer, size);
    return !target->error;
}

uint64_t python_number(struct python_target *target, uint64_t address, size_t size)
{
    uint64_t value = 0;
    if (!target->error)
        target->error = source_read_number(target->memory, address, size, target->order, &value);
    return value;
}

bool python_expect(struct python_target *target, bool condition)
{
    if (!target->error && !condition)
        target->error = UNSPOOL_ERROR_BAD_DATA;
    return !target->error;
}

static uint64_t type_flags(struct python_target *target, uint64_t object)
{
    return python_field(target, python_field(target, object, PYTHON_OBJECT_TYPE),
                        PYTHON_TYPE_FLAGS);
}

bool python_expect_type(struct python_target *target, uint64_t object, const char *name)
{
    char found[SHORT_NAME_SIZE];
    size_t size = strlen(name) + 1;
    uint64_t type = python_field(target, object, PYTHON_OBJECT_TYPE);
    return python_read(target, python_word(target, python_body(target, type, 1)), found, size) &&
           python_expect(target, memcmp(found, name, size) == 0);
}

static void add_character(struct text *text, uint32_t code)
{
    /* Python holds each byte of a file name that is not UTF-8 as one of these surrogates. */
    if (code < 0x80 || (code >= 0xdc80 && code <= 0xdcff)) {
        text_add_bytes(text, &(char){(char)code}, 1);
        return;
    }
    char bytes[4];
    size_t length = utf8_encode(code, bytes);
    /* A character is whole or absent. */
    if (text->length + length < text->size)
        text_add_bytes(text, bytes, length);
    else
        text->length = text->size;
}

struct string_state {
    unsigned character_size;
    bool is_compact;
    bool is_ascii;
};

/* These are bit-fields, which start from the other end of a byte on a big-endian target. */
static struct string_state read_string_state(struct python_target *target, uint64_t string)
{
    bool has_own_byte = target->layout.is_free_threaded && target->layout.minor >= 14;
    unsigned bits =
        (uint8_t)python_number(target, python_body(target, string, 2) + has_own_byte, 1);
    unsigned skipped = has_own_byte ? 0 : 2;
    if (target->order == ORDER_BIG) {
        bits <<= skipped;
        return (struct string_state){bits >> 5 & 7, bits & 0x10, bits & 0x08};
    }
    bits >>= skipped;
    return (struct string_state){bits & 7, bits & 0x08, bits & 0x10};
}

void python_add_string(struct python_target *target, uint64_t string, struct text *text)
{
    python_expect(target, type_flags(target, string) & TYPE_STRING);
    struct string_state state = read_string_state(target, string);
    size_t size = state.character_size;
    uint64_t data = string + target->layout.offsets[PYTHON_STRING_ASCII_DATA];
    if (!state.is_compact || !state.is_ascii)
        data += (target->layout.minor == 11 ? 3U : 2U) * target->word_size;
    if (!state.is_compact)
        data = python_word(target, data);
    uint64_t left = python_word(target, python_body(target, string, 0));
    python_expect(target, size == 1 || size == 2 || size == 4);
    while (!target->error && left != 0 && !text_is_truncated(text)) {
        uint8_t bytes[128];
        size_t count = (size_t)min_u64(left, sizeof bytes / size);
        if (!python_read(target, data, bytes, count * size))
            return;
        struct reader in = reader_over(bytes, count * size, target->order);
        while (reader_left(&in) != 0 && !text_is_truncated(text))
            add_character(text, (uint32_t)read_unsigned(&in, size));
        data += count * size;
        left -= count;
    }
}

uint64_t python_integer(struct python_target *target, uint64_t integer)
{
    python_expect(target, type_flags(target, integer) & TYPE_INTEGER);
    uint64_t digits = python_word(target, python_body(target, integer, 0));
    if (target->layout.minor >= 12)
        digits >>= 3; /* The sign and a flag. */
    uint64_t value = 0;
    for (unsigned i = 0; i < digits && i * DIGIT_BITS < 64; i++) {
        uint64_t digit = python_body(target, integer, 1) + i * sizeof(uint32_t);
        value |= python_number(target, digit, sizeof(uint32_t)) << i * DIGIT_BITS;
    }
    return value;
}

/* A `PyDictKeysObject` has a count of references, 8 bytes of small fields and two more counts. An
 * index follows, and then the entries. */
static struct python_items open_items(struct python_target *target, uint64_t keys, uint64_t values)
{
    uint64_t word_size = target->word_size;
    uint64_t index_log = python_number(target, keys + word_size + 1, 1);
    struct python_items items = {
        .left = python_word(target, keys + 8 + 2 * word_size),
        .values = values,
        .entry_words = python_number(target, keys + word_size + 2, 1) == KEYS_GENERAL ? 3 : 2};
    if (values != 0 && target->layout.minor >= 13) {
        /* From 3.13 the values have a header, which starts with their number. */
        items.left = min_u64(items.left, python_number(target, values, 1));
        items.values += word_size;
    }
    if (!python_expect(target, index_log < 32 && items.left <= PYTHON_ITEMS_LIMIT))
        return (struct python_items){0};
    items.entry = keys + 8 + 3 * word_size + (UINT64_C(1) << index_log);
    return items;
}

struct python_items python_dict_items(struct python_target *target, uint64_t dict)
{
    python_expect(target, type_flags(target, dict) & TYPE_DICT);
    return open_items(target, python_field(target, dict, PYTHON_DICT_KEYS),
                      python_field(target, dict + target->word_size, PYTHON_DICT_KEYS));
}

/* An instance has a dictionary only once someone asks for it. Until then it has bare values, and
 * its class has the keys. Both pointers lie before the object. */
struct python_items python_attributes(struct python_target *target, uint64_t instance)
{
    const struct python_layout *layout = &target->layout;
    uint64_t word_size = target->word_size;
    uint64_t type = python_field(target, instance, PYTHON_OBJECT_TYPE);
    uint64_t flags = python_field(target, type, PYTHON_TYPE_FLAGS);
    uint64_t dict = python_word(target, instance - (layout->is_free_threaded ? 1 : 3) * word_size);
    uint64_t values = 0;
    if (layout->minor == 11)
        values = python_word(target, instance - 4 * word_size);
    else if (layout->minor == 12)
        values = dict & 1 ? dict + 1 : 0;
    else if (dict == 0 && (flags & TYPE_INLINE_VALUES))
        values = instance + python_word(target, python_body(target, type, 2)); /* tp_basicsize */
    python_expect(target, flags & TYPE_MANAGED_DICT);
    if (values == 0)
        return python_dict_items(target, dict);
    return open_items(
        target, python_field(target, type + HEAP_TYPE_KEYS * word_size, PYTHON_TYPE_SIZE), values);
}

bool python_next_item(struct python_target *target, struct python_items *items, uint64_t *key,
                      uint64_t *value)
{
    uint64_t word_size = target->word_size;
    while (items->left != 0 && !target->error) {
        items->left--;
        items->entry += items->entry_words * word_size;
        *key = python_word(target, items->entry - 2 * word_size);
        *value = python_word(target, items->values ? items->values : items->entry - word_size);
        items->values += items->values ? word_size : 0;
        if (*key != 0 && *value != 0)
            return true;
    }
    return false;
}

uint64_t python_find_item(struct python_target *target, struct python_items items, const char *name)
{
    size_t length = strlen(name);
    for (uint64_t key, value; python_next_item(target, &items, &key, &value);) {
        if (python_word(target, python_body(target, key, 0)) != length ||
            !(type_flags(target, key) & TYPE_STRING))
            continue;
        char found[SHORT_NAME_SIZE];
        struct text text = text_over(found, sizeof found);
        python_add_string(target, key, &text);
        if (strcmp(found, name) == 0)
            return value;
    }
    return 0;
}
