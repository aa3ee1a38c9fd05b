/* The outer loop of a backtrace: the memo, the inner loop, and the steps that neither can take. */
#include "local/backtrace/fast_loop.h"

#include "local/backtrace/follow.h"
#include "local/backtrace/records.h"
#include "local/backtrace/usual_steps.h"
#include "local/stack/trust.h"
#include "walk/caller.h"
#include "walk/find.h"

/* What a step that leaves more to do returns, beside the results of fast_loop_run. */
enum {
    STEPPED = FAST_LOOP_FOUND_CONTEXT + 1,
    AT_MEMO
};

static void close_memo(struct run *run, bool ends_stack)
{
    if (run->memo)
        memo_close(run->memo, &run->walk->frame, ends_stack, run->record);
    run->memo = NULL;
    run->seam_sp = 0;
}

/* Returns how many steps can be drafted. If that is none, the walk goes on without its memo. */
static size_t prepare_memo(struct run *run)
{
    size_t room = memo_prepare(run->memo);
    if (room == 0)
        close_memo(run, false);
    return room;
}

/* Takes the memo that suits the stack which the walk is on. One that is neither the thread's own
 * nor has been walked to its root, such as an alternate signal stack, gets none. */
static ALWAYS_INLINE void open_memo(struct run *run)
{
    const struct cache *cache = &local_space()->cache;
    const struct fast_walk *walk = run->walk;
    uintptr_t origin = walk->bounds.top;
    run->memo = NULL;
    run->record = NULL;
    if (UNLIKELY(!walk->is_live))
        return;
    if (UNLIKELY(origin != local_thread.top)) {
        uintptr_t page = stack_page_below(walk->bounds.low + 1);
        run->record = stack_record_obtain(page);
        origin = page + atomic_load_explicit(&run->record->root, memory_order_relaxed);
        if (origin == page)
            return;
    }
    run->memo = memo_open(cache, run->record, origin, &run->token);
}

/* Readies the memo, if there is one, for steps by the run's view of the table. */
static void start_using_memo(struct run *run)
{
    const struct memo *memo = run->memo;
    run->seam_sp = memo && memo_expects_seam(memo) ? memo->kept->sps[memo->seam] : 0;
    if (memo && memo->floor != run->table.floor)
        close_memo(run, false);
}

/* The root only aligns one stack's chain with another's, so the furthest frame so far will do. */
static void note_root(const struct run *run, bool is_outermost)
{
    const struct fast_walk *walk = run->walk;
    uintptr_t root = walk->frame.sp - stack_page_below(walk->bounds.low + 1);
    unsigned old = atomic_load_explicit(&run->record->root, memory_order_relaxed);
    if (root <= UINT32_MAX && (is_outermost ? root != old : root > old))
        atomic_store_explicit(&run->record->root, (unsigned)root, memory_order_relaxed);
}

/* Keeps what the walk has learned of its stack. */
static void leave_stack(struct run *run, bool is_outermost)
{
    close_memo(run, false);
    if (run->record)
        note_root(run, is_outermost);
    run->record = NULL;
}

static NOINLINE int find_guarded_rule(struct run *run, uintptr_t address, struct cache_value *rule)
{
    unspool_space *space = local_space();
    enum module_use use = use_of(run->walk);
    int result = 1;
    if (!guarded_get(space, &run->walk->checked, use, address, address, rule) ||
        rule_flags(*rule) > RULE_SPECIAL)
        result = (run->walk->is_under_cursor ? rule_compute_usual : rule_compute)(
            space, address, use, &run->probed, rule);
    uint64_t floor = run->table.floor;
    run->table = cache_view(&space->cache);
    if (run->table.floor != floor)
        close_memo(run, false);
    return result;
}

/* Finds the rule whatever it takes. Returns as rule_find does. */
static ALWAYS_INLINE int find_any_rule(struct run *run, uintptr_t address, struct cache_value *rule)
{
    struct cache_hit hit;
    if (!table_probe(&run->table, address, 0, &hit) || rule_guard(hit.value) != GUARD_NONE ||
        rule_flags(hit.value) > RULE_SPECIAL)
        return find_guarded_rule(run, address, rule);
    *rule = hit.value;
    return 1;
}

