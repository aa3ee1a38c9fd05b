/* Finds rules. Where the tables may not tell the whole truth, it reads the code as well. */
#include "walk/find.h"

#include "base/system.h"

/* The C library's entry point makes its call within this many bytes on every port. */
enum {
    PROCESS_ENTRY_SIZE = 96
};

/* What the tables say of an address. */
struct finding {
    struct cache_value rule;
    unsigned facts;
    int guard;
    bool is_settled_by_tables;
    bool may_precede_function; /* A return address after it might be the start of another one. */
};

static bool read_code(unspool_space *space, uint64_t address, void *code, size_t size)
{
    return source_read(&space->memory, address, code, size) == 0;
}

/* Returns ACTION_TRAMPOLINE plus an index if one is stopped at `pc`, or else `otherwise`. A handler
 * can only return to the start of one. */
static unsigned match_trampoline(unspool_space *space, uint64_t pc, bool is_interrupted,
                                 unsigned otherwise)
{
    const struct arch *arch = space->arch;
    uint8_t code[TRAMPOLINE_CODE_LIMIT];
    const struct trampoline *loaded = NULL;
    for (unsigned i = 0; i < arch->trampolines_count; i++) {
        const struct trampoline *candidate = &arch->trampolines[i];
        if (candidate->position != 0 && !is_interrupted)
            continue;
        if (!loaded || loaded->position != candidate->position ||
            loaded->length < candidate->length)
            loaded = read_code(space, pc - candidate->position, code, candidate->length) ? candidate
                                                                                         : NULL;
        if (loaded && memcmp(code, candidate->code, candidate->length) == 0)
            return candidate->is_exit ? ACTION_OUTERMOST : ACTION_TRAMPOLINE + i;
    }
    return otherwise;
}

/* Returns 1 if a call ends at `address`, 0 if none does, or -1 if the code cannot be read. */
static int ends_call(unspool_space *space, uint64_t address)
{
    const struct arch *arch = space->arch;
    uint8_t code[CALL_CODE_SIZE];
    if (!read_code(space, address - sizeof code, code, sizeof code)) {
        /* A short call may be the very first thing in its mapping. */
        size_t size = (size_t)(address % SMALLEST_PAGE_SIZE);
        memset(code, 0, sizeof code);
        if (size == 0 || size >= sizeof code ||
            !read_code(space, address - size, code + sizeof code - size, size))
            return -1;
    }
    return arch->follows_call(code, address) || arch->follows_call(code, address | arch->mode_bits);
}

static unsigned facts_of(unspool_space *space, const struct lookup *lookup)
{
    if (lookup->module) {
        const struct module_layout *layout = &lookup->module->layout;
        unsigned facts = lookup->address - layout->entry < PROCESS_ENTRY_SIZE && layout->entry
                             ? FACT_PROCESS_ENTRY
                             : 0;
        if (lookup->address - layout->code.address < layout->code.size)
            return facts | FACT_IN_CODE;
    }
    if (lookup->is_generated && lookup->code.kind != CODE_ELSEWHERE)
        return FACT_IN_CODE;
    int is_code = space->backend->is_code
                      ? space->backend->is_code(space, lookup->address + lookup->shift)
                      : -1;
    if (is_code >= 0)
        return is_code ? FACT_IN_CODE : FACT_NOT_CODE;
    return lookup->module ? FACT_NOT_CODE : 0;
}

static NOINLINE int pack_lookup(const struct arch *arch, const struct lookup *lookup,
                                struct finding *finding)
{
    struct cfi_rule rules[CFI_TRACKED_COLUMNS];
    struct cfi_row row = {.rules = rules, .capacity = CFI_TRACKED_COLUMNS};
    int error = lookup_row(lookup, true, &row);
    if (error)
        return error;
    const struct cfi_fde *fde = &lookup->code.fde;
    finding->rule = rule_from_row(arch, fde, &row);
    finding->facts = FACT_IN_CODE | (row.is_signal_frame ? FACT_SIGNAL_FRAME : 0);
    /* RISC-V's vDSO marks its trampoline as a signal frame, but gives no rules. */
    if (!row.is_signal_frame || row.count > 2)
        finding->facts |= FACT_HAS_ROW;
    finding->may_precede_function = lookup->kind == LOOKUP_FDE && lookup->address + 1 == fde->end;
    bool ends_entry = lookup->kind == LOOKUP_EXIDX && lookup->address + 1 == row.end;
    finding->is_settled_by_tables =
        !row.is_signal_frame && !finding->may_precede_function && !ends_entry;
    return 0;
}

static bool is_at_edge(unspool_space *space, uint64_t address, uint64_t room)
{
    uint8_t code[EDGE_CODE_SIZE] = {0};
    return space->arch->lacks_frame &&
           read_code(space, address, code, (size_t)min_u64(sizeof code, room)) &&
           space->arch->lacks_frame(code);
}

/* EXIDX describes a function's body, but a signal can also land in its prologue or epilogue. Such
 * a row is applied the slow way, which checks the result. Only an interrupted pc gives an even key.
 */
static void doubt_exidx(unspool_space *space, const struct lookup *lookup, struct finding *finding)
{
    if (lookup->kind != LOOKUP_EXIDX || lookup->address % 2 != 0 ||
        (finding->facts & FACT_SIGNAL_FRAME))
        return;
    bool lacks_frame = is_at_edge(space, lookup->address, EDGE_CODE_SIZE);
    finding->rule =
        rule_special(ACTION_ROW, lacks_frame ? ACTION_FRAME_EDGE : ACTION_ROW, finding->facts);
}

