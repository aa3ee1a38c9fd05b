/* The backtrace loop. */
#include "local/plain.h"

#include "local/follow.h"
#include "local/hint.h"
#include "walk/find.h"

_Atomic uint8_t frame_hints[HINTS];

/* What it takes to work out steps. */
struct run {
    struct plain_walk *walk;
    struct memo *memo;
    struct cache_table table;
};

/* Why the inner loop stopped. */
enum pause {
    PAUSE_FULL,
    PAUSE_UNUSUAL,
    PAUSE_KNOWN_FRAME
};

/* Where a step leads. */
struct landing {
    uintptr_t anchor;
    uintptr_t pc;
    uintptr_t fp_slot;
};

/* Steps without waiting for the rule, if that turns out to describe the usual frame record. */
static ALWAYS_INLINE bool land_by_record(struct plain_frame *frame, struct cache_value rule,
                                         uint64_t usual, struct stack_bounds bounds,
                                         struct landing *landing)
{
    const struct cache_value record = rule_make(WORD_SIZE, RULE_BASE_IS_FP, (uint8_t)-1, 0);
    const uint64_t bits = UNUSUAL_BITS | rule_make(UINT32_MAX, 0, UINT8_MAX, 0).first;
    if ((rule.first & bits) != (usual | record.first) ||
        !frame_find_anchor(frame, record, bounds, &landing->anchor))
        return false;
    landing->pc = load_word(landing->anchor);
    landing->fp_slot = frame->fp;
    return true;
}

/* A 32-bit host has too few registers to compare the whole word at once. */
static ALWAYS_INLINE bool is_usual_with_offset(struct cache_value rule, uint64_t usual,
                                               uintptr_t offset)
{
    if (HOST_IS_64_BIT)
        return (rule.first & (UNUSUAL_BITS | UINT32_MAX)) == usual + offset;
    return LIKELY((uint32_t)rule.first == offset) &&
           LIKELY((uint32_t)((rule.first & UNUSUAL_BITS) >> 32) == (uint32_t)(usual >> 32));
}

/* Steps without waiting for the rule, if that turns out to be usual and to agree with the hint. */
static ALWAYS_INLINE bool land_by_hint(const struct run *run, struct plain_frame *frame,
                                       struct cache_value rule, uint64_t usual, uintptr_t last_slot,
                                       struct landing *landing)
{
    uintptr_t words = atomic_load_explicit(hint_for(frame->pc), memory_order_relaxed);
    /* With a copy for each use, the compiler cannot work the anchor out from the rule once it knows
     * that they agree, nor make the load wait for the anchor. */
    uintptr_t words_to_load = words;
    uintptr_t words_to_check = words;
    HIDE_VALUE(words_to_load);
    HIDE_VALUE(words_to_check);
    landing->anchor = frame->sp - WORD_SIZE + words * WORD_SIZE;
    if (UNLIKELY(words == HINT_NONE))
        return land_by_record(frame, rule, usual, run->walk->bounds, landing);
    if (UNLIKELY(!is_usual_with_offset(rule, usual, words_to_check * WORD_SIZE - WORD_SIZE)) ||
        UNLIKELY(landing->anchor > last_slot))
        return false;
    landing->pc = load_word(frame->sp - WORD_SIZE + words_to_load * WORD_SIZE);
    landing->fp_slot = frame_fp_slot_after(frame, rule, landing->anchor);
    return true;
}

/* Takes a rule with another guard as usual from now on, if that guard holds. */
static ALWAYS_INLINE bool change_guard(struct run *run, const struct cache_hit *hit,
                                       uintptr_t address, uint64_t *usual)
{
    unsigned guard = rule_guard(hit->value);
    struct plain_walk *walk = run->walk;
    if (!guard_holds(&local_space_storage, &walk->checked, hit, address, run->table.floor) &&
        (guard == GUARD_RANGE || !guard_check_module(&local_space_storage, &walk->checked, guard,
                                                     run->table.floor, walk->use)))
        return false;
    /* Each rule of a registration has to be checked for itself. */
    if (guard != GUARD_RANGE)
        *usual = usual_bits(guard);
    else if (run->memo)
        run->memo->has_ranges = true;
    return true;
}