/* Ties the memo to whatever could make a rule stale. Returns false if that cannot be watched. */
static COLD bool watch_guard(struct run *run, unsigned guard)
{
    struct memo *memo = run->memo;
    memo->has_ranges |= guard == GUARD_RANGE;
    if (guard == GUARD_VACANT)
        return false;
    if (guard == GUARD_RANGE || memo->loader_epoch != 0)
        return true;
    /* The module has to be there after the epoch is read. */
    uint64_t epoch = loader_epoch();
    if (guard_check_module(&local_space_storage, &run->walk->checked, guard, run->table.floor,
                           use_of(run->walk)))
        memo->loader_epoch = epoch;
    return memo->loader_epoch != 0;
}

/* For a return address, a declared frame record is one more plain rule. */
static struct cache_value as_plain(struct cache_value rule, struct fast_walk *walk)
{
    const struct frame_record *record = &HOST_ARCH.frame_records[0];
    if (rule_action(rule, false) != ACTION_FRAME_RECORD || record->slot != SLOT_FP ||
        !frame_load_fp(&walk->frame, walk->bounds) ||
        !may_be_frame_record(walk->frame.fp, walk->frame.sp, WORD_SIZE))
        return rule;
    int anchor = (int)record->return_address;
    struct cache_value plain = rule_make((uint32_t)(anchor * (int)WORD_SIZE), RULE_BASE_IS_FP,
                                         (uint8_t)(record->previous - anchor),
                                         (uint64_t)(record->cfa - anchor) * WORD_SIZE);
    return rule_guarded(plain, rule_guard(rule));
}

NOINLINE bool fast_walk_widen(struct fast_walk *walk, uintptr_t slot)
{
    return !walk->is_live && stack_check_up_to(&walk->bounds.top, slot);
}

static bool is_outermost(struct cache_value rule)
{
    return rule_has(rule, RULE_SPECIAL) && rule_action(rule, false) == ACTION_OUTERMOST;
}

/* Finds where any plain rule leads. Returns false if it takes a cursor. */
static NOINLINE bool find_slots(struct fast_walk *walk, struct plain_frame *frame,
                                struct cache_value rule, struct stack_bounds bounds,
                                uintptr_t *anchor, uintptr_t *pc_slot)
{
    if (rule_has(rule, UNUSUAL_FLAGS & ~(RULE_BASE_IS_FP | RULE_REALIGNED | RULE_INFERRED)) ||
        !frame_find_anchor(frame, rule, bounds, anchor))
        return false;
    *pc_slot = rule_has(rule, RULE_REALIGNED) ? load_word(*anchor) - sp_distance(rule) : *anchor;
    return frame_has_slot(frame, *pc_slot, bounds) &&
           (LIKELY(!rule_has(rule, RULE_INFERRED)) ||
            (may_fall_back(UNSPOOL_FALLBACK_INFERENCE) &&
             is_return_site(local_space(), &walk->checked,
                            load_word(*pc_slot) & host_return_address_mask())));
}

/* Returns the ucontext_t that a return to this frame would restore, or 0 if it is no trampoline. */
static uintptr_t find_signal_context(const struct plain_frame *frame, struct cache_value rule)
{
    unsigned index = rule_action(rule, false) - ACTION_TRAMPOLINE;
    if (!rule_has(rule, RULE_SPECIAL) || index >= HOST_ARCH.trampolines_count ||
        !(rule_is_described_signal_frame(rule) || may_fall_back(UNSPOOL_FALLBACK_TRAMPOLINE)))
        return 0;
    intptr_t offset = HOST_ARCH.trampolines[index].context_offset;
    return frame->sp + (uintptr_t)offset;
}

static bool load_saved(const struct fast_walk *walk, uintptr_t context, unsigned slot,
                       uintptr_t *value)
{
    uintptr_t address = context + HOST_ARCH.signal_context->offsets[slot] - 1;
    if (!frame_has_slot(&walk->frame, address, walk->bounds))
        return false;
    *value = load_word(address);
    return true;
}

