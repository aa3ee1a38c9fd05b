/* The frames of Go functions, as rows, and the way across the runtime's switches of stack. */
#ifndef UNSPOOL_GO_FRAME_H
#define UNSPOOL_GO_FRAME_H

#include "cfi/rule_source.h"
#include "go/table.h"
#include "go_abi.h"

/* What a function is to a walk. */
enum go_role {
    GO_ORDINARY,
    GO_OUTERMOST,
    GO_INJECTED, /* A signal handler faked a call to it, so its caller was interrupted. */
    GO_SIGTRAMP,
    GO_CROSSCALL,
    GO_SIGRETURN, /* The walk knows a signal trampoline by its code, so it gets no row. */
    /* Each of the rest may be running on another stack than its caller. */
    GO_SWITCHES,
    GO_ABANDONS, /* It leaves its caller for good, and is then the outermost frame. */
    GO_SYSTEMSTACK,
    GO_MORESTACK,
    GO_ASMCGOCALL,
    GO_CGOCALLBACK,
};

/* A frame at one instruction. Offsets are from the caller's stack pointer, the CFA. */
struct go_frame {
    const struct arch *arch;
    const struct go_abi *abi;
    struct go_function function;
    enum go_role role;
    uint64_t start; /* The range of addresses for which this holds. */
    uint64_t end;
    int32_t size;
    int32_t return_address; /* 0 if it is still in the link register. */
    int32_t frame_pointer;  /* 0 if it is not saved. */
};

/* Returns false if no Go function has an instruction at `address`. */
bool go_find_frame(const struct go_table *table, const struct arch *arch, uint64_t address,
                   struct go_frame *frame);

/* Fills a row with room for CFI_TRACKED_COLUMNS. If the role is GO_SWITCHES or later, the row holds
 * only if the function has not switched. */
void go_frame_row(const struct go_frame *frame, struct cfi_row *row);

/* A column that no CPU has, for a caller whose link register is not its pc. */
enum {
    GO_PC_COLUMN = UINT16_MAX
};

void go_add_rule(struct cfi_row *row, unsigned column, unspool_cfi_kind kind, int32_t operand);

/* Fills the row that leads to the caller, wherever that is, for this one thread, whose bias is
 * that of the file. Returns false if
 * it cannot find one. */
bool go_cross(const struct go_frame *frame, const struct switched_frame *thread,
              struct cfi_row *row);

#endif
