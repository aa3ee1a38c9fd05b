/* Walks each thread, and keeps one copy of each distinct stack. */
#include "cli/stack.h"

#include "unspool/backtrace.h"

#include <stdlib.h>

enum {
    FIRST_CAPACITY = 128
};

/* Fills in `*stack` with frames on the heap. */
static bool walk_thread(const struct stack_set *set, size_t thread, size_t max_frames,
                        struct stack *stack)
{
    unspool_cursor cursor;
    *stack = (struct stack){.stop = unspool_cursor_init_thread(&cursor, set->threads, thread)};
    if (stack->stop)
        return true;
    do {
        size_t count = stack->frame_count;
        size_t room = count ? count : FIRST_CAPACITY;
        room = room < max_frames - count ? room : max_frames - count;
        unspool_frame *frames = realloc(stack->frames, (count + room) * sizeof *frames);
        if (!frames) {
            free(stack->frames);
            return false;
        }
        stack->frames = frames;
        stack->frame_count += unspool_cursor_backtrace(&cursor, frames + count, room, &stack->stop);
    } while (stack->stop == UNSPOOL_ERROR_TRUNCATED && stack->frame_count < max_frames);
    return true;
}

static uint64_t hash_stack(const struct stack *stack)
{
    const uint64_t fnv_prime = UINT64_C(0x100000001b3);
    uint64_t hash = 0;
    for (size_t i = 0; i < stack->frame_count; i++)
        hash = (hash ^ stack->frames[i].pc) * fnv_prime;
    return hash ^ hash >> 32;
}

static bool are_alike(const struct stack *a, const struct stack *b)
{
    if (a->hash != b->hash || a->frame_count != b->frame_count || a->stop != b->stop)
        return false;
    for (size_t i = 0; i < a->frame_count; i++) {
        const unspool_frame *x = &a->frames[i], *y = &b->frames[i];
        if (x->pc != y->pc || x->lookup_address != y->lookup_address || x->method != y->method)
            return false;
    }
    return true;
}

/* `slots` is a hash table, never full, of stack indexes plus one. The set takes over the frames. */
static void add_thread(struct stack_set *set, size_t thread, struct stack *walked, size_t *slots,
                       size_t slot_count)
{
    walked->hash = hash_stack(walked);
    size_t slot = (size_t)(walked->hash % slot_count);
    while (slots[slot] && !are_alike(&set->stacks[slots[slot] - 1], walked))
        slot = (slot + 1) % slot_count;
    if (slots[slot]) {
        free(walked->frames);
    } else {
        walked->first_thread = walked->last_thread = thread;
        set->stacks[set->count++] = *walked;
        slots[slot] = set->count;
    }
    struct stack *stack = &set->stacks[slots[slot] - 1];
    set->members[stack->last_thread].next_thread = thread;
    set->members[thread].stack = slots[slot] - 1;
    stack->last_thread = thread;
    stack->thread_count++;
}

bool stack_set_collect(struct stack_set *set, size_t max_frames)
{
    size_t thread_count = unspool_threads_count(set->threads);
    size_t slot_count = 2 * thread_count + 1;
    size_t *slots = calloc(slot_count, sizeof *slots);
    set->stacks = calloc(thread_count + 1, sizeof *set->stacks);
    set->members = calloc(thread_count + 1, sizeof *set->members);
    bool is_whole = slots && set->stacks && set->members;
    for (size_t thread = 0; is_whole && thread < thread_count; thread++) {
        struct stack walked;
        is_whole = walk_thread(set, thread, max_frames, &walked);
        if (is_whole)
            add_thread(set, thread, &walked, slots, slot_count);
    }
    free(slots);
    return is_whole;
}

void stack_set_free(struct stack_set *set)
{
    for (size_t i = 0; i < set->count; i++)
        free(set->stacks[i].frames);
    free(set->stacks);
    free(set->members);
}
