/* The thread has run on, so what is read must show that it is what the sample had.
 *
 * Each direct call in it must lead to the function of the frame before, which rules out a mixture
 * of old and new frames. It must be what the last sample from the same site had, at a site where
 * that seldom changes. And it must be read at once, unless it has long been the same. */
#include "cli/record/recording/late_frames.h"

#include "base/hash.h"
#include "base/number.h"
#include "cli/cli.h"
#include "cli/record/recording/frame_chain.h"
#include "os/clock.h"

enum {
    DELAY_LIMIT = 250000, /* In nanoseconds. */
    READINGS_LIMIT = 8,
    SITES = 1024,
    /* A site's steadiness gains 1, up to STEADY, with each reading that is like the last. It loses
     * STEADY, down to about -FICKLE, with any other. */
    STEADY = 16,
    FICKLE = 64
};

/* How long after a sample that needed it the recorder goes on waking for each one. */
#define PROMPT_PERIOD SECOND

struct late_site {
    uint64_t key;
    uint64_t hash; /* Of the frames that were last read at once. */
    int steadiness;
};

/* Tells whether the cursor's frame may be that of a call of the function at `start`. */
static bool may_have_called(const unspool_cursor *cursor, uint64_t start)
{
    unspool_space *space = unspool_cursor_space(cursor);
    uint64_t target = frame_chain_callee(space, unspool_cursor_pc(cursor));
    return target == 0 || frame_chain_leads_to(space, target, start);
}

/* Returns false unless a chain of calls that holds together leads to a root. */
static bool read_once(struct recording *recording, unspool_cursor cursor,
                      struct late_frames *frames)
{
    recording->memory_epoch++;
    for (frames->count = 0; frames->count < LATE_FRAMES_LIMIT;) {
        unspool_procedure callee;
        unspool_frame frame;
        bool knows_callee = unspool_cursor_procedure(&cursor, &callee) == 0;
        int result = unspool_step(&cursor);
        if (result <= 0)
            return result == 0 && frames->count > 0;
        unspool_cursor_frame(&cursor, &frame);
        if (frame.method == UNSPOOL_METHOD_FRAME_POINTER || frame.method == UNSPOOL_METHOD_GUESS ||
            (knows_callee && !frame.interrupted && !may_have_called(&cursor, callee.start)))
            return false;
        frames->addresses[frames->count++] = frame.lookup_address;
    }
    return false;
}

static struct late_site *find_site(struct recording *recording, uint64_t key)
{
    if (!recording->late_sites)
        recording->late_sites = must_have(
            arena_allocate_array(&recording->arena, SITES, sizeof *recording->late_sites));
    struct late_site *site = &recording->late_sites[key % SITES];
    if (site->key != key)
        *site = (struct late_site){.key = key};
    return site;
}

bool late_frames_read(struct recording *recording, const struct late_sample *sample,
                      struct late_frames *frames)
{
    if (!recording->is_live ||
        unspool_space_arch(unspool_cursor_space(sample->cursor)) != UNSPOOL_ARCH_X86_64)
        return false;
    struct late_site *site = find_site(recording, sample->site);
    recording->prompt_until = monotonic_time() + PROMPT_PERIOD;
    /* A goroutine that calls C often is between two calls at some readings. */
    for (unsigned i = 0; i < READINGS_LIMIT; i++) {
        bool is_prompt = monotonic_time() - sample->time < DELAY_LIMIT;
        if (!is_prompt && site->steadiness < STEADY)
            break;
        if (!read_once(recording, *sample->cursor, frames))
            continue;
        uint64_t hash =
            hash_bytes(0, frames->addresses, frames->count * sizeof *frames->addresses) | 1;
        bool is_same = hash == site->hash || site->hash == 0;
        if (is_prompt) {
            site->hash = hash;
            site->steadiness += is_same                      ? site->steadiness < STEADY
                                : site->steadiness > -FICKLE ? -STEADY
                                                             : 0;
        }
        return is_same && site->steadiness > 0;
    }
    return false;
}
