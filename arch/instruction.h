/* Assembles fixed-width, little-endian instructions from their bytes. */
#ifndef UNSPOOL_ARCH_INSTRUCTION_H
#define UNSPOOL_ARCH_INSTRUCTION_H

#include <stdint.h>

/* The bytes of an instruction, for an initializer. */
#define BYTES_16(half) ((half)&0xff), ((half) >> 8 & 0xff)
#define BYTES_32(word) BYTES_16(word), BYTES_16((word) >> 16)

static inline uint32_t instruction_16(const uint8_t *bytes)
{
    return bytes[0] | (uint32_t)bytes[1] << 8;
}

static inline uint32_t instruction_32(const uint8_t *bytes)
{
    return instruction_16(bytes) | instruction_16(bytes + 2) << 16;
}

#endif
