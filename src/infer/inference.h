/* The state of one inference, and the two directions in which it reads. */
#ifndef UNSPOOL_INFER_INFERENCE_H
#define UNSPOOL_INFER_INFERENCE_H

#include "infer/prologue.h"
#include "infer/row.h"

enum {
    EXITS_LIMIT = 8 /* How many paths to an exit are run, from one start. */
};

struct inference {
    struct code code;
    union {
        struct {
            struct path path;
            struct machine machine;
        };
        uint8_t block[JUMP_BLOCK_SIZE];
    };
    uint64_t pc;                    /* With the bits that choose an instruction set. */
    uint64_t suspect_end;           /* The end of the call that made a path EXIT_MISALIGNED. */
    const struct cfi_row *cold_row; /* The row at `cold_entry`, or NULL. */
    uint64_t cold_entry;
    bool is_return;
    bool is_brief;
    bool has_record; /* A path to an exit has taken a frame record apart. */
};

/* What a path to an exit is worth. */
enum exit_grade {
    EXIT_NONE,
    EXIT_RECORD,     /* It takes a frame record apart, which says more than its row does. */
    EXIT_SWITCH,     /* It goes on in a saved context, as longjmp does, and not in the caller. */
    EXIT_MISALIGNED, /* It holds if a certain call returns. */
    EXIT_COLD,       /* It holds unless it has run from one cold part into the next. */
    EXIT_INDIRECT,   /* It holds if its last jump is a tail call. */
    EXIT_PROBABLE,   /* It holds unless a path from the prologue says otherwise. */
    EXIT_LIKELY,     /* The same, but only a prologue that its function does not belie counts. */
    EXIT_SOUND
};

/* These two find a path and run it: the first from `start` to a goal, or the one after that. */
bool run_to(struct inference *state, uint64_t start, enum path_goal goal, uint64_t target);
bool run_next(struct inference *state);

/* Grades a run that has reached an exit. */
enum exit_grade grade_exit(const struct machine *machine);

/* Reads from the pc to an exit, and leaves the best path's row in `row`. */
enum exit_grade read_forward(struct inference *state, struct cfi_row *row);

/* Reads from a prologue or a jump to the pc, given what reading forward has found. Returns whether
 * `row` now holds a row to believe, from either direction. */
bool read_backward(struct inference *state, enum exit_grade exit_grade, struct cfi_row *row);

/* Returns the start of the nearest prologue that leads to the pc, or 0. */
uint64_t find_function_start(struct inference *state);

#endif
