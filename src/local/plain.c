/* The backtrace loop. */
#include "local/plain.h"

#include "local/local.h"
#include "local/stack.h"
#include "walk/find.h"

#define WORD_SIZE sizeof(uintptr_t)

/* A rule with any of these leaves the inner loop. So does one with a new guard. */
enum {
    UNUSUAL_FLAGS = 0xff & ~(RULE_BASE_IS_FP | RULE_SAVES_UPWARD | RULE_PARTIAL)
};
#define UNUSUAL_BITS ((uint64_t)UNUSUAL_FLAGS << 32 | (uint64_t)0xffff << 48)

/* Why the inner loop stopped. */
enum pause {
    PAUSE_FULL,
    PAUSE_UNUSUAL,
    PAUSE_KNOWN_FRAME
};

struct run {
    struct plain_walk *walk;
    struct output *output;
    struct cache_table table;
    uintptr_t top;  /* The end of the window. */
    unsigned guard; /* One that is known to hold. */
    struct memo *memo;
};

static ALWAYS_INLINE uintptr_t load_word(uintptr_t address)
{
    uintptr_t word;
    memcpy(&word, pointer_to(address), sizeof word);
    return word;
}

static ALWAYS_INLINE uintptr_t lookup_address(uintptr_t pc)
{
    return (pc & ~(uintptr_t)HOST_MODE_BITS) - 1;
}

/* Slots are at or above the sp, which is in the window. That also makes each step progress. */
static ALWAYS_INLINE bool is_in_frame(uintptr_t slot, uintptr_t sp, uintptr_t top)
{
    return slot >= sp && slot <= top - WORD_SIZE;
}

static ALWAYS_INLINE uintptr_t anchor_of(struct cache_value rule, const struct plain_frame *frame)
{
    uintptr_t base = rule_has(rule, RULE_BASE_IS_FP) ? frame->fp : frame->sp;
    return base + (uintptr_t)(intptr_t)rule_offset(rule);
}

static ALWAYS_INLINE uintptr_t fp_slot_of(struct cache_value rule, uintptr_t anchor)
{
    return anchor + (uintptr_t)(intptr_t)rule_fp_position(rule) * WORD_SIZE;
}

static ALWAYS_INLINE struct memo_step *draft_step(struct memo_chain *draft, unsigned place,
                                                  const struct plain_frame *frame,
                                                  struct cache_value rule, uintptr_t pc_slot,
                                                  uintptr_t fp_slot, uintptr_t top)
{
    struct memo_step *step = &draft->steps[place];
    step->pc = frame->pc;
    step->fp = frame->fp;
    step->sp = (int32_t)(frame->sp - top);
    step->pc_slot = (int32_t)(pc_slot - top);
    step->fp_slot = (int32_t)(fp_slot - top);
    step->guard = (uint16_t)rule_guard(rule);
    step->checks = rule_flags(rule) & RULE_BASE_IS_FP ? STEP_USES_FP : 0;
    draft->index[memo_index_of((int32_t)(frame->sp - top))] = (uint8_t)place;
    return step;
}

static ALWAYS_INLINE void leave_frame(struct plain_frame *frame, struct cache_value rule,
                                      uintptr_t pc_slot, uintptr_t fp_slot)
{
    uintptr_t saved_fp = load_word(fp_slot);
    frame->pc = load_word(pc_slot) & host_return_address_mask();
    frame->sp = pc_slot + rule_cfa_distance(rule);
    frame->fp = fp_slot == pc_slot ? frame->fp : saved_fp;
}

