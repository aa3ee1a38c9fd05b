/* A skip list (Pugh, 1990), chosen because a change never moves a record: a reader that interrupts
 * the writer, or a tool that stops the process, always sees a sorted list.
 *
 * Links are loaded and stored seq_cst, as os/sync/grace_period.h requires. */
#include "jit/skip_list.h"

#include "base/hash.h"
#include "base/number.h"

#define QUOTED(text) #text
#define VALUE_OF(macro) QUOTED(macro)

enum {
    LEVEL_BITS = 2 /* Each level links a quarter of the records below it. */
};

/* Not static, because the note names it. */
__attribute__((used)) struct jit_registry jit_registry = {.magic = JIT_REGISTRY_MAGIC,
                                                          .version = JIT_REGISTRY_VERSION};

/* clang-format off */
__asm__(".pushsection .note.unspool.jit, \"a\", %note\n"
        ".balign 4\n"
        ".4byte 2f - 1f, 4, " VALUE_OF(JIT_NOTE_TYPE) "\n"
        "1: .asciz \"" JIT_NOTE_OWNER "\"\n"
        "2: .balign 4\n"
        ".hidden " VALUE_OF(jit_registry) "\n"
        ".4byte " VALUE_OF(jit_registry) " - .\n"
        ".popsection\n");
/* clang-format on */

uint8_t jit_list_height(uint64_t start)
{
    /* The second round spreads addresses that are evenly spaced. */
    uint64_t coins = hash_word(hash_word(0, start), start);
    coins |= UINT64_C(1) << (LEVEL_BITS * (JIT_LEVELS - 1));
    return (uint8_t)(1 + __builtin_ctzll(coins) / LEVEL_BITS);
}

static struct jit_record *follow(jit_link *link)
{
    return pointer_to(atomic_load(link));
}

/* Returns the last record that starts at or before `address`, or NULL. */
static struct jit_record *last_from(uint64_t address)
{
    struct jit_record *last = NULL;
    jit_link *links = jit_registry.first;
    for (int level = JIT_LEVELS - 1; level >= 0; level--) {
        struct jit_record *next;
        while ((next = follow(&links[level])) && next->start <= address) {
            last = next;
            links = next->next;
        }
    }
    return last;
}

struct jit_record *jit_list_find(uint64_t address)
{
    struct jit_record *record = last_from(address);
    return record && address < record->end ? record : NULL;
}

bool jit_list_overlaps(uint64_t start, uint64_t end)
{
    const struct jit_record *record = last_from(end - 1);
    return record && start < record->end;
}

/* Finds the link, on each level, that leads to a record at `start` or would. */
static void find_links(uint64_t start, jit_link *found[JIT_LEVELS])
{
    jit_link *links = jit_registry.first;
    for (int level = JIT_LEVELS - 1; level >= 0; level--) {
        struct jit_record *next;
        while ((next = follow(&links[level])) && next->start < start)
            links = next->next;
        found[level] = &links[level];
    }
}

/* From the bottom up, so that a reader who finds the record can always go down from it. */
void jit_list_link(struct jit_record *record)
{
    jit_link *links[JIT_LEVELS];
    find_links(record->start, links);
    for (unsigned level = 0; level < record->height; level++) {
        atomic_init(&record->next[level], atomic_load(links[level]));
        atomic_store(links[level], (uintptr_t)record);
    }
    atomic_fetch_add(&jit_registry.changes, 1);
}

/* The record keeps its own links, so that a reader who stands on it can go on. */
void jit_list_unlink(struct jit_record *record)
{
    jit_link *links[JIT_LEVELS];
    find_links(record->start, links);
    for (unsigned level = record->height; level-- > 0;)
        atomic_store(links[level], atomic_load(&record->next[level]));
    atomic_fetch_add(&jit_registry.changes, 1);
}
