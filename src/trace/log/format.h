/* The layout of a log, shared by the writer and the reader. doc/formats.md describes it. Numbers
 * are big-endian and nothing is padded. */
#ifndef UNSPOOL_TRACE_LOG_FORMAT_H
#define UNSPOOL_TRACE_LOG_FORMAT_H

#include "base/byte_order.h"
#include "unspool/log.h"
#include "unspool/trace.h"

#include <string.h>

/* Goes up only for a change that would make an older reader misread. New events do not. */
#define FORMAT_VERSION 1

/* Opens the extra information of EVENT_ORIGIN's type record, and marks the log as ours. */
#define FORMAT_SIGNATURE "unspool"

/* Events that the reader folds into others. */
enum {
    EVENT_BLOCK = 18,    /* size, end time, capability */
    EVENT_ORIGIN = 1000, /* pid, tid: the first event of every block */
    EVENT_STACK = 1004,  /* frame, negated stop reason: the stack of the next event */
    EVENT_END = 0xffff
};

enum {
    TAG_SIZE = 4,          /* Of "hdrb" and its kin. */
    EVENT_HEAD_SIZE = 10,  /* The type and the time. */
    EVENT_LENGTH_SIZE = 2, /* What follows the head if the event's size varies. */
    EVENT_VALUES_MAX = 6,
    EVENT_SIZE_VARIES = 0xffff,
    BLOCK_MARKER_SIZE = EVENT_HEAD_SIZE + 14,
    BLOCK_HEAD_SIZE = BLOCK_MARKER_SIZE + EVENT_HEAD_SIZE + 8, /* With its EVENT_ORIGIN. */
    BLOCK_SIZE_MAX = 128 * 1024,
    FORMAT_HEADER_MAX = 2048,
    /* format_put stores a whole word, so every buffer has this much to spare. */
    FORMAT_SLACK = sizeof(uint64_t),
    FIRST_OWN_EVENT = 1000
};

struct event_layout {
    char description[22];
    uint16_t probe_class;                 /* 0 if no probe writes it. */
    uint8_t widths[EVENT_VALUES_MAX + 1]; /* Of each value in bytes, then 0. */
    uint8_t size;                         /* The sum of the widths. */
    bool varies;                          /* Bytes of any length follow the values. */
};

/* GHC's types and ours share one table, at these indexes. */
enum {
    LAYOUT_GHC_COUNT = 59,
    LAYOUT_COUNT = LAYOUT_GHC_COUNT + 19
};
extern const struct event_layout event_layouts[LAYOUT_COUNT] __attribute__((visibility("hidden")));

#define LAYOUT_INDEX(type)                                                                         \
    ((type) < FIRST_OWN_EVENT ? (type) : (type)-FIRST_OWN_EVENT + LAYOUT_GHC_COUNT)

/* Returns the layout of a type that is in the table. */
static inline const struct event_layout *format_layout(unsigned type)
{
    return &event_layouts[LAYOUT_INDEX(type)];
}

/* Returns the layout of any type, or NULL if it is unknown. */
static inline const struct event_layout *format_find_layout(unsigned type)
{
    if ((type >= LAYOUT_GHC_COUNT && type < FIRST_OWN_EVENT) || LAYOUT_INDEX(type) >= LAYOUT_COUNT)
        return NULL;
    return format_layout(type)->description[0] ? format_layout(type) : NULL;
}

/* Stores a number in 1 to 8 bytes, and clobbers the rest of the word. Returns the number's end. */
static inline uint8_t *format_put(uint8_t *at, uint64_t value, unsigned width)
{
    uint64_t word = value << (64 - 8 * width);
    if (ORDER_HOST != ORDER_BIG)
        word = __builtin_bswap64(word);
    memcpy(at, &word, sizeof word);
    return at + width;
}

/* A declared type's fields are ULEB128, because writing to the file is most of what they cost. */
static inline size_t format_leb_size(uint64_t value)
{
    return (size_t)(70 - __builtin_clzll(value | 1)) / 7;
}

static inline uint8_t *format_put_leb(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at = (uint8_t)value;
    return at + 1;
}

static inline size_t format_event_size(const struct event_layout *layout, size_t text_size)
{
    size_t size = (size_t)EVENT_HEAD_SIZE + layout->size;
    return layout->varies ? size + EVENT_LENGTH_SIZE + text_size : size;
}

/* Stores all of an event but its text. Returns where that goes. */
static inline uint8_t *format_put_event(uint8_t *at, unsigned type, uint64_t time,
                                        const struct event_layout *layout, const uint64_t *values,
                                        size_t text_size)
{
    at = format_put(at, type, 2);
    at = format_put(at, time, 8);
    if (layout->varies)
        at = format_put(at, layout->size + text_size, EVENT_LENGTH_SIZE);
    for (const uint8_t *width = layout->widths; *width; width++)
        at = format_put(at, *values++, *width); /* NOLINT(clang-analyzer-core.CallAndMessage) */
    return at;
}

/* Starts a block in BLOCK_HEAD_SIZE bytes. Returns their end. */
uint8_t *format_open_block(uint8_t *block, uint64_t time, unsigned capability, uint32_t pid,
                           uint32_t tid);

/* Fills in what a block's marker says of its end. It touches no other byte. */
void format_close_block(uint8_t *block, size_t size, uint64_t end_time);

/* Stores the file's header in at most FORMAT_HEADER_MAX bytes. `epoch` is CLOCK_MONOTONIC at the
 * log's time 0. Returns the size. */
size_t format_put_header(uint8_t *header, uint64_t epoch);

/* Finds the epoch in the `size` bytes of a header. Returns false unless it is byte for byte one
 * that this release writes, so that our blocks can be added to its log. */
bool format_match_header(const uint8_t *header, size_t size, uint64_t *epoch);

/* Replaces each byte that is not part of valid UTF-8 with '?'. GHC's readers give up on a whole log
 * for one of them. */
void format_mend_text(uint8_t *text, size_t size);

#endif
