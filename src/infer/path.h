/* Searches the flow of control for paths, depth first. It records only which way each branch went,
 * so backtracking is cheap, and a path is replayed when its end has been found. */
#ifndef UNSPOOL_INFER_PATH_H
#define UNSPOOL_INFER_PATH_H

#include "infer/code.h"

enum {
    PATH_BRANCHES_LIMIT = 384, /* On one path. */
    PATH_PENDING_LIMIT = 32,   /* Untried ways. Past this, the oldest are forgotten. */
    PATH_DISTANCE_BITS = 23,
    PATH_VISITED_BITS = 2048,
    PATH_FAR_DISTANCE = 1 << 15
};

enum path_goal {
    GOAL_EXIT,   /* A return, a tail call, or a jump that may be one. */
    GOAL_CALL,   /* The first call. */
    GOAL_TABLE,  /* An indirect jump that does not follow an epilogue. */
    GOAL_ADDRESS /* The instruction at `target`, or the call that returns there. */
};

/* The untried way of a branch. */
struct pending_way {
    signed distance : PATH_DISTANCE_BITS;        /* To where it leads, from the path's start. */
    unsigned branches : 32 - PATH_DISTANCE_BITS; /* How many come before this one. */
};

struct path {
    uint64_t start;
    uint64_t target;
    uint64_t end; /* The last instruction of the path that was found. */
    uint8_t goal;
    bool has_started;
    bool is_incomplete;        /* A limit has cost it a way. */
    unsigned calls;            /* On the last way, since stack was given back. */
    unsigned last_calls;       /* On the last way, since the last jump that it took. */
    unsigned last_calls_limit; /* Unless 0, only a path with fewer of those counts. */
    bool has_called;           /* On the last way, since its last branch. */
    bool follows_call;         /* It may be set after path_start: a call has just returned there. */
    bool prefers_jumps;        /* It may be set after path_start, to search in another order. */
    uint16_t branches;
    uint16_t pending_count;
    uint16_t pending_top;
    uint8_t taken[PATH_BRANCHES_LIMIT / 8];
    uint8_t visited[PATH_VISITED_BITS / 8];
    struct pending_way pending[PATH_PENDING_LIMIT];
};

/* A place on the path that was found. */
struct path_position {
    uint64_t address;
    unsigned branches;
};

/* A jump this long is a tail call, or goes to or from a cold part of its function. */
static inline bool path_is_far(uint64_t from, uint64_t to)
{
    return to - from + PATH_FAR_DISTANCE >= 2 * PATH_FAR_DISTANCE;
}

void path_start(struct path *path, uint64_t start, enum path_goal goal, uint64_t target);

/* Finds another path to the goal. Returns false if there are no more. */
bool path_search(struct path *path, struct code *code);

/* Decodes the path's next instruction and moves past it. A conditional one that is not taken is
 * given as doing nothing. Returns 1, 0 for the last instruction, or -1 if it cannot be read. */
int path_follow(const struct path *path, struct code *code, struct path_position *position,
                struct instruction *instruction);

/* Tells whether an instruction gives stack back in a way that only an epilogue would. */
bool instruction_may_end_frame(const struct instruction *instruction,
                               const struct decoder *decoder);

/* Decodes as code_decode does, but describes two calls of i386 as what they amount to. One of a
 * thunk that fetches the pc writes a register, and one into the vDSO is a system call. */
bool path_decode(struct code *code, uint64_t address, struct instruction *instruction);

#endif
