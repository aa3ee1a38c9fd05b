/* Numbers in memory, in either byte order. Parsers use the reader, which is built on these. */
#ifndef UNSPOOL_BASE_BYTE_ORDER_H
#define UNSPOOL_BASE_BYTE_ORDER_H

#include "base/compiler.h"
#include "order.h"

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Loads an unsigned number of 0 to 8 bytes. */
static ALWAYS_INLINE uint64_t load_number(const void *bytes, size_t size, enum byte_order order)
{
    if (size == sizeof(uint64_t)) {
        uint64_t value;
        memcpy(&value, bytes, sizeof value);
        return order == ORDER_HOST ? value : __builtin_bswap64(value);
    }
    if (size == sizeof(uint32_t)) {
        uint32_t value;
        memcpy(&value, bytes, sizeof value);
        return order == ORDER_HOST ? value : __builtin_bswap32(value);
    }
    if (__builtin_constant_p(size) && size == sizeof(uint16_t)) {
        uint16_t value;
        memcpy(&value, bytes, sizeof value);
        return order == ORDER_HOST ? value : __builtin_bswap16(value);
    }
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | ((const uint8_t *)bytes)[order == ORDER_BIG ? i : size - 1 - i];
    return value;
}

/* Stores the low `size` bytes of a number, at most 8. */
static inline void store_number(void *bytes, size_t size, enum byte_order order, uint64_t value)
{
    for (size_t i = 0; i < size; i++, value >>= 8)
        ((uint8_t *)bytes)[order == ORDER_BIG ? size - 1 - i : i] = (uint8_t)value;
}

#endif
