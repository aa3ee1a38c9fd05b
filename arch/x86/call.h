/* Recognizes calls and returns, which i386 and x86-64 encode alike. */
#ifndef UNSPOOL_ARCH_X86_CALL_H
#define UNSPOOL_ARCH_X86_CALL_H

#include "arch.h"

bool x86_follows_call(const uint8_t code[CALL_CODE_SIZE], uint64_t pc);

bool x86_lacks_frame(const uint8_t code[EDGE_CODE_SIZE]);

#endif