static int describe_lookup(unspool_space *space, const struct lookup *lookup,
                           struct finding *finding)
{
    *finding = (struct finding){.guard = guard_for(lookup), .is_settled_by_tables = true};
    if (lookup->kind == LOOKUP_HOOK) {
        finding->rule = rule_special(ACTION_HOOK, ACTION_HOOK, FACT_IN_CODE);
    } else if (lookup->kind == LOOKUP_FRAME_POINTER) {
        bool lacks_frame = lookup->address == lookup->code.start ||
                           is_at_edge(space, lookup->address, lookup->code.end - lookup->address);
        finding->rule =
            rule_special(ACTION_FRAME_RECORD, lacks_frame ? ACTION_FRAME_EDGE : ACTION_FRAME_RECORD,
                         FACT_IN_CODE);
    } else {
        int error = pack_lookup(space->arch, lookup, finding);
        if (!error)
            doubt_exidx(space, lookup, finding);
        if (error != UNSPOOL_ERROR_NO_UNWIND_DATA)
            return error;
        finding->facts = facts_of(space, lookup);
        finding->rule = rule_special(ACTION_NO_DATA, ACTION_NO_DATA, finding->facts);
        finding->is_settled_by_tables = false;
        finding->may_precede_function = lookup->module != NULL;
    }
    return 0;
}

static NOINLINE int consult_tables(unspool_space *space, uint64_t address, enum module_use use,
                                   struct finding *finding)
{
    struct lookup lookup;
    int error = space_lookup(space, address, use, &lookup);
    if (!error)
        error = describe_lookup(space, &lookup, finding);
    lookup_release(&lookup);
    return error;
}

/* makecontext and its kin end a stack with the address of a function that no call leads to. */
static NOINLINE bool is_planted(unspool_space *space, uint64_t pc, enum module_use use)
{
    if (ends_call(space, pc) != 0)
        return false;
    struct lookup lookup;
    bool starts_function = space_lookup(space, pc, use, &lookup) == 0 &&
                           lookup.kind == LOOKUP_FDE && lookup.code.fde.start == lookup.address;
    lookup_release(&lookup);
    return starts_function;
}

static void consult_code(unspool_space *space, uint64_t address, enum module_use use,
                         struct finding *finding)
{
    unsigned usual =
        rule_has(finding->rule, RULE_SPECIAL) ? rule_action(finding->rule, false) : ACTION_ROW;
    unsigned on_return = match_trampoline(space, address + 1, false, usual);
    unsigned on_interrupt = match_trampoline(space, address, true, usual);
    if (on_return == usual && finding->may_precede_function &&
        !(finding->facts & FACT_SIGNAL_FRAME) && is_planted(space, address + 1, use))
        on_return = ACTION_OUTERMOST;
    if (on_return != usual || on_interrupt != usual)
        finding->rule = rule_special(on_return, on_interrupt, finding->facts);
}

int rule_compute(unspool_space *space, uint64_t address, enum module_use use,
                 struct cache_value *rule)
{
    uint64_t generation = cache_begin_miss(&space->cache);
    struct finding finding;
    int error = consult_tables(space, address, use, &finding);
    if (error)
        return error;
    if (!finding.is_settled_by_tables)
        consult_code(space, address, use, &finding);
    *rule = finding.rule;
    if (finding.guard < 0)
        return 0;
    *rule = rule_guarded(*rule, (unsigned)finding.guard);
    cache_put(&space->cache, address, *rule, generation);
    return 1;
}

int rule_find(unspool_space *space, struct checked_modules *checked, uint64_t address,
              enum module_use use, struct cache_value *rule)
{
    if (guarded_get(space, checked, use, address, address, rule) &&
        rule_flags(*rule) <= RULE_SPECIAL)
        return 1;
    return rule_compute(space, address, use, rule);
}

/* Code that can be run but not read gets the benefit of the doubt. */
static bool judge_return_site(unspool_space *space, uint64_t address, unsigned facts)
{
    if (facts & FACT_NOT_CODE)
        return false;
    int verdict = ends_call(space, address);
    if (verdict > 0 || match_trampoline(space, address, false, ACTION_NO_DATA) != ACTION_NO_DATA)
        return true;
    return verdict < 0 && (facts & FACT_IN_CODE);
}

static NOINLINE unsigned find_facts(unspool_space *space, uint64_t address, int *guard)
{
    struct lookup lookup;
    int error = space_lookup(space, address, USE_FRAME, &lookup);
    unsigned facts = 0;
    if (!error)
        facts = lookup.kind == LOOKUP_FDE ? FACT_IN_CODE : facts_of(space, &lookup);
    *guard = error ? -1 : guard_for(&lookup);
    lookup_release(&lookup);
    return facts;
}

bool is_return_site(unspool_space *space, struct checked_modules *checked, uint64_t pc)
{
    uint64_t address = pc & ~(uint64_t)space->arch->mode_bits;
    if (address < SMALLEST_PAGE_SIZE)
        return false;
    uint64_t key = note_key(NOTE_RETURN_SITE, address);
    struct cache_value note;
    if (guarded_get(space, checked, USE_FRAME, key, address - 1, &note) &&
        rule_flags(note) == (RULE_SPECIAL | NOTE_RETURN_SITE))
        return note.second;

    uint64_t generation = cache_begin_miss(&space->cache);
    int guard;
    bool verdict = judge_return_site(space, address, find_facts(space, address - 1, &guard));
    note = rule_make(0, RULE_SPECIAL | NOTE_RETURN_SITE, 0, verdict);
    if (guard >= 0)
        cache_put(&space->cache, key, rule_guarded(note, (unsigned)guard), generation);
    return verdict;
}
