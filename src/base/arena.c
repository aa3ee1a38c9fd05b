/* A lock-free bump allocator over mapped blocks. */
#include "base/arena.h"

#include "base/number.h"
#include "base/pages.h"

#include <stdatomic.h>
#include <string.h>

enum {
    ARENA_ALIGNMENT = 16,
    FIRST_BLOCK_SIZE = 64 << 10,
    LARGEST_BLOCK_SIZE = 4 << 20,
    LARGEST_SHARED_ALLOCATION = 32 << 10,
};

struct arena_block {
    struct arena_block *next;
    size_t size;
    _Atomic size_t used;
    _Alignas(ARENA_ALIGNMENT) uint8_t bytes[];
};

/* Maps a block with its first `used` bytes taken, and puts it at the head of `list`. */
static void *add_block(_Atomic(struct arena_block *) *list, size_t size, size_t used)
{
    struct arena_block *block = pages_map(size);
    if (!block)
        return NULL;
    block->size = size;
    atomic_init(&block->used, used);
    block->next = atomic_load_explicit(list, memory_order_relaxed);
    /* Release: pairs with the acquire in arena_allocate, which then reads the header. */
    while (!atomic_compare_exchange_weak_explicit(list, &block->next, block, memory_order_release,
                                                  memory_order_relaxed))
        continue;
    return block->bytes;
}

static void *take_from_block(struct arena_block *block, size_t size)
{
    size_t used = atomic_load_explicit(&block->used, memory_order_relaxed);
    while (size <= block->size - sizeof *block - used)
        if (atomic_compare_exchange_weak_explicit(&block->used, &used, used + size,
                                                  memory_order_relaxed, memory_order_relaxed))
            return block->bytes + used;
    return NULL;
}

void *arena_allocate(struct arena *arena, size_t size)
{
    if (size > PTRDIFF_MAX)
        return NULL;
    size = (size_t)align_up(size, ARENA_ALIGNMENT);
    if (size > LARGEST_SHARED_ALLOCATION)
        return add_block(&arena->single, sizeof(struct arena_block) + size, size);

    struct arena_block *block = atomic_load_explicit(&arena->shared, memory_order_acquire);
    if (!block)
        return add_block(&arena->shared, FIRST_BLOCK_SIZE, size);
    void *bytes = take_from_block(block, size);
    if (bytes)
        return bytes;
    return add_block(&arena->shared, min_size(2 * block->size, LARGEST_BLOCK_SIZE), size);
}

void *arena_allocate_array(struct arena *arena, uint64_t count, size_t item_size)
{
    if (item_size != 0 && count > SIZE_MAX / item_size)
        return NULL;
    return arena_allocate(arena, (size_t)count * item_size);
}

char *arena_copy_string(struct arena *arena, const char *bytes, size_t length)
{
    char *copy = length < SIZE_MAX ? arena_allocate(arena, length + 1) : NULL;
    return copy ? memcpy(copy, bytes, length) : NULL;
}

static void unmap_blocks(struct arena_block *block)
{
    while (block) {
        struct arena_block *next = block->next;
        pages_unmap(block, block->size);
        block = next;
    }
}

void arena_release(struct arena *arena)
{
    struct arena_block *shared = atomic_exchange(&arena->shared, NULL);
    struct arena_block *single = atomic_exchange(&arena->single, NULL);
    unmap_blocks(shared);
    unmap_blocks(single);
}
