/* What a module keeps for .eh_frame's source, which must be able to start with no memory. */
#ifndef UNSPOOL_CFI_SUMMARY_H
#define UNSPOOL_CFI_SUMMARY_H

#include <stdatomic.h>
#include <stdint.h>

/* The bytes that these stand for are in no CPU cache at a miss, and all else would wait for them.
 * Each word is 0 or true by itself, so none needs ordering. */
struct eh_frame_summary {
    _Alignas(8) _Atomic uint64_t header;
    _Atomic uint64_t cies[2]; /* One without a personality routine, and one with. */
};

#endif
