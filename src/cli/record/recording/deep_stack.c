/* Samples are walked some time after they are taken, so memory that is read from the process is
 * newer than the samples in hand. It waits until the samples have caught up with it: if the thread
 * returned from the deep calls in between, one of them shows that, and it is thrown away. */
#include "cli/record/recording/deep_stack.h"

#include "base/number.h"
#include "cli/cli.h"
#include "cli/record/recording/mappings.h"
#include "os/clock.h"

#include <stdlib.h>
#include <string.h>

enum {
    OVERLAP_WANTED = 1024, /* Bytes at the end of a copy that are compared. */
    OVERLAP_LEAST = 256,
    TOP_MARGIN = 256, /* The outermost frame may read this far above its stack pointer. */
    /* A read starts this far below the end of the copy, for later samples that are deeper. */
    READ_MARGIN = 32 << 10,
    FIRST_READ_SIZE = 128 << 10,
    READ_SIZE_LIMIT = 8 << 20,
    SMALLEST_READ = 4096
};

/* Unless the period is longer. */
#define AGE_LIMIT (50 * MILLISECOND)

struct kept_stack {
    struct stack_copy copy; /* Of size 0 if there is none. */
    uint8_t *buffer;
    size_t capacity;
};

struct deep_stack {
    struct kept_stack outer;    /* What later samples are continued from. */
    struct kept_stack upcoming; /* Read from the process, after the latest sample was taken. */
    struct kept_stack extended;
    size_t read_size;
    uint64_t age_limit;
};

static void reserve(struct kept_stack *kept, uint64_t address, size_t size, uint64_t time)
{
    if (size > kept->capacity) {
        free(kept->buffer);
        kept->buffer = must_have(malloc(size));
        kept->capacity = size;
    }
    kept->copy =
        (struct stack_copy){.address = address, .bytes = kept->buffer, .size = size, .time = time};
}

static struct deep_stack *deep_stack_of(struct recorded_thread *thread)
{
    if (!thread->deep) {
        thread->deep = must_have(calloc(1, sizeof *thread->deep));
        thread->deep->read_size = FIRST_READ_SIZE;
        thread->deep->age_limit = AGE_LIMIT;
    }
    return thread->deep;
}

void deep_stack_free(struct deep_stack *deep)
{
    if (!deep)
        return;
    free(deep->outer.buffer);
    free(deep->upcoming.buffer);
    free(deep->extended.buffer);
    free(deep);
}

static bool continues(const struct stack_copy *outer, const struct stack_copy *copy)
{
    const uint64_t end = copy->address + copy->size;
    if (end <= outer->address || end - outer->address >= outer->size)
        return false;
    const size_t offset = (size_t)(end - outer->address);
    const size_t overlap = min_size(OVERLAP_WANTED, min_size(offset, copy->size));
    return overlap >= OVERLAP_LEAST && memcmp(outer->bytes + offset - overlap,
                                              copy->bytes + copy->size - overlap, overlap) == 0;
}

bool deep_stack_extend(struct recorded_thread *thread, struct stack_copy *copy)
{
    struct deep_stack *deep = deep_stack_of(thread);
    if (deep->upcoming.copy.size > 0 && deep->upcoming.copy.time <= copy->time) {
        const struct kept_stack spare = deep->outer;
        deep->outer = deep->upcoming;
        deep->upcoming = spare;
        deep->upcoming.copy.size = 0;
    }
    const struct stack_copy *outer = &deep->outer.copy;
    if (copy->time - outer->time > deep->age_limit || !continues(outer, copy))
        return false;
    const size_t offset = (size_t)(copy->address + copy->size - outer->address);
    reserve(&deep->extended, copy->address, copy->size + outer->size - offset, copy->time);
    memcpy(deep->extended.buffer, copy->bytes, copy->size);
    memcpy(deep->extended.buffer + copy->size, outer->bytes + offset, outer->size - offset);
    *copy = deep->extended.copy;
    return true;
}

/* Reads as many of the `size` bytes as come before a hole. Returns how many that is. */
static size_t read_to_hole(unspool_space *space, uint64_t address, uint8_t *buffer, size_t size)
{
    size_t done = 0;
    for (size_t piece = size; piece >= SMALLEST_READ && done < size;) {
        size_t count = min_size(piece, size - done);
        if (unspool_space_read(space, address + done, buffer + done, count) == 0)
            done += count;
        else
            piece /= 2;
    }
    return done;
}

void deep_stack_note_cut(struct recording *recording, struct recorded_thread *thread,
                         const struct stack_copy *copy, bool needs_more)
{
    struct deep_stack *deep = deep_stack_of(thread);
    unspool_space *live = process_live_space(recording, thread->process);
    deep->age_limit = max_u64(AGE_LIMIT, 2 * recording->period);
    if (!live)
        return;
    recording->has_deep_stacks = true;
    if (deep->upcoming.copy.size > 0)
        return;
    if (needs_more)
        deep->read_size = min_size(2 * deep->read_size, READ_SIZE_LIMIT);
    uint64_t start = copy->address + copy->size - min_size(READ_MARGIN, copy->size);
    struct kept_stack *upcoming = &deep->upcoming;
    reserve(upcoming, align_down(start, SMALLEST_READ), deep->read_size, 0);
    upcoming->copy.size =
        read_to_hole(live, upcoming->copy.address, upcoming->buffer, deep->read_size);
    upcoming->copy.time = monotonic_time();
}

void deep_stack_fill_holes(struct recording *recording, struct recorded_thread *thread,
                           const struct stack_copy *copy, uint64_t wanted, size_t limit)
{
    uint64_t address = copy->address + copy->size;
    unspool_space *live = range_holds(address, copy->address + limit, wanted)
                              ? process_live_space(recording, thread->process)
                              : NULL;
    for (uint8_t byte;
         live && address <= wanted && unspool_space_read(live, address, &byte, 1) == 0;)
        address = align_down(address, SMALLEST_READ) + SMALLEST_READ;
}

void deep_stack_note_whole(struct recorded_thread *thread, const struct stack_copy *copy,
                           uint64_t top, size_t limit)
{
    const uint64_t depth = top - copy->address;
    if (depth < limit / 2 || depth > copy->size) {
        deep_stack_free(thread->deep);
        thread->deep = NULL;
        return;
    }
    deep_stack_of(thread)->upcoming.copy.size = 0;
    struct kept_stack *outer = &deep_stack_of(thread)->outer;
    reserve(outer, copy->address, min_size((size_t)depth + TOP_MARGIN, copy->size), copy->time);
    memcpy(outer->buffer, copy->bytes, outer->copy.size);
}
