/* Finds rules. Where the tables may not tell the whole truth, it reads the code as well. */
#include "walk/find.h"

#include "os/system.h"
#include "walk/shared_rule.h"

/* A static program has these only if it can set a cache of its own. It may still be handed a space
 * that has one, by a shared library. */
#pragma weak shared_key_for
#pragma weak shared_rule_get
#pragma weak shared_rule_put

/* The C library's entry point makes its call within this many bytes on every port. */
enum {
    PROCESS_ENTRY_SIZE = 96
};

/* What the tables say of an address. */
struct finding {
    struct cache_value rule;
    unsigned facts;
    int guard;
    struct shared_key shared_key;
    const struct rule_source *unopened; /* Unless NULL, the rest counts for nothing. */
    bool is_settled_by_tables;
    bool may_precede_function; /* A return address after it might be the start of another one. */
};

static bool read_code(unspool_space *space, uint64_t address, void *code, size_t size)
{
    return source_read(&space->memory, address, code, size) == 0;
}

/* The code on both sides of a pc. Each read may be a system call, so one serves every match. */
struct nearby_code {
    uint8_t bytes[2 * TRAMPOLINE_CODE_LIMIT + 1];
    uint64_t base;  /* The address of the first byte. */
    uint64_t start; /* Only those from here to `end` could be read. */
    uint64_t end;
};

static void read_nearby(unspool_space *space, uint64_t pc, struct nearby_code *code)
{
    code->start = code->base = pc - TRAMPOLINE_CODE_LIMIT;
    code->end = code->base + sizeof code->bytes;
    if (read_code(space, code->base, code->bytes, sizeof code->bytes))
        return;
    /* The pc may be at either edge of its mapping. */
    uint64_t edge = align_down(code->end - 1, SMALLEST_PAGE_SIZE);
    size_t before = (size_t)(edge - code->base);
    if (before >= sizeof code->bytes)
        code->end = code->start;
    else if (read_code(space, edge, code->bytes + before, sizeof code->bytes - before))
        code->start = edge;
    else
        code->end = read_code(space, code->base, code->bytes, before) ? edge : code->start;
}

/* Returns ACTION_TRAMPOLINE plus an index if one is stopped at `pc`, or else `otherwise`. A handler
 * can only return to the start of one. */