/* The inner loop. It has no call in it, so its state stays in registers. */
static ALWAYS_INLINE enum pause take_usual_steps(struct run *run, const bool has_memo)
{
    const struct cache_table table = run->table;
    const uint64_t usual = (uint64_t)run->guard << 48;
    const uintptr_t top = run->top;
    const struct memo_chain *kept = has_memo ? run->memo->kept : NULL;
    struct memo_chain *draft = has_memo ? run->memo->draft : NULL;
    unsigned place = has_memo ? draft->last : 0;
    struct plain_frame frame = run->walk->frame;
    void **next = run->output->next;
    void **end = run->output->end;
    if (has_memo)
        end = next + min_size((size_t)(end - next), MEMO_STEPS - 1 - place);

    enum pause pause = PAUSE_FULL;
    while (next != end) {
        struct cache_value rule;
        pause = PAUSE_UNUSUAL;
        if (UNLIKELY(!table_get(&table, lookup_address(frame.pc), &rule) ||
                     (rule.first & UNUSUAL_BITS) != usual))
            break;
        uintptr_t pc_slot = anchor_of(rule, &frame);
        uintptr_t fp_slot = fp_slot_of(rule, pc_slot);
        if (UNLIKELY(!is_in_frame(pc_slot, frame.sp, top) || !is_in_frame(fp_slot, frame.sp, top)))
            break;
        if (has_memo)
            draft_step(draft, place++, &frame, rule, pc_slot, fp_slot, top);
        *next++ = pointer_to(frame.pc);
        leave_frame(&frame, rule, pc_slot, fp_slot);
        pause = PAUSE_KNOWN_FRAME;
        if (has_memo && memo_find(kept, frame.pc, (int32_t)(frame.sp - top)))
            break;
        pause = PAUSE_FULL;
    }
    if (has_memo)
        draft->last = place;
    run->walk->frame = frame;
    run->output->next = next;
    return pause;
}

static NOINLINE enum pause take_steps_with_memo(struct run *run)
{
    return take_usual_steps(run, true);
}

static NOINLINE enum pause take_steps_without_memo(struct run *run)
{
    return take_usual_steps(run, false);
}

static void close_memo(struct run *run)
{
    if (run->memo)
        memo_close(run->memo, &run->walk->frame);
    run->memo = NULL;
}

/* Makes sure that the window runs from the sp to `slot`. */
static bool reach(struct run *run, uintptr_t slot)
{
    struct plain_walk *walk = run->walk;
    if (is_in_frame(slot, walk->frame.sp, run->top))
        return true;
    struct window window = walk->window;
    if (slot < walk->frame.sp || !stack_find_window(NULL, slot, &window) ||
        window.base > walk->frame.sp)
        return false;
    close_memo(run);
    walk->window = window;
    run->top = (uintptr_t)window.base + window.length;
    return is_in_frame(slot, walk->frame.sp, run->top);
}

/* Finds the rule whatever it takes. A memo holds only what is as good as the cache. */
static bool find_unusual_rule(struct run *run, struct cache_value *rule)
{
    unspool_space *space = local_space();
    struct plain_walk *walk = run->walk;
    int result = rule_find(space, &walk->checked, lookup_address(walk->frame.pc), walk->use, rule);
    uint64_t floor = run->table.floor;
    run->table = cache_view(&space->cache);
    bool is_settled = result > 0 && run->table.floor == floor;
    if (!is_settled)
        close_memo(run);
    run->guard = is_settled && rule_guard(*rule) != GUARD_RANGE ? rule_guard(*rule) : GUARD_NONE;
    return result >= 0;
}

static void draft_unusual_step(struct run *run, struct cache_value rule, uintptr_t pc_slot,
                               uintptr_t fp_slot)
{
    struct memo *memo = run->memo;
    bool loads_cfa = rule_has(rule, RULE_REALIGNED);
    bool fits = !loads_cfa ||
                (rule_has(rule, RULE_BASE_IS_FP) && rule_offset(rule) == (int8_t)rule_offset(rule));
    if (!fits || !memo_prepare(memo)) {
        close_memo(run);
        return;
    }
    struct memo_step *step = draft_step(memo->draft, memo->draft->last++, &run->walk->frame, rule,
                                        pc_slot, fp_slot, run->top);
    step->cfa_offset = (int8_t)rule_offset(rule);
    step->checks |=
        (loads_cfa ? STEP_LOADS_CFA : 0) | (step->guard != GUARD_NONE ? STEP_ENTERS_MODULE : 0);
    memo->has_ranges |= step->guard == GUARD_RANGE;
}

/* Takes one step that the inner loop would not. Returns 1, 0 at the outermost frame, or -1 if it
 * takes a cursor. */