static ALWAYS_INLINE bool land_by_rule(struct run *run, struct plain_frame *frame,
                                       const struct cache_hit *hit, uint64_t *usual,
                                       struct landing *landing)
{
    struct cache_value rule = hit->value;
    if (rule_has(rule, UNUSUAL_FLAGS & ~RULE_BASE_IS_FP) ||
        (usual_bits(rule_guard(rule)) != *usual &&
         !change_guard(run, hit, frame_lookup_address(frame), usual)))
        return false;
    if (HOST_CALL_PUSHES)
        hint_teach(frame->pc, rule_offset(rule), rule_has(rule, RULE_BASE_IS_FP),
                   thread_state.walks % WALKS_PER_CORRECTION == 0);
    if (!frame_find_anchor(frame, rule, run->walk->bounds, &landing->anchor))
        return false;
    landing->pc = load_word(landing->anchor) & host_return_address_mask();
    landing->fp_slot = frame_fp_slot_after(frame, rule, landing->anchor);
    return true;
}

/* The inner loop, which takes up to `count` steps.
 */
static ALWAYS_INLINE enum pause take_usual_steps(struct run *run, size_t count, const bool has_memo)
{
    const struct cache_table table = run->table;
    const uintptr_t last_slot = run->walk->bounds.top - WORD_SIZE;
    uint64_t usual = usual_bits(GUARD_NONE);
    const struct chain *kept = has_memo ? run->memo->kept : NULL;
    struct chain *draft = has_memo ? run->memo->draft : NULL;
    size_t place = has_memo ? draft->last : 0;
    struct plain_frame frame = run->walk->frame;
    void **next = run->walk->output.next;
    void **end = next + count;
    enum pause pause = PAUSE_FULL;
    do {
        struct cache_hit hit;
        struct landing landing;
        if (UNLIKELY(!table_get(&table, frame_lookup_address(&frame), &hit)) ||
            !((HOST_CALL_PUSHES &&
               LIKELY(land_by_hint(run, &frame, hit.value, usual, last_slot, &landing))) ||
              land_by_rule(run, &frame, &hit, &usual, &landing))) {
            pause = PAUSE_UNUSUAL;
            break;
        }
        if (has_memo)
            chain_write(draft, place++, &frame, hit.value, landing.anchor);
        *next++ = pointer_to(frame.pc);
        frame.fp_slot = landing.fp_slot;
        frame.pc = landing.pc;
        frame.sp = landing.anchor + cfa_distance(hit.value);
        if (has_memo && UNLIKELY(chain_find(kept, &frame, &(size_t){0}))) {
            pause = PAUSE_KNOWN_FRAME;
            break;
        }
    } while (next != end);
    if (has_memo)
        draft->last = place;
    run->walk->frame = frame;
    run->walk->output.next = next;
    return pause;
}

static NOINLINE enum pause take_steps_with_memo(struct run *run, size_t count)
{
    return take_usual_steps(run, count, true);
}

static NOINLINE enum pause take_steps_without_memo(struct run *run, size_t count)
{
    return take_usual_steps(run, count, false);
}

static void close_memo(struct run *run, bool ends_stack)
{
    if (run->memo)
        memo_close(run->memo, &run->walk->frame, ends_stack);
    run->memo = NULL;
}

/* Returns how many steps can be drafted. If that is none, the walk goes on without its memo. */
static size_t prepare_memo(struct run *run)
{
    size_t room = run->memo ? memo_prepare(run->memo) : 0;
    if (room == 0)
        close_memo(run, false);
    return room;
}