static unsigned match_trampoline(const struct arch *arch, const struct nearby_code *code,
                                 uint64_t pc, bool is_interrupted, unsigned otherwise)
{
    for (unsigned i = 0; i < arch->trampolines_count; i++) {
        const struct trampoline *candidate = &arch->trampolines[i];
        uint64_t start = pc - candidate->position;
        if ((candidate->position == 0 || is_interrupted) &&
            range_fits(start - code->start, candidate->length, code->end - code->start) &&
            memcmp(code->bytes + (start - code->base), candidate->code, candidate->length) == 0)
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
    if (lookup->query.module) {
        const struct module_layout *layout = &lookup->query.module->layout;
        unsigned facts =
            lookup->query.rules.address - layout->entry < PROCESS_ENTRY_SIZE && layout->entry
                ? FACT_PROCESS_ENTRY
                : 0;
        if (lookup->query.rules.address - layout->code.address < layout->code.size)
            return facts | FACT_IN_CODE;
    }
    if (lookup->is_generated && lookup->code.kind != CODE_ELSEWHERE)
        return FACT_IN_CODE;
    /* In this process the question is dear, so it waits until a frame hangs on the answer. */
    int is_code = space->backend->is_code && !space->is_local
                      ? space->backend->is_code(space, lookup->query.rules.address + lookup->shift)
                      : -1;
    if (is_code >= 0)
        return is_code ? FACT_IN_CODE : FACT_NOT_CODE;
    return lookup->query.module ? FACT_NOT_CODE : 0;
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
    bool ends_entry = lookup->query.rules.address + 1 == fde->end;
    if (lookup->entry.switches_stack)
        finding->rule = rule_special(ACTION_ROW, ACTION_ROW, finding->facts);
    finding->may_precede_function = ends_entry && lookup_has_precision(lookup, RULES_EXACT);
    finding->is_settled_by_tables = !row.is_signal_frame && !ends_entry;
    return 0;
}

static bool is_at_edge(unspool_space *space, uint64_t address, uint64_t room)
{
    uint8_t code[EDGE_CODE_SIZE] = {0};
    return space->arch->lacks_frame &&
           read_code(space, address, code, (size_t)min_u64(sizeof code, room)) &&
           space->arch->lacks_frame(code);
}

/* A signal can land in a prologue or an epilogue, of which some tables know nothing. Their row is
 * then applied the slow way, which checks the result. Only an interrupted pc gives an even key. */
static void doubt_imprecise_row(unspool_space *space, const struct lookup *lookup,
                                struct finding *finding)
{
    if (!lookup_has_precision(lookup, RULES_AT_CALLS) || lookup->query.rules.address % 2 != 0 ||
        (finding->facts & FACT_SIGNAL_FRAME))
        return;
    bool lacks_frame = is_at_edge(space, lookup->query.rules.address, EDGE_CODE_SIZE);
    finding->facts |= FACT_IMPRECISE;
    finding->rule =
        rule_special(ACTION_ROW, lacks_frame ? ACTION_FRAME_EDGE : ACTION_ROW, finding->facts);
}

static int describe_lookup(unspool_space *space, const struct lookup *lookup,
                           struct finding *finding)
{
    *finding = (struct finding){.guard = guard_for(lookup), .is_settled_by_tables = true};
    if (lookup_is_registered_as(lookup, CODE_HOOK)) {
        finding->rule = rule_special(ACTION_HOOK, ACTION_HOOK, FACT_IN_CODE);
    } else if (lookup_is_registered_as(lookup, CODE_FRAME_POINTER)) {
        bool lacks_frame = lookup->query.rules.address == lookup->code.start ||
                           is_at_edge(space, lookup->query.rules.address,
                                      lookup->code.end - lookup->query.rules.address);
        finding->rule =
            rule_special(ACTION_FRAME_RECORD, lacks_frame ? ACTION_FRAME_EDGE : ACTION_FRAME_RECORD,
                         FACT_IN_CODE);
    } else {
        int error = pack_lookup(space->arch, lookup, finding);
        if (!error)
            doubt_imprecise_row(space, lookup, finding);
        if (error != UNSPOOL_ERROR_NO_UNWIND_DATA)
            return error;
        finding->facts = facts_of(space, lookup);
        finding->rule = rule_special(ACTION_NO_DATA, ACTION_NO_DATA, finding->facts);
        finding->is_settled_by_tables = false;
        finding->may_precede_function = lookup->query.module != NULL;
    }
    return 0;
}

/* Takes the rule from a cache that other spaces share, if it is there. */
static bool recall_shared(unspool_space *space, const struct lookup *lookup, struct shared_key key,
                          struct finding *finding)
{
    *finding = (struct finding){.guard = guard_for(lookup), .is_settled_by_tables = true};
    if (!shared_rule_get(space, key, &finding->rule))
        return false;
    cache_count_recall(&space->cache);
    return true;
}

/* A file that spaces share has a cache of its own, by offset. */
static NOINLINE int ask_shared_file(unspool_space *space, const struct lookup *lookup,
                                    struct finding *finding)
{
    struct checked_modules checked = {0};
    *finding = (struct finding){.is_settled_by_tables = true};
    int result =
        rule_find(lookup->space, &checked, lookup->query.rules.address, USE_FRAME, &finding->rule);
    finding->guard = result > 0 ? guard_for(lookup) : -1;
    cache_count_recall(&space->cache);
    return result < 0 ? result : 0;
}

static int read_tables(unspool_space *space, struct lookup *lookup, struct finding *finding)
{
    struct shared_key key = {0};
    if (shared_key_for && cache_plugin_kind(&space->cache) == PLUGIN_BY_BUILD_ID)
        key = shared_key_for(lookup);
    if (key.key && recall_shared(space, lookup, key, finding))
        return 0;
    int error;
    if (lookup->owner) {
        error = ask_shared_file(space, lookup, finding);
    } else {
        error = lookup_finish(lookup);
        if ((finding->unopened = lookup->query.unopened))
            return 0;
        cache_begin_miss(&space->cache);
        if (!error)
            error = describe_lookup(space, lookup, finding);
    }
    if (!error && finding->guard >= 0)
        finding->shared_key = key;
    return error;
}

static NOINLINE int consult_tables(unspool_space *space, uint64_t address, enum module_use use,
                                   bool defers_opening, struct finding *finding)
{
    struct lookup lookup;
    int error = lookup_begin(space, address, use, &lookup);
    lookup.query.defers_opening = defers_opening;
    finding->unopened = NULL;
    if (!error)
        error = read_tables(space, &lookup, finding);
    lookup_release(&lookup);
    return error;
}

/* A local walk may be short of stack, so it opens tables from here, with no look-up under way.
 * Returns false if the look-up is to try that for itself, and deal with what goes wrong. */
static bool open_tables(unspool_space *space, uint64_t address, enum module_use use,
                        const struct rule_source *source)
{
    struct module *module = space_find_current_module(space, address, use);
    if (!module)
        return false;
    const void *tables;
    bool is_open =
        module->lifetime != MODULE_UNCERTAIN && module_open_tables(module, source, &tables) == 0;
    module_release(module);
    return is_open;
}

/* A sample at a function's last instruction asks this of the padding after it, which is not worth a
 * search for more tables. */
static NOINLINE bool is_uncalled_function(unspool_space *space, uint64_t pc, enum module_use use)
{
    if (ends_call(space, pc) != 0)
        return false;
    struct lookup lookup;
    int error = lookup_begin(space, pc, use, &lookup);
    lookup.query.defers_opening = true;
    bool starts_function = !error && lookup_finish(&lookup) == 0 &&
                           lookup_has_precision(&lookup, RULES_EXACT) &&
                           lookup.code.fde.start == lookup.query.rules.address;
    lookup_release(&lookup);
    return starts_function;
}

static NOINLINE void consult_code(unspool_space *space, uint64_t address, enum module_use use,
                                  struct finding *finding)
{
    unsigned usual =
        rule_has(finding->rule, RULE_SPECIAL) ? rule_action(finding->rule, false) : ACTION_ROW;
    struct nearby_code code;
    read_nearby(space, address, &code);
    unsigned on_return = match_trampoline(space->arch, &code, address + 1, false, usual);
    unsigned on_interrupt = match_trampoline(space->arch, &code, address, true, usual);
    if (on_return == usual && finding->may_precede_function &&
        !(finding->facts & FACT_SIGNAL_FRAME) && is_uncalled_function(space, address + 1, use))
        on_return = ACTION_UNCALLED;
    if (on_return != usual || on_interrupt != usual)
        finding->rule = rule_special(on_return, on_interrupt, finding->facts);
}

NOINLINE int rule_compute_usual(unspool_space *space, uint64_t address, enum module_use use,
                                uint16_t *probed, struct cache_value *rule)
{
    uint64_t generation = cache_generation();
    struct cfi_rule rules[CFI_TRACKED_COLUMNS];
    struct cfi_row row;
    row.rules = rules;
    row.capacity = CFI_TRACKED_COLUMNS;
    uint16_t guard;
    if (cache_plugin_kind(&space->cache) == PLUGIN_BY_BUILD_ID ||
        !lookup_usual_row(space, address, use, probed, &row, &guard))
        return UNSPOOL_ERROR_UNSUPPORTED;
    cache_begin_miss(&space->cache);
    *rule = rule_guarded(rule_from_row(space->arch, NULL, &row), guard);
    return cache_put(&space->cache, address, *rule, generation);
}

static NOINLINE int compute_any_rule(unspool_space *space, uint64_t address, enum module_use use,
                                     struct cache_value *rule)
{
    uint64_t generation = cache_generation();
    struct finding finding;
    int error;
    bool defers_opening = space->is_local;
    while ((error = consult_tables(space, address, use, defers_opening, &finding)) == 0 &&
           finding.unopened)
        defers_opening = open_tables(space, address, use, finding.unopened);
    if (error)
        return error;
    if (!finding.is_settled_by_tables)
        consult_code(space, address, use, &finding);
    *rule = finding.rule;
    if (finding.shared_key.key)
        shared_rule_put(space, finding.shared_key, *rule);
    if (finding.guard < 0)
        return 0;
    *rule = rule_guarded(*rule, (unsigned)finding.guard);
    return cache_put(&space->cache, address, *rule, generation);
}

int rule_compute(unspool_space *space, uint64_t address, enum module_use use, uint16_t *probed,
                 struct cache_value *rule)
{
    int result = rule_compute_usual(space, address, use, probed, rule);
    return result != UNSPOOL_ERROR_UNSUPPORTED ? result
                                               : compute_any_rule(space, address, use, rule);
}

int rule_find(unspool_space *space, struct checked_modules *checked, uint64_t address,
              enum module_use use, struct cache_value *rule)
{
    if (guarded_get(space, checked, use, address, address, rule) &&
        rule_flags(*rule) <= RULE_SPECIAL)
        return 1;
    return rule_compute(space, address, use, NULL, rule);
}

/* Code that can be run but not read gets the benefit of the doubt. */
static bool judge_return_site(unspool_space *space, uint64_t address, unsigned facts)
{
    if (facts & FACT_NOT_CODE)
        return false;
    int verdict = ends_call(space, address);
    if (verdict > 0 || (verdict < 0 && (facts & FACT_IN_CODE)))
        return facts != 0 || !space->is_local || space->backend->is_code(space, address - 1) != 0;
    struct nearby_code code;
    read_nearby(space, address, &code);
    return match_trampoline(space->arch, &code, address, false, ACTION_NO_DATA) != ACTION_NO_DATA;
}

static NOINLINE unsigned find_facts(unspool_space *space, uint64_t address, int *guard)
{
    struct lookup lookup;
    int error = lookup_begin(space, address, USE_FRAME, &lookup);
    unsigned facts = error ? 0 : facts_of(space, &lookup);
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
    /* Code may yet be generated at a vacant address. */
    if (guard >= 0 && (verdict || guard != GUARD_VACANT))
        cache_put(&space->cache, key, rule_guarded(note, (unsigned)guard), generation);
    return verdict;
}
