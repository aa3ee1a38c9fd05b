/* A direct-mapped table of verdicts. */
#include "remote/verdicts.h"

#include "base/hash.h"

enum {
    VERDICTS = 8192,
    HASHED_CODE_SIZE = 64
};

struct verdicts {
    uint64_t floor; /* The cache's, so that a flush empties this too. */
    uint64_t lowest;
    uint64_t highest; /* With `lowest`, the bounds of every pc here. */
    struct code_verdict entries[VERDICTS];
};

static struct code_verdict *entry_for(struct verdicts *verdicts, uint64_t pc)
{
    return &verdicts->entries[hash_word(0, pc) % VERDICTS];
}

static uint32_t hash_code(unspool_space *space, uint64_t pc)
{
    uint8_t code[HASHED_CODE_SIZE];
    return source_read(&space->memory, pc - sizeof code / 2, code, sizeof code) == 0
               ? (uint32_t)hash_bytes(0, code, sizeof code) | 1
               : 0;
}

struct code_verdict verdicts_find(struct remote *remote, uint64_t pc, bool is_return)
{
    const struct code_verdict blank = {
        .pc = pc, .hash = hash_code(&remote->space, pc), .is_return = is_return};
    struct verdicts *verdicts = remote->verdicts;
    if (!verdicts || verdicts->floor != cache_view(&remote->space.cache).floor)
        return blank;
    const struct code_verdict *last = entry_for(verdicts, pc);
    /* A profiler walks its last samples after the process has ended, and taken its code with it. */
    const bool is_same_code = last->hash == blank.hash || blank.hash == 0;
    return last->pc == pc && last->is_return == is_return && is_same_code ? *last : blank;
}

void verdicts_keep(struct remote *remote, struct code_verdict verdict)
{
    if (verdict.hash == 0)
        return;
    if (!remote->verdicts)
        remote->verdicts = arena_allocate(&remote->space.arena, sizeof *remote->verdicts);
    struct verdicts *verdicts = remote->verdicts;
    if (!verdicts)
        return;
    const uint64_t floor = cache_view(&remote->space.cache).floor;
    if (verdicts->floor != floor)
        verdicts_forget(remote, 0, UINT64_MAX);
    verdicts->floor = floor;
    verdicts->lowest = verdicts->highest ? min_u64(verdicts->lowest, verdict.pc) : verdict.pc;
    verdicts->highest = max_u64(verdicts->highest, verdict.pc);
    *entry_for(verdicts, verdict.pc) = verdict;
}

void verdicts_forget(struct remote *remote, uint64_t start, uint64_t end)
{
    struct verdicts *verdicts = remote->verdicts;
    if (!verdicts || verdicts->highest == 0 || end < verdicts->lowest || start > verdicts->highest)
        return;
    /* A return address may be the end of its range. */
    for (struct code_verdict *entry = verdicts->entries; entry < verdicts->entries + VERDICTS;
         entry++)
        if (entry->pc >= start && entry->pc <= end)
            *entry = (struct code_verdict){0};
}