static ALWAYS_INLINE struct stack_bounds bounds_of(const struct window *window)
{
    return (struct stack_bounds){(uintptr_t)window->base, (uintptr_t)window->base + window->length};
}

/* Finds bounds that hold both the sp and `address`. */
static NOINLINE bool find_bounds(struct plain_walk *walk, uintptr_t address)
{
    struct window window = window_in_place(walk->bounds.low, walk->bounds.top - walk->bounds.low);
    if (address < walk->frame.sp || !stack_find_window(NULL, address, &window) ||
        window.base > walk->frame.sp)
        return false;
    walk->bounds = bounds_of(&window);
    return true;
}

static bool reach(struct run *run, uintptr_t slot)
{
    struct plain_walk *walk = run->walk;
    if (frame_has_slot(&walk->frame, slot, walk->bounds))
        return true;
    close_memo(run, false);
    return find_bounds(walk, slot) && frame_has_slot(&walk->frame, slot, walk->bounds);
}

/* Finds the rule whatever it takes. A memo holds only what is as good as the cache. */
static bool find_any_rule(struct run *run, struct cache_value *rule)
{
    unspool_space *space = local_space();
    struct plain_walk *walk = run->walk;
    int result =
        rule_find(space, &walk->checked, frame_lookup_address(&walk->frame), walk->use, rule);
    uint64_t floor = run->table.floor;
    run->table = cache_view(&space->cache);
    if (result <= 0 || run->table.floor != floor)
        close_memo(run, false);
    return result >= 0;
}

/* For a return address, a declared frame record is one more plain rule. */
static struct cache_value as_plain(struct cache_value rule, struct plain_walk *walk)
{
    const struct frame_record *record = &HOST_ARCH.frame_records[0];
    if (!rule_has(rule, RULE_SPECIAL) || rule_action(rule, false) != ACTION_FRAME_RECORD ||
        record->slot != SLOT_FP || !frame_load_fp(&walk->frame, walk->bounds) ||
        !may_be_frame_record(walk->frame.fp, walk->frame.sp, WORD_SIZE))
        return rule;
    int anchor = (int)record->return_address;
    struct cache_value plain = rule_make((uint32_t)(anchor * (int)WORD_SIZE), RULE_BASE_IS_FP,
                                         (uint8_t)(record->previous - anchor),
                                         (uint64_t)(record->cfa - anchor) * WORD_SIZE);
    return rule_guarded(plain, rule_guard(rule));
}

static bool is_outermost(struct cache_value rule)
{
    return rule_has(rule, RULE_SPECIAL) && rule_action(rule, false) == ACTION_OUTERMOST;
}

/* Takes one step that the inner loop would not. Returns 1, 0 at the outermost frame, or -1 if it
 * takes a cursor. */
static NOINLINE int take_unusual_step(struct run *run)
{
    struct plain_walk *walk = run->walk;
    struct plain_frame *frame = &walk->frame;
    struct cache_value rule;
    if (!find_any_rule(run, &rule))
        return -1;
    if (is_outermost(rule)) {
        *walk->output.next++ = pointer_to(frame->pc);
        close_memo(run, rule_guard(rule) == GUARD_NONE);
        return 0;
    }
    rule = as_plain(rule, walk);
    uintptr_t anchor;
    if (rule_has(rule, UNUSUAL_FLAGS & ~(RULE_BASE_IS_FP | RULE_REALIGNED)) ||
        (!frame_find_anchor(frame, rule, walk->bounds, &anchor) && !reach(run, anchor)))
        return -1;
    uintptr_t pc_slot =
        rule_has(rule, RULE_REALIGNED) ? load_word(anchor) - cfa_distance(rule) : anchor;
    if (!reach(run, pc_slot))
        return -1;
    if (prepare_memo(run) > 0 && chain_add(run->memo->draft, frame, rule, anchor, pc_slot))
        run->memo->has_ranges |= rule_guard(rule) == GUARD_RANGE;
    else
        close_memo(run, false);
    *walk->output.next++ = pointer_to(frame->pc);
    frame_leave(frame, rule, anchor, pc_slot);
    return 1;
}

