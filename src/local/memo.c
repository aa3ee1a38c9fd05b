/* Follows a memo, keeps it up to date, and lends memos to threads from a fixed pool. */
#include "local/memo.h"

#include "local/local.h"
#include "local/stack.h"

#include <unistd.h>

enum {
    MEMO_POOL_SIZE = 24,
    /* A short walk, such as a handler's own frames, displaces a long chain only if it persists. */
    REJECTIONS_LIMIT = 8,
};

static struct memo memo_pool[MEMO_POOL_SIZE];
static atomic_uint memos_dealt;

/* Following a chain compares slots that the program may not have written since. The outcome is
 * right either way, but valgrind's memcheck would report it. */
static bool is_under_memcheck(void)
{
    static const char name[] = "LD_PRELOAD=";
    for (char **entry = environ; entry && *entry; entry++)
        if (strncmp(*entry, name, sizeof name - 1) == 0)
            return strstr(*entry, "vgpreload_memcheck") != NULL;
    return false;
}

/* Memos go round in turn, so threads share one only when there are more threads than memos. */
static NOINLINE void deal_memo(void)
{
    enum {
        UNKNOWN,
        USABLE,
        UNUSABLE
    };
    static atomic_uint verdict;
    if (atomic_load_explicit(&verdict, memory_order_relaxed) == UNKNOWN)
        atomic_store_explicit(&verdict, is_under_memcheck() ? UNUSABLE : USABLE,
                              memory_order_relaxed);
    if (atomic_load_explicit(&verdict, memory_order_relaxed) == UNUSABLE)
        return;
    unsigned turn = atomic_fetch_add_explicit(&memos_dealt, 1, memory_order_relaxed);
    thread_state.memo = (uint8_t)(turn % MEMO_POOL_SIZE + 1);
}

static void forget(struct memo *memo)
{
    memo->kept = &memo->chains[0];
    memo->draft = &memo->chains[1];
    memo->kept->first = memo->kept->last = MEMO_HEADROOM;
    memo->has_ranges = false;
}

struct memo *memo_open(const struct cache *cache, uintptr_t top, uint64_t floor)
{
    /* A thread's first walk goes without, since many threads make only one. */
    unsigned number = thread_state.memo;
    if (UNLIKELY(number - 1 >= MEMO_POOL_SIZE)) {
        if (number == 0)
            thread_state.memo = UINT8_MAX;
        else
            deal_memo();
        return NULL;
    }
    struct memo *memo = &memo_pool[number - 1];
    /* Acquire: pairs with memo_close. The holder may be another thread, or the walk that this
     * signal interrupted, or one that a handler jumped out of. None is waited for. */
    if (UNLIKELY(atomic_exchange_explicit(&memo->is_taken, true, memory_order_acquire))) {
        deal_memo();
        return NULL;
    }
    uint64_t range_changes = atomic_load_explicit(&cache->range_changes, memory_order_acquire);
    if (UNLIKELY(memo->top != top || memo->floor != floor ||
                 (memo->has_ranges && memo->range_changes != range_changes)))
        forget(memo);
    memo->top = top;
    memo->floor = floor;
    memo->range_changes = range_changes;
    memo->draft->first = memo->draft->last = MEMO_HEADROOM;
    memo->followed_from = memo->followed_to = 0;
    return memo;
}

static ALWAYS_INLINE uintptr_t load_slot(uintptr_t top, int32_t slot)
{
    uintptr_t word;
    memcpy(&word, pointer_to(top + (uintptr_t)(intptr_t)slot), sizeof word);
    return word;
}

/* Returns the frame pointer at step `to`, given that it was `fp` at step `from`. */
static ALWAYS_INLINE uintptr_t fp_after(uintptr_t top, const struct memo_step *from,
                                        const struct memo_step *to, uintptr_t fp)
{
    while (to-- != from)
        if (to->fp_slot != to->pc_slot)
            return load_slot(top, to->fp_slot);
    return fp;
}

static bool module_is_current(const struct memo *memo, unsigned guard,
                              struct checked_modules *checked, enum module_use use)
{
    return guard == GUARD_NONE || guard == GUARD_RANGE ||
           guard_is_checked(checked, guard, memo->floor) ||
           guard_check_module(&local_space_storage, checked, guard, memo->floor, use);
}