/* Only a cursor looks up the pc of a late fault in the right place. */
static COLD bool may_be_past_fault(const struct fast_walk *walk, struct cache_value rule,
                                   uintptr_t context)
{
    const struct trampoline *trampoline =
        &HOST_ARCH.trampolines[rule_action(rule, false) - ACTION_TRAMPOLINE];
    intptr_t offset =
        trampoline->signal_offset ? trampoline->signal_offset : HOST_ARCH.late_faults->info_offset;
    uintptr_t address = context + (uintptr_t)offset;
    if (!frame_has_slot(&walk->frame, address, walk->bounds))
        return true;
    uintptr_t word = load_word(address);
    uint32_t signal;
    memcpy(&signal, &word, sizeof signal);
    return arch_reports_late(&HOST_ARCH, signal);
}

/* Steps the trampoline and the interrupted frame as one. If the second takes a cursor, that will
 * want all the registers of the first, so neither is stepped. */
static int cross_signal_frame(struct run *run, uintptr_t context)
{
    struct fast_walk *walk = run->walk;
    struct plain_frame frame = {0};
    if (pointer_to(context) == walk->sought_context)
        return FAST_LOOP_FOUND_CONTEXT;
    /* A handler's few frames are not worth the memo of the stack that it interrupted. */
    if (run->memo)
        memo_restart(run->memo);
    if (!load_saved(walk, context, SLOT_PC, &frame.pc) ||
        !load_saved(walk, context, SLOT_SP, &frame.sp) ||
        !load_saved(walk, context, SLOT_FP, &frame.fp))
        return FAST_LOOP_NEEDS_CURSOR;
    struct stack_bounds bounds = walk->bounds;
    bool changes_stack =
        frame.sp < context + HOST_ARCH.signal_context->size || frame.sp >= bounds.top;
    if (changes_stack) {
        /* Only a cursor watches for a circle, so this loop changes stack once at most. */
        struct window window;
        if (!walk->is_live || walk->has_changed_stack || !stack_find_known(frame.sp, &window))
            return FAST_LOOP_NEEDS_CURSOR;
        bounds = bounds_of(&window);
    }
    struct cache_value rule;
    uintptr_t anchor;
    uintptr_t pc_slot;
    if (find_any_rule(run, frame.pc & ~(uintptr_t)HOST_MODE_BITS, &rule) < 0 ||
        !find_slots(walk, &frame, rule, bounds, &anchor, &pc_slot) || load_word(pc_slot) == 0)
        return FAST_LOOP_NEEDS_CURSOR;
    *walk->output.next++ = pointer_to(walk->frame.pc);
    if (!output_make_room(&walk->output))
        return UNSPOOL_ERROR_TRUNCATED;
    *walk->output.next++ = pointer_to(frame.pc);
    if (changes_stack)
        close_memo(run, false);
    walk->frame.fp = frame.fp;
    walk->frame.fp_slot = 0;
    frame_leave(&walk->frame, rule, anchor, pc_slot);
    /* An epilogue has popped the frame pointer, and the signal may have written over its slot. */
    if (walk->frame.fp_slot < frame.sp - HOST_ARCH.red_zone)
        walk->frame.fp_slot = 0;
    walk->bounds = bounds;
    walk->has_changed_stack |= changes_stack;
    if (changes_stack && !walk->sought_context) {
        open_memo(run);
        start_using_memo(run);
    }
    return STEPPED;
}

