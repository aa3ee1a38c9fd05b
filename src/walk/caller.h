/* The second half of a step, for all but the hot path: ways to work out the caller's frame.
 *
 * Each fills a `struct caller` that starts as a copy of the cursor's registers, and returns 1, 0
 * for the outermost frame, or a negative unspool_error. The cursor moves only after that. */
#ifndef UNSPOOL_WALK_CALLER_H
#define UNSPOOL_WALK_CALLER_H

#include "walk/cursor.h"

struct caller {
    struct registers registers;
    struct cache_value inferred; /* What the instructions show of the cursor's frame. An input. */
    struct provenance provenance;
    uint64_t cfa;
    uint64_t signal_context; /* If returning through the trampoline would restore it, or else 0. */
    bool is_vouched_for;
    uint8_t flags; /* CURSOR_* flags to add. */
};

struct infer_request;

/* What a remote space can show of a frame that has no table. The local space has no list of what is
 * code, and its walks have no stack to spare. */
struct frame_proofs {
    /* Clears the doubt from a guessed caller, where the stack or its call proves it. */
    void (*prove_guess)(struct cursor *cursor, struct caller *guess);
    /* Tells whether the stack would prove the caller that the frame pointer leads to. */
    bool (*has_sure_record)(struct cursor *cursor);
    /* Gives the `inferred` for a request, with as little search as the stack allows. */
    struct cache_value (*infer)(struct cursor *cursor, struct infer_request *request);
};

/* Makes `caller` that copy, at first or after a try that failed. */
void caller_start(const struct cursor *cursor, struct caller *caller);

/* Reads a register of the cursor's own frame, and notes if a sparse cursor lacks it. */
int cursor_read(struct cursor *cursor, unsigned slot, uint64_t *value);

/* Call this before a step that may be wrong, after which the walk is no longer live. */
void cursor_distrust(struct cursor *cursor);

/* Sets the caller's stack pointer, and the CFA that goes with it. */
void caller_set_sp(const struct cursor *cursor, struct caller *caller, uint64_t sp);

/* Takes the caller's pc from memory. Returns 0 or a negative unspool_error. */
int caller_load_pc(struct cursor *cursor, struct caller *caller, uint64_t address);

int caller_by_rule(struct cursor *cursor, struct cache_value rule, struct caller *caller);

/* Looks the frame up again, and applies its whole row or runs its hook. */
int caller_by_lookup(struct cursor *cursor, struct caller *caller);
int caller_by_row(struct cursor *cursor, const struct lookup *lookup, struct caller *caller);

int caller_by_hook(struct cursor *cursor, const struct generated_code *code, struct caller *caller);

int caller_by_trampoline(struct cursor *cursor, const struct trampoline *trampoline,
                         struct caller *caller);

/* For code that is declared to keep a frame record. */
int caller_by_declaration(struct cursor *cursor, bool is_at_edge, struct caller *caller);

/* What a function's instructions show of whether the frame pointer points to its own record. */
enum record_evidence {
    RECORD_UNKNOWN,
    RECORD_KEPT,
    RECORD_NOT_KEPT
};

#define NOTHING_INFERRED rule_make(0, RULE_SPECIAL | NOTE_INFERRED, 0, 0)

/* These two give a caller's `inferred`. The first is given what the tables said. The second is for
 * a frame whose table needs a frame pointer that is not known. */
struct cache_value inference_find(struct cursor *cursor, struct cache_value from_tables);
struct cache_value inference_find_without_fp(struct cursor *cursor);
bool inference_has_row(struct cache_value inferred);
enum record_evidence inference_on_record(struct cache_value inferred);
int caller_by_inference(struct cursor *cursor, struct caller *caller);

/* Gives the `inferred` for a request, with no cache. */
struct cache_value inference_run(struct cursor *cursor, const struct infer_request *request);

/* The `inferred` of a frame that keeps a record, and of one for which a brief search did not do. */
struct cache_value inference_of_record(void);
struct cache_value inference_given_up(void);

/* Gives an `inferred` from the target of the call before `return_address`, if that is direct. */
struct cache_value inference_find_by_call(struct cursor *cursor, uint64_t return_address);

/* For code that no table covers: by inference, or else by a guess. */
int caller_by_fallback(struct cursor *cursor, unsigned facts, struct caller *caller);

/* For an interrupted frame whose table is true only at calls. Returns UNSPOOL_ERROR_NO_UNWIND_DATA
 * if the instructions say nothing better. */
int caller_by_imprecise_table(struct cursor *cursor, struct caller *caller);

/* Tells whether the cursor's pc, which has that rule, is no return address though it should be. The
 * second steps such a frame, and makes the cursor doubtful unless it is the planted root of a
 * stack. */
bool frame_may_be_false(struct cursor *cursor, struct cache_value rule);
int caller_of_false_frame(struct cursor *cursor, struct cache_value rule, struct caller *caller);

/* Gives the `inferred` that caller_of_false_frame needs, which is of the frame before. */
struct cache_value false_frame_infer_callee(struct cursor *cursor);

/* Given that `inferred`, tells whether the callee really returns to the cursor's pc. */
bool false_frame_is_planted_root(struct cursor *cursor, struct cache_value inferred);

#endif
