/* How Go's runtime uses the stack on each CPU, from its cmd/compile/abi-internal.md and assembly.
 */
#ifndef UNSPOOL_ARCH_GO_ABI_H
#define UNSPOOL_ARCH_GO_ABI_H

#include "arch.h"

enum go_frame_pointer {
    GO_NO_FRAME_POINTER,
    GO_FRAME_POINTER_ON_TOP,   /* It is saved just below the return address. */
    GO_FRAME_POINTER_BELOW_SP, /* It is saved in the word below the stack pointer. */
};

/* The frame of an assembly function that C or the kernel calls, once it is built. Offsets are from
 * the caller's stack pointer. A field that is 0 is as in any Go function. */
struct go_entry_frame {
    uint8_t size;
    int16_t return_address;
    int16_t frame_pointer;
};

/* Where asmcgocall leaves the way back, as offsets from the stack pointer that it gives to C. */
struct go_cgo_slots {
    uint8_t goroutine;
    uint8_t depth;
};

struct go_abi {
    uint16_t machine;
    uint8_t frame_pointer;    /* An enum go_frame_pointer. */
    uint8_t goroutine_column; /* The register that holds the running `g`, or 0. */
    uint8_t arguments;        /* From the stack pointer at a call to the first argument. */
    uint8_t injected_size; /* What a signal handler pushes to fake a call, with a link register. */
    struct go_cgo_slots cgo[2]; /* In older releases, and in newer ones. */
    struct go_entry_frame crosscall2;
    struct go_entry_frame sigtramp;
    /* Returns the target of the direct call that `code` ends in, which returns to `pc`, or 0. */
    uint64_t (*call_target)(const uint8_t code[CALL_CODE_SIZE], uint64_t pc);
};

/* Returns NULL if Go has no port to that machine. */
const struct go_abi *arch_go_abi(unsigned machine);

#endif
