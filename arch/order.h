/* The order of the bytes in a number. */
#ifndef UNSPOOL_ARCH_ORDER_H
#define UNSPOOL_ARCH_ORDER_H

enum __attribute__((packed)) byte_order {
    ORDER_LITTLE,
    ORDER_BIG,
    ORDER_HOST = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? ORDER_BIG : ORDER_LITTLE
};

#endif