static int take_unusual_step(struct run *run)
{
    struct plain_frame *frame = &run->walk->frame;
    struct cache_value rule;
    if (!find_unusual_rule(run, &rule))
        return -1;
    if (rule_has(rule, RULE_SPECIAL) && rule_action(rule, false) == ACTION_OUTERMOST) {
        *run->output->next++ = pointer_to(frame->pc);
        return 0;
    }
    uintptr_t anchor = anchor_of(rule, frame);
    if (rule_has(rule, UNUSUAL_FLAGS & ~RULE_REALIGNED) || !reach(run, anchor))
        return -1;
    uintptr_t pc_slot =
        rule_has(rule, RULE_REALIGNED) ? load_word(anchor) - rule_cfa_distance(rule) : anchor;
    uintptr_t fp_slot = rule_fp_position(rule) ? fp_slot_of(rule, anchor) : pc_slot;
    if (!reach(run, pc_slot) || !reach(run, fp_slot) ||
        (fp_slot == pc_slot && rule_fp_position(rule)))
        return -1;
    if (run->memo)
        draft_unusual_step(run, rule, pc_slot, fp_slot);
    *run->output->next++ = pointer_to(frame->pc);
    leave_frame(frame, rule, pc_slot, fp_slot);
    return 1;
}

/* Returns true if the memo took the walk on by a frame or more. */
static bool follow_memo(struct run *run)
{
    struct plain_walk *walk = run->walk;
    struct output *output = run->output;
    unsigned place =
        memo_find(run->memo->kept, walk->frame.pc, (int32_t)(walk->frame.sp - run->top));
    if (!place)
        return false;
    size_t count = memo_follow(run->memo, place, &walk->frame, output->next,
                               (size_t)(output->end - output->next), &walk->checked, walk->use);
    output->next += count;
    /* The next step may enter another module than the last one that was followed. */
    run->guard = GUARD_NONE;
    return count > 0;
}

/* Most walks end so, straight after the memo. */
static bool ends_here(const struct run *run)
{
    struct cache_value rule;
    return table_get(&run->table, lookup_address(run->walk->frame.pc), &rule) &&
           rule_flags(rule) == RULE_SPECIAL && rule_guard(rule) == GUARD_NONE &&
           rule_action(rule, false) == ACTION_OUTERMOST;
}

static int take_steps(struct run *run)
{
    const struct plain_frame *frame = &run->walk->frame;
    enum pause pause = PAUSE_FULL;
    for (;;) {
        if (frame->pc == 0)
            return 0;
        if (!output_make_room(run->output))
            return UNSPOOL_ERROR_TRUNCATED;
        if (pause != PAUSE_UNUSUAL && run->memo && follow_memo(run) &&
            run->output->next == run->output->end)
            continue;
        if (frame->pc == 0)
            return 0;
        if (ends_here(run)) {
            *run->output->next++ = pointer_to(frame->pc);
            return 0;
        }
        if (pause == PAUSE_UNUSUAL) {
            int result = take_unusual_step(run);
            if (result <= 0)
                return result < 0 ? PLAIN_NEEDS_CURSOR : 0;
            pause = PAUSE_FULL;
            continue;
        }
        if (run->memo && !memo_prepare(run->memo))
            close_memo(run);
        pause = run->memo ? take_steps_with_memo(run) : take_steps_without_memo(run);
    }
}

int plain_run(struct plain_walk *walk, struct output *output)
{
    const struct cache *cache = &local_space()->cache;
    bool is_known = stack_find_known(walk->frame.sp, &walk->window);
    if (!is_known && !stack_find_window(NULL, walk->frame.sp, &walk->window))
        return PLAIN_NEEDS_CURSOR;
    struct run run = {.walk = walk,
                      .output = output,
                      .table = cache_view(cache),
                      .top = (uintptr_t)walk->window.base + walk->window.length};
    /* A user's cache may be there to keep nothing. */
    if (is_known && !atomic_load_explicit(&cache->plugin, memory_order_relaxed))
        run.memo = memo_open(cache, run.top, run.table.floor);
    int result = take_steps(&run);
    close_memo(&run);
    return result;
}
