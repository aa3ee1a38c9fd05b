/* Keeps memos up to date, and lends them to walks from a fixed pool. */
#include "local/backtrace/memo.h"

#include "os/valgrind.h"

enum {
    /* A short walk, such as a handler's own frames, displaces a long chain only if it persists. */
    REJECTIONS_LIMIT = 8,
    /* Where stacks have little in common, drafting is a waste. After this many such walks in a row
     * a thread goes without for a while, and then tries two: one to draft and one to judge by. */
    POOR_WALKS_LIMIT = 8,
    POOR_WALKS_PAUSE = 128,
    DRAFTED_PER_FOLLOWED = 3,
    /* A memo that is found in use this many times in a row may have been abandoned. */
    FIRST_SUSPICION = 4,
};

struct memo memo_pool[THREAD_MEMOS + STACK_MEMOS];

static bool can_use_memos(void)
{
    /* Following a chain compares saved frame pointers that the program may never have set. The
     * outcome is right either way, but memcheck would report it. */
    enum valgrind_tool tool = valgrind_tool();
    return tool == VALGRIND_NONE || tool == VALGRIND_OTHER;
}

/* Memos go round in turn, so one is shared only when there are too few. */
static uint8_t deal(atomic_uint *turn, unsigned count)
{
    return (uint8_t)(atomic_fetch_add_explicit(turn, 1, memory_order_relaxed) % count + 1);
}

/* The holder of a busy memo may be another thread, or the walk that this signal interrupted, or one
 * that a handler jumped out of. None is waited for: unless the memo can be recovered, the next walk
 * tries another. */
COLD bool memo_recover(struct memo *memo, struct stack_record *record, struct lease_token *token)
{
    static atomic_uint turn;
    unsigned count = memo ? atomic_fetch_add_explicit(&memo->refusals, 1, memory_order_relaxed) : 0;
    if (count >= FIRST_SUSPICION && (count & (count - 1)) == 0 &&
        lease_recover(&memo->lease, token) == LEASE_RECOVERED) {
        memo_forget(memo);
        return true;
    }
    if (record)
        atomic_store_explicit(&record->memo, 0, memory_order_relaxed);
    /* Many threads make only one walk. */
    if (local_thread.walks != 0 && can_use_memos())
        local_thread.memos[record != NULL] = deal(&turn, THREAD_MEMOS);
    return false;
}

static void empty_chain(struct chain *chain)
{
    chain->first = chain->last = CHAIN_HEADROOM;
}

COLD void memo_forget(struct memo *memo)
{
    memo->kept = &memo->chains[0];
    memo->draft = &memo->chains[1];
    empty_chain(memo->kept);
    empty_chain(memo->draft);
    memo->has_ranges = false;
    memo->loader_epoch = 0;
    memo->checked.floor = 0;
    memo->copied = 0;
}

void memo_update(struct memo *memo, uintptr_t origin, uint64_t floor, uint64_t range_changes)
{
    if (memo->floor != floor || (memo->has_ranges && memo->range_changes != range_changes))
        memo_forget(memo);
    else if (memo->origin != origin)
        chain_move(memo->kept, &memo->checks, origin - memo->origin);
    memo->origin = origin;
    memo->floor = floor;
    memo->range_changes = range_changes;
}

static size_t followed_count(const struct memo *memo)
{
    return memo->followed_to - memo->followed_from;
}

bool memo_copy_followed(struct memo *memo)
{
    struct chain *draft = memo->draft;
    size_t count = followed_count(memo);
    if (count >= memo_room(memo))
        return false;
    chain_copy(draft, draft->last, memo->kept, memo->followed_from, count);
    draft->last += count;
    memo->copied += count;
    memo->followed_from = memo->followed_to = 0;
    return true;
}

/* A thread's fibers share one memo, which suits those that run the same code. A fiber that finds
 * little in it gets one of its own. */
static void judge_walk(struct memo *memo, size_t drafted, size_t followed,
                       struct stack_record *record)
{
    static atomic_uint turn;
    if (followed > 0)
        memo->rejections = 0;
    if (drafted <= followed * DRAFTED_PER_FOLLOWED) {
        memo->poor_walks = 0;
    } else if (record && memo < &memo_pool[THREAD_MEMOS] && chain_length(memo->kept) != 0) {
        atomic_store_explicit(&record->memo, (uint8_t)(THREAD_MEMOS + deal(&turn, STACK_MEMOS)),
                              memory_order_relaxed);
    } else if (++memo->poor_walks >= POOR_WALKS_LIMIT) {
        memo->poor_walks = POOR_WALKS_LIMIT - 2;
        local_thread.memo_pause = POOR_WALKS_PAUSE;
    }
}

static void adopt_draft(struct memo *memo, uintptr_t pc, uintptr_t sp, bool ends_stack)
{
    struct chain *draft = memo->draft;
    draft->pcs[draft->last] = pc;
    draft->sps[draft->last] = sp;
    draft->ends_stack = ends_stack;
    chain_derive(draft, &memo->checks, draft->last);
    memo->draft = memo->kept;
    memo->kept = draft;
    memo->rejections = memo->joins_at_seam = 0;
}

/* Where the inner frames differ every time, walks keep joining at the same seam, and what is put
 * before it is never used. Then it is enough to try now and again. */
static bool is_worth_prepending(struct memo *memo)
{
    if (memo->seam != memo->followed_from || memo->copied > 0)
        memo->joins_at_seam = 0;
    memo->seam = (uint8_t)memo->followed_from;
    unsigned count = memo->joins_at_seam++;
    return count < 2 || count % JOINS_PER_PREPENDING == 0;
}

/* Joins the draft to what was followed after it, by copying whichever is shorter. */
static void join_chains(struct memo *memo, const struct plain_frame *frame, bool ends_stack)
{
    struct chain *kept = memo->kept;
    size_t length = chain_length(memo->draft);
    size_t join = memo->followed_from;
    if (length <= join && length <= kept->last - join) {
        if (!is_worth_prepending(memo))
            return;
        kept->first = join - length;
        chain_copy(kept, kept->first, memo->draft, memo->draft->first, length);
        chain_derive(kept, &memo->checks, join);
    } else if (memo_copy_followed(memo)) {
        adopt_draft(memo, frame->pc, frame->sp, ends_stack);
    } else {
        adopt_draft(memo, kept->pcs[join], kept->sps[join], false);
    }
}

void memo_keep(struct memo *memo, const struct plain_frame *frame, bool ends_stack,
               struct stack_record *record)
{
    size_t length = chain_length(memo->draft);
    judge_walk(memo, length - memo->copied, memo->copied + followed_count(memo), record);
    if (followed_count(memo) == 0)
        memo->joins_at_seam = 0;
    if (followed_count(memo) > 0)
        join_chains(memo, frame, ends_stack);
    else if (2 * length >= chain_length(memo->kept) || memo->copied > 0 ||
             ++memo->rejections >= REJECTIONS_LIMIT)
        adopt_draft(memo, frame->pc, frame->sp, ends_stack);
    empty_chain(memo->draft);
    memo->copied = 0;
}
