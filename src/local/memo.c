/* Keeps memos up to date, and lends them to threads from a fixed pool. */
#include "local/memo.h"

#include "base/valgrind.h"

enum {
    /* A short walk, such as a handler's own frames, displaces a long chain only if it persists. */
    REJECTIONS_LIMIT = 8,
    /* Where stacks have little in common, drafting is a waste. After this many such walks in a row
     * a thread goes without for a while, and then tries two: one to draft and one to judge by. */
    POOR_WALKS_LIMIT = 8,
    POOR_WALKS_PAUSE = 128,
    DRAFTED_PER_FOLLOWED = 3,
};

struct memo memo_pool[MEMO_POOL_SIZE];

/* Memos go round in turn, so threads share one only when there are more threads than memos. */
void memo_deal(void)
{
    static atomic_uint turn;
    enum valgrind_tool tool = valgrind_tool();
    /* Many threads make only one walk. And following a chain compares slots that the program may
     * not have written since: the outcome is right either way, but memcheck would report it. */
    if (thread_state.walks != 0 && (tool == VALGRIND_NONE || tool == VALGRIND_OTHER))
        thread_state.memo =
            (uint8_t)(atomic_fetch_add_explicit(&turn, 1, memory_order_relaxed) % MEMO_POOL_SIZE +
                      1);
}

static void empty_chain(struct chain *chain)
{
    chain->first = chain->last = CHAIN_HEADROOM;
}

void memo_forget(struct memo *memo)
{
    memo->kept = &memo->chains[0];
    memo->draft = &memo->chains[1];
    empty_chain(memo->kept);
    empty_chain(memo->draft);
    memo->has_ranges = false;
    memo->copied = 0;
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

static void judge_walk(struct memo *memo, size_t drafted, size_t followed)
{
    if (followed > 0)
        memo->rejections = 0;
    if (drafted <= followed * DRAFTED_PER_FOLLOWED) {
        memo->poor_walks = 0;
    } else if (++memo->poor_walks >= POOR_WALKS_LIMIT) {
        memo->poor_walks = POOR_WALKS_LIMIT - 2;
        thread_state.memo_pause = POOR_WALKS_PAUSE;
    }
}

static void adopt_draft(struct memo *memo, uintptr_t pc, uintptr_t sp, bool ends_stack)
{
    struct chain *draft = memo->draft;
    draft->pcs[draft->last] = pc;
    draft->sps[draft->last] = sp;
    draft->ends_stack = ends_stack;
    chain_derive(draft, &memo->conditions, draft->last, memo->top);
    memo->draft = memo->kept;
    memo->kept = draft;
    memo->rejections = 0;
}

/* Where the inner frames differ every time, walks keep joining at the same seam, and what is put
 * before it is never used. Then it is enough to try now and again. */
static bool is_worth_prepending(struct memo *memo)
{
    if (memo->seam != memo->followed_from || memo->copied > 0)
        memo->joins_at_seam = 0;
    memo->seam = memo->followed_from;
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
        chain_derive(kept, &memo->conditions, join, memo->top);
    } else if (memo_copy_followed(memo)) {
        adopt_draft(memo, frame->pc, frame->sp, ends_stack);
    } else {
        adopt_draft(memo, kept->pcs[join], kept->sps[join], false);
    }
}

void memo_keep(struct memo *memo, const struct plain_frame *frame, bool ends_stack)
{
    size_t length = chain_length(memo->draft);
    judge_walk(memo, length - memo->copied, memo->copied + followed_count(memo));
    if (followed_count(memo) > 0)
        join_chains(memo, frame, ends_stack);
    else if (2 * length >= chain_length(memo->kept) || memo->copied > 0 ||
             ++memo->rejections >= REJECTIONS_LIMIT)
        adopt_draft(memo, frame->pc, frame->sp, ends_stack);
    empty_chain(memo->draft);
    memo->copied = 0;
}