/* Tells whether the inner loop could do anything with the frame. If not, what has been followed
 * need not be copied for it. */
static bool seems_plain(const struct run *run)
{
    struct cache_hit hit;
    return table_get(&run->table, frame_lookup_address(&run->walk->frame), &hit) &&
           !rule_has(hit.value, RULE_SPECIAL);
}

/* Nearly every walk ends so, which is worth sparing it the general path. */
static ALWAYS_INLINE bool is_plainly_outermost(const struct run *run)
{
    struct cache_hit hit;
    return table_probe(&run->table, frame_lookup_address(&run->walk->frame), 0, &hit) &&
           is_outermost(hit.value) && rule_guard(hit.value) == GUARD_NONE;
}

static ALWAYS_INLINE enum pause take_some_steps(struct run *run)
{
    const struct output *output = &run->walk->output;
    size_t count = (size_t)(output->end - output->next);
    if (run->memo && run->memo->followed_to != 0 && !seems_plain(run))
        return PAUSE_UNUSUAL;
    size_t room = prepare_memo(run);
    return room > 0 ? take_steps_with_memo(run, min_size(count, room))
                    : take_steps_without_memo(run, count);
}

/* Goes on from a frame that the memo has not got past. */
static ALWAYS_INLINE int work_out_steps(struct run *run)
{
    struct plain_walk *walk = run->walk;
    for (bool is_memo_tried = true;; is_memo_tried = false) {
        if (walk->frame.pc == 0)
            return 0;
        is_memo_tried &= walk->output.next != walk->output.end;
        if (!output_make_room(&walk->output))
            return UNSPOOL_ERROR_TRUNCATED;
        if (run->memo && !is_memo_tried) {
            if (memo_follow(run->memo, walk)) {
                close_memo(run, true);
                return 0;
            }
            if (walk->output.next == walk->output.end || walk->frame.pc == 0)
                continue;
        }
        if (take_some_steps(run) != PAUSE_UNUSUAL || walk->frame.pc == 0)
            continue;
        if (is_plainly_outermost(run)) {
            *walk->output.next++ = pointer_to(walk->frame.pc);
            close_memo(run, true);
            return 0;
        }
        int result = take_unusual_step(run);
        if (result <= 0)
            return result < 0 ? PLAIN_NEEDS_CURSOR : 0;
    }
}

static NOINLINE int run_after_memo(struct plain_walk *walk, struct memo *memo)
{
    struct run run = {.walk = walk, .memo = memo, .table = cache_view(&local_space()->cache)};
    if (memo && memo->floor != run.table.floor)
        close_memo(&run, false);
    thread_state.walks++;
    int result = work_out_steps(&run);
    close_memo(&run, false);
    return result;
}

int plain_run(struct plain_walk *walk)
{
    const struct cache *cache = &local_space()->cache;
    struct window window;
    if (UNLIKELY(!stack_find_known(walk->frame.sp, &window)))
        return find_bounds(walk, walk->frame.sp) ? run_after_memo(walk, NULL) : PLAIN_NEEDS_CURSOR;
    walk->bounds = bounds_of(&window);
    /* A user's cache may be there to keep nothing. */
    if (UNLIKELY(atomic_load_explicit(&cache->plugin, memory_order_relaxed)))
        return run_after_memo(walk, NULL);
    struct memo *memo = memo_open(cache, walk->bounds.top,
                                  atomic_load_explicit(&cache->floor, memory_order_acquire));
    if (!memo || !memo_has_fresh_start(memo) || !memo_follow(memo, walk))
        return run_after_memo(walk, memo);
    memo_close(memo, &walk->frame, true);
    return 0;
}
