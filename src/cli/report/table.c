/* The containers that a report is built in. */
#include "cli/report/table.h"

#include "cli/cli.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

enum {
    FIRST_CAPACITY = 16
};

struct table_entry {
    uint64_t first;
    uint64_t second;
    uint32_t number;
};

/* The room is never less than the power of two that holds `count`, so it needs no member. */
void *array_grow(void *items, uint32_t count, size_t item_size)
{
    if ((count & (count - 1)) == 0) {
        size_t capacity = count < FIRST_CAPACITY ? FIRST_CAPACITY : 2 * (size_t)count;
        items = must_have(count <= INT32_MAX ? reallocarray(items, capacity, item_size) : NULL);
    }
    memset((char *)items + count * item_size, 0, item_size);
    return items;
}

/* Keys come from the log, so the hash has a random part that a log cannot be made to suit. */
static uint64_t mix(uint64_t hash, uint64_t word)
{
    static uint64_t secret;
    if (!secret) {
        memcpy(&secret, (const void *)getauxval(AT_RANDOM), sizeof secret);
        secret |= 1;
    }
    hash = (hash ^ word) * secret;
    hash = (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static struct table_entry *table_search(const struct table *table, uint64_t first, uint64_t second)
{
    for (size_t i = (size_t)mix(mix(1, first), second);; i++) {
        struct table_entry *entry = &table->entries[i & (table->capacity - 1)];
        if (!entry->number || (entry->first == first && entry->second == second))
            return entry;
    }
}

static void table_grow(struct table *table)
{
    struct table old = *table;
    table->capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
    table->entries = must_have(calloc(table->capacity, sizeof *table->entries));
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.entries[i].number)
            *table_search(table, old.entries[i].first, old.entries[i].second) = old.entries[i];
    }
    free(old.entries);
}

uint32_t *table_slot(struct table *table, uint64_t first, uint64_t second)
{
    if (table->count >= table->capacity / 4 * 3)
        table_grow(table);
    struct table_entry *entry = table_search(table, first, second);
    if (!entry->number) {
        *entry = (struct table_entry){first, second, 0};
        table->count++;
    }
    return &entry->number;
}

uint32_t table_find(const struct table *table, uint64_t first, uint64_t second)
{
    return table->capacity ? table_search(table, first, second)->number : 0;
}

void table_free(struct table *table)
{
    free(table->entries);
    *table = (struct table){0};
}

void strings_init(struct strings *strings)
{
    *strings = (struct strings){0};
    *array_add(&strings->all) = must_have(strdup(""));
}

uint32_t strings_number(struct strings *strings, const char *text, size_t size)
{
    if (!text || (size = strnlen(text, size)) == 0)
        return 0;
    uint64_t hash = size;
    for (size_t i = 0; i < size; i += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, text + i, size - i < sizeof word ? size - i : sizeof word);
        hash = mix(hash, word);
    }
    for (uint64_t collisions = 0;; collisions++) {
        uint32_t *number = table_slot(&strings->numbers, hash, collisions);
        if (!*number) {
            *number = strings->all.count;
            *array_add(&strings->all) = must_have(strndup(text, size));
        }
        const char *known = strings->all.items[*number];
        if (strncmp(known, text, size) == 0 && known[size] == '\0')
            return *number;
    }
}

void strings_free(struct strings *strings)
{
    for (uint32_t i = 0; i < strings->all.count; i++)
        free(strings->all.items[i]);
    free(strings->all.items);
    table_free(&strings->numbers);
}