size_t memo_follow(struct memo *memo, unsigned place, struct plain_frame *frame, void **pcs,
                   size_t room, struct checked_modules *checked, enum module_use use)
{
    const uintptr_t top = memo->top;
    const uintptr_t mask = host_return_address_mask();
    const struct memo_step *start = &memo->kept->steps[place];
    const struct memo_step *end = start + min_size(memo->kept->last - place, room);
    const struct memo_step *step = start;
    const struct memo_step *fp_step = start; /* Where the frame pointer is `fp`. */
    uintptr_t fp = frame->fp;
    if (!module_is_current(memo, start->guard, checked, use))
        return 0;
    for (uintptr_t pc = start->pc; step != end; step++) {
        if (UNLIKELY(step->checks)) {
            if (step->checks & STEP_USES_FP) {
                fp = fp_after(top, fp_step, step, fp);
                fp_step = step;
                if (fp != step->fp)
                    break;
            }
            if ((step->checks & STEP_LOADS_CFA) &&
                load_slot(fp, step->cfa_offset) != top + (uintptr_t)(intptr_t)step[1].sp)
                break;
            if ((step->checks & STEP_ENTERS_MODULE) &&
                !module_is_current(memo, step->guard, checked, use))
                break;
        }
        uintptr_t next = load_slot(top, step->pc_slot) & mask;
        if (UNLIKELY(next != step[1].pc))
            break;
        *pcs++ = pointer_to(pc);
        pc = next;
    }
    *frame = (struct plain_frame){step->pc, top + (uintptr_t)(intptr_t)step->sp,
                                  fp_after(top, fp_step, step, fp)};
    size_t count = (size_t)(step - start);
    if (memo->followed_to != place)
        memo->followed_from = place;
    memo->followed_to = place + (unsigned)count;
    return count;
}

/* Copies steps to `place` in another chain, where they meet a new neighbour. */
static void copy_steps(struct memo_chain *to, unsigned place, const struct memo_step *steps,
                       unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        to->steps[place + i] = steps[i];
        to->index[memo_index_of(steps[i].sp)] = (uint8_t)(place + i);
    }
}

/* Whether a step enters a module depends on the one before it. */
static void mark_join(struct memo_step *step)
{
    if (step->guard != GUARD_NONE)
        step->checks |= STEP_ENTERS_MODULE;
}

static unsigned followed_count(const struct memo *memo)
{
    return memo->followed_to - memo->followed_from;
}

bool memo_prepare(struct memo *memo)
{
    struct memo_chain *draft = memo->draft;
    unsigned count = followed_count(memo);
    /* There must be room for the new step, and for the frame that it leads to. */
    if (draft->last + count + 2 > MEMO_STEPS)
        return false;
    if (count > 0) {
        copy_steps(draft, draft->last, &memo->kept->steps[memo->followed_from], count);
        mark_join(&draft->steps[draft->last]);
        draft->last += count;
    }
    memo->followed_from = memo->followed_to = 0;
    return true;
}

static void adopt_draft(struct memo *memo, const struct plain_frame *frame)
{
    struct memo_chain *draft = memo->draft;
    const struct memo_chain *kept = memo->kept;
    if (2 * (draft->last - draft->first) < kept->last - kept->first &&
        ++memo->rejections < REJECTIONS_LIMIT)
        return;
    draft->steps[draft->last] =
        (struct memo_step){.pc = frame->pc, .sp = (int32_t)(frame->sp - memo->top)};
    memo->draft = memo->kept;
    memo->kept = draft;
    memo->rejections = 0;
}

/* Joins the draft to what was followed after it, by copying whichever is shorter. */
static void keep_walk(struct memo *memo, const struct plain_frame *frame)
{
    struct memo_chain *kept = memo->kept;
    unsigned drafted = memo->draft->last - memo->draft->first;
    unsigned followed = followed_count(memo);
    if (followed > 0)
        memo->rejections = 0;
    if (drafted == 0)
        return;
    /* Place 0 stays empty, so that memo_find can mean "none" by it. */
    if (followed > 0 && drafted < memo->followed_from &&
        drafted <= kept->last - memo->followed_from) {
        kept->first = memo->followed_from - drafted;
        copy_steps(kept, kept->first, &memo->draft->steps[memo->draft->first], drafted);
        mark_join(&kept->steps[memo->followed_from]);
    } else if (followed == 0 || memo_prepare(memo)) {
        adopt_draft(memo, frame);
    } else {
        /* The draft alone is worth more than a chain that no longer starts where walks do. */
        const struct memo_step *join = &kept->steps[memo->followed_from];
        memo->rejections = REJECTIONS_LIMIT;
        adopt_draft(memo, &(struct plain_frame){.pc = join->pc,
                                                .sp = memo->top + (uintptr_t)(intptr_t)join->sp});
    }
}

void memo_close(struct memo *memo, const struct plain_frame *frame)
{
    keep_walk(memo, frame);
    atomic_store_explicit(&memo->is_taken, false, memory_order_release);
}