/* Takes one step that the inner loop would not. Returns STEPPED, or as fast_loop_run does. */
static NOINLINE int take_unusual_step(struct run *run)
{
    struct fast_walk *walk = run->walk;
    struct plain_frame *frame = &walk->frame;
    struct cache_value rule;
    int result = find_any_rule(run, frame_lookup_address(frame), &rule);
    if (result < 0)
        return FAST_LOOP_NEEDS_CURSOR;
    uintptr_t context = find_signal_context(frame, rule);
    if (HOST_HAS_LATE_FAULTS && context && may_be_past_fault(walk, rule, context))
        return pointer_to(context) == walk->sought_context ? FAST_LOOP_FOUND_CONTEXT
                                                           : FAST_LOOP_NEEDS_CURSOR;
    if (context)
        return cross_signal_frame(run, context);
    /* A memo holds only what is as good as the cache. */
    if (run->memo &&
        (result == 0 || (rule_guard(rule) != GUARD_NONE && !watch_guard(run, rule_guard(rule)))))
        close_memo(run, false);
    if (is_outermost(rule)) {
        *walk->output.next++ = pointer_to(frame->pc);
        close_memo(run, true);
        return 0;
    }
    if (rule_has(rule, RULE_SPECIAL) && records_start_here(walk, rule)) {
        leave_stack(run, false);
        return records_follow(walk) ? STEPPED : FAST_LOOP_NEEDS_CURSOR;
    }
    if (rule_has(rule, RULE_SPECIAL))
        rule = as_plain(rule, walk);
    uintptr_t anchor = 0;
    uintptr_t pc_slot;
    if (!find_slots(walk, frame, rule, walk->bounds, &anchor, &pc_slot))
        return fast_walk_widen(walk, anchor) ? STEPPED : FAST_LOOP_NEEDS_CURSOR;
    if (is_drafting(run) && prepare_memo(run) != 0 &&
        !chain_add(run->memo->draft, frame, rule, anchor, pc_slot))
        close_memo(run, false);
    *walk->output.next++ = pointer_to(frame->pc);
    frame_leave(frame, rule, anchor, pc_slot);
    return STEPPED;
}

/* Tells whether the inner loop could do anything with the frame. If not, what has been followed
 * need not be copied for it. */
static bool seems_plain(const struct run *run)
{
    struct cache_hit hit;
    return table_find(&run->table, frame_lookup_address(&run->walk->frame), &hit) &&
           !rule_has(hit.value, RULE_SPECIAL);
}

static ALWAYS_INLINE enum pause take_some_steps(struct run *run)
{
    const struct output *output = &run->walk->output;
    size_t count = (size_t)(output->end - output->next);
    if (run->memo && run->memo->followed_to != 0 && !seems_plain(run))
        return PAUSE_UNUSUAL;
    size_t room = is_drafting(run) ? prepare_memo(run) : 0;
    enum pause pause = room > 0 ? take_steps_with_memo(run, min_size(count, room))
                                : take_steps_without_memo(run, count);
    return LIKELY(pause != PAUSE_FALSE_LANDING) ? pause : retake_good_steps(run);
}

static void begin_steps(struct run *run)
{
    run->table = cache_view(&local_space()->cache);
    start_using_memo(run);
    run->probed = 0;
    local_thread.walks++;
}

/* Goes on from a frame that the memo has not got past. Returns AT_MEMO at one that the memo has, or
 * as fast_loop_run does. */
static NOINLINE int work_out_steps(struct run *run)
{
    struct fast_walk *walk = run->walk;
    if (!run->table.sets)
        begin_steps(run);
    for (bool is_memo_tried = run->seam_sp == 0;; is_memo_tried = false) {
        if (walk->frame.pc == 0)
            return 0;
        is_memo_tried &= walk->output.next != walk->output.end;
        if (!output_make_room(&walk->output))
            return UNSPOOL_ERROR_TRUNCATED;
        if (walk->frame.sp >= run->seam_sp)
            run->seam_sp = 0;
        if (is_drafting(run) && !is_memo_tried &&
            chain_find(run->memo->kept, &walk->frame, &(size_t){0}))
            return AT_MEMO;
        if (take_some_steps(run) != PAUSE_UNUSUAL || walk->frame.pc == 0)
            continue;
        int result = take_unusual_step(run);
        if (result != STEPPED)
            return result;
    }
}

int fast_loop_run(struct fast_walk *walk)
{
    struct run run;
    run.walk = walk;
    run.table.sets = NULL;
    open_memo(&run);
    struct memo *memo = run.memo;
    for (bool is_at_memo = memo && !memo_expects_seam(memo);
         UNLIKELY(!is_at_memo) || UNLIKELY(!memo_follow(memo, walk)); is_at_memo = true) {
        int result = work_out_steps(&run);
        if (result != AT_MEMO) {
            leave_stack(&run, result == 0);
            return result;
        }
        memo = run.memo;
    }
    memo_close(memo, &walk->frame, true, run.record);
    if (UNLIKELY(run.record))
        note_root(&run, true);
    return 0;
}

int fast_loop_run_without_memo(struct fast_walk *walk)
{
    return work_out_steps(&(struct run){.walk = walk});
}
