/* Holds inference to a file's real CFI, and the decoder to objdump, at every instruction.
 *
 *     objdump --disassemble --wide FILE | oracle FILE [STRIDE [STEPS [-v]]]
 *
 * It infers at every STRIDEth instruction, or at none if that is 0, and prints counts as JSON. With
 * -v it first prints each instruction that is not equal.
 *
 * STEPS is what stepper.c saw while FILE ran. A function whose CFI is wrong at one of those steps
 * is no oracle, so there inference is held to the steps instead. */
#include "decoder.h"
#include "infer/infer.h"
#include "space/file_space.h"
#include "space/lookup.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum outcome {
    EQUAL,
    OTHER_BASE, /* The same slots, found from the sp instead of the frame pointer or the reverse. */
    ABSENT,
    DIFFERENT,
    OUTCOMES
};

static const char *const outcome_names[] = {"equal", "other_base", "absent", "different"};

enum {
    STEP_REGISTERS = 16,
    REFUTED_LIMIT = 256
};

/* The true frame at one instruction. */
struct step {
    uint64_t address;
    int64_t size;                   /* From the sp to the CFA. */
    uint32_t slots[STEP_REGISTERS]; /* Bit N: word N below the CFA has the caller's value. */
};

/* One line of objdump's. */
struct listed {
    uint64_t address;
    unsigned length;
    bool is_thumb;
    const char *text;
};

struct oracle {
    unspool_space *space;
    struct source memory;
    struct extent code;
    bool is_verbose;
    unsigned long instructions[OUTCOMES];
    unsigned long returns[OUTCOMES];
    unsigned long steps[OUTCOMES]; /* In refuted functions. */
    struct extent refuted[REFUTED_LIMIT];
    unsigned refuted_count;
    unsigned long refuted_instructions;
    unsigned long decoded;
    unsigned long misdecoded;
};

static bool parse(char *line, struct listed *listed)
{
    char *next;
    *listed = (struct listed){.address = strtoull(line, &next, 16)};
    if (next[0] != ':' || next[1] != '\t')
        return false;
    listed->is_thumb = strspn(next + 2, "0123456789abcdef") == 4;
    unsigned digits = 0;
    for (next += 2; *next && *next != '\t'; next++)
        digits += isxdigit((unsigned char)*next) != 0;
    listed->length = digits / 2;
    listed->text = next + (*next != 0);
    return *next && listed->text[0] != '.' && !strstr(listed->text, "(bad)");
}

static const struct cfi_rule *slot_rule(const struct cfi_row *row, unsigned column)
{
    const struct cfi_rule *rule = cfi_row_rule(row, column);
    return rule && rule->kind == UNSPOOL_CFI_OFFSET ? rule : NULL;
}

/* Between a save and the first write, and again after the restore, a register and its slot both
 * hold the value. So two rows conflict only where they name different slots. */
static enum outcome compare(const struct arch *arch, const struct cfi_row *real,
                            const struct cfi_row *inferred)
{
    /* An s390x epilogue loads the stack pointer, from a slot that the real row names. */
    const struct cfi_rule *sp = slot_rule(real, arch_column(arch, SLOT_SP));
    if (sp && inferred->cfa.kind == CFI_LOADED_CFA && inferred->cfa.column == real->cfa.column)
        return inferred->cfa.operand == real->cfa_offset + sp->operand ? EQUAL : DIFFERENT;
    /* Or it takes it from the float in which a leaf keeps it. */
    sp = cfi_row_rule(real, arch_column(arch, SLOT_SP));
    if (sp && sp->kind == UNSPOOL_CFI_REGISTER && sp->operand == inferred->cfa.column)
        return inferred->cfa_offset == arch->cfa_bias ? EQUAL : DIFFERENT;
    unsigned shared_slots = 0;
    for (const struct cfi_rule *rule = inferred->rules; rule < inferred->rules + inferred->count;
         rule++) {
        const struct cfi_rule *slot = slot_rule(real, rule->column);
        if (rule->kind == UNSPOOL_CFI_UNDEFINED && arch_slot(arch, rule->column) == SLOT_FP)
            return ABSENT;
        if (slot && rule->kind == UNSPOOL_CFI_OFFSET && slot->operand != rule->operand)
            return DIFFERENT;
        shared_slots +=
            slot && rule->kind == UNSPOOL_CFI_OFFSET && rule->column == real->cfa.column;
        shared_slots +=
            slot && rule->kind == UNSPOOL_CFI_OFFSET && rule->column == inferred->cfa.column;
    }
    if (inferred->cfa.kind == UNSPOOL_CFI_REGISTER && inferred->cfa.column == real->cfa.column)
        return inferred->cfa_offset == real->cfa_offset ? EQUAL : DIFFERENT;
    return shared_slots != 0 ? OTHER_BASE : DIFFERENT;
}

/* Returns false where there is nothing to compare with: no row, or one that is not a fixed offset,
 * or one that is only true at calls. */
static bool find_real_row(const struct oracle *oracle, uint64_t pc, bool is_return,
                          struct cfi_row *row)
{
    struct lookup lookup;
    bool is_found = space_lookup(oracle->space, pc - is_return, USE_FRAME, &lookup) == 0 &&
                    (lookup_has_precision(&lookup, RULES_EXACT) ||
                     (is_return && lookup_has_precision(&lookup, RULES_AT_CALLS))) &&
                    lookup_row(&lookup, true, row) == 0;
    lookup_release(&lookup);
    const struct cfi_rule *return_rule = is_found ? cfi_row_rule(row, row->return_column) : NULL;
    return is_found && row->cfa.kind == UNSPOOL_CFI_REGISTER && !row->is_signal_frame &&
           !(return_rule && return_rule->kind == UNSPOOL_CFI_UNDEFINED);
}

static bool infer_at(const struct oracle *oracle, const struct listed *listed, bool is_return,
                     struct cfi_row *row)
{
    const struct arch *arch = oracle->space->arch;
    const struct infer_request request = {.arch = arch,
                                          .memory = &oracle->memory,
                                          .code_start = oracle->code.address,
                                          .code_end = oracle->code.address + oracle->code.size,
                                          .pc = listed->address + (is_return ? listed->length : 0),
                                          .knows_mode = true,
                                          .mode = listed->is_thumb ? arch->mode_bits : 0,
                                          .is_return = is_return};
    return infer_row(&request, row) >= INFERRED_GUESS;
}

static bool is_refuted(const struct oracle *oracle, uint64_t address)
{
    for (unsigned i = 0; i < oracle->refuted_count; i++)
        if (address - oracle->refuted[i].address < oracle->refuted[i].size)
            return true;
    return false;
}

/* A step says nothing of a row with another base than the sp. */
static enum outcome compare_with_step(const struct arch *arch, const struct step *step,
                                      const struct cfi_row *row)
{
    if (row->cfa.kind != UNSPOOL_CFI_REGISTER || arch_slot(arch, row->cfa.column) != SLOT_SP)
        return OTHER_BASE;
    for (const struct cfi_rule *rule = row->rules; rule < row->rules + row->count; rule++) {
        unsigned word = (unsigned)(-rule->operand / arch->word_size - 1);
        /* GCC leaves a rule in place once its slot has been popped. */
        if (rule->kind == UNSPOOL_CFI_OFFSET && rule->column != row->return_column &&
            rule->column < STEP_REGISTERS && -rule->operand <= step->size && word < 32 &&
            (arch->decoder->callee_saved & REGISTER_BIT(rule->column)) &&
            !(step->slots[rule->column] >> word & 1))
            return DIFFERENT;
    }
    return row->cfa_offset == step->size ? EQUAL : DIFFERENT;
}

static bool read_step(FILE *file, struct step *step)
{
    char line[256];
    char *next = fgets(line, sizeof line, file);
    if (!next)
        return false;
    step->address = strtoull(next, &next, 16);
    step->size = strtoll(next, &next, 16);
    for (unsigned i = 0; i < STEP_REGISTERS; i++)
        step->slots[i] = (uint32_t)strtoul(next, &next, 16);
    return true;
}

static void check_steps(struct oracle *oracle, FILE *file)
{
    const struct arch *arch = oracle->space->arch;
    struct cfi_rule rules[CFI_TRACKED_COLUMNS];
    struct cfi_row row = {.rules = rules, .capacity = CFI_TRACKED_COLUMNS};
    struct step step;
    while (read_step(file, &step) && oracle->refuted_count < REFUTED_LIMIT) {
        if (is_refuted(oracle, step.address) || !find_real_row(oracle, step.address, false, &row) ||
            compare_with_step(arch, &step, &row) != DIFFERENT)
            continue;
        struct lookup lookup;
        space_lookup(oracle->space, step.address, USE_FRAME, &lookup);
        const struct cfi_fde *fde = &lookup.code.fde;
        oracle->refuted[oracle->refuted_count++] =
            (struct extent){fde->start, fde->end - fde->start};
        if (oracle->is_verbose)
            printf("refuted %" PRIx64 " to %" PRIx64 " at %" PRIx64 "\n", fde->start, fde->end,
                   step.address);
        lookup_release(&lookup);
    }
    for (rewind(file); read_step(file, &step);) {
        if (!is_refuted(oracle, step.address))
            continue;
        enum outcome outcome =
            infer_at(oracle, &(struct listed){.address = step.address}, false, &row)
                ? compare_with_step(arch, &step, &row)
                : ABSENT;
        oracle->steps[outcome]++;
        if (oracle->is_verbose && outcome >= ABSENT)
            printf("%s_step %" PRIx64 "\n", outcome_names[outcome], step.address);
    }
}

/* GCC describes the saves of an s390x prologue late, in the row that lowers the sp. */
static void add_late_save(const struct oracle *oracle, struct cfi_row *real)
{
    struct cfi_rule rules[CFI_TRACKED_COLUMNS];
    struct cfi_row next = {.rules = rules, .capacity = CFI_TRACKED_COLUMNS};
    unsigned sp = arch_column(oracle->space->arch, SLOT_SP);
    if (!cfi_row_rule(real, sp) && find_real_row(oracle, real->end, false, &next) &&
        slot_rule(&next, sp))
        cfi_row_set(real, *slot_rule(&next, sp));
}

static void check_row(struct oracle *oracle, const struct listed *listed, bool is_return)
{
    struct cfi_rule rules[2][CFI_TRACKED_COLUMNS];
    struct cfi_row real = {.rules = rules[0], .capacity = CFI_TRACKED_COLUMNS};
    struct cfi_row inferred = {.rules = rules[1], .capacity = CFI_TRACKED_COLUMNS};
    if (!find_real_row(oracle, listed->address + (is_return ? listed->length : 0), is_return,
                       &real))
        return;
    if (is_refuted(oracle, listed->address)) {
        oracle->refuted_instructions += !is_return;
        return;
    }
    enum outcome outcome = ABSENT;
    if (infer_at(oracle, listed, is_return, &inferred)) {
        if (inferred.cfa.kind == CFI_LOADED_CFA)
            add_late_save(oracle, &real);
        outcome = compare(oracle->space->arch, &real, &inferred);
    }
    (is_return ? oracle->returns : oracle->instructions)[outcome]++;
    if (oracle->is_verbose && outcome >= ABSENT)
        printf("%s%s %" PRIx64 " real r%u%+" PRId64 " inferred r%u%+" PRId64 " %s",
               outcome_names[outcome], is_return ? "_return" : "", listed->address, real.cfa.column,
               real.cfa_offset, inferred.cfa.column, inferred.cfa_offset, listed->text);
}

static bool decode(struct oracle *oracle, const struct listed *listed, struct instruction *out)
{
    const struct arch *arch = oracle->space->arch;
    uint8_t code[DECODER_WINDOW] = {0};
    uint64_t left = oracle->code.address + oracle->code.size - listed->address;
    source_read(&oracle->memory, listed->address, code, (size_t)min_u64(sizeof code, left));
    /* objdump joins x87's wait to the instruction after it, and lists a prefix that has no effect
     * as an instruction. */
    if (arch->call_pushes && (code[0] == 0x9b || !strncmp(listed->text, "rex", 3)))
        return false;
    bool is_known = arch->decoder->decode(
        code, listed->address | (listed->is_thumb ? arch->mode_bits : 0), out);
    oracle->decoded++;
    if (is_known && out->length == listed->length)
        return true;
    oracle->misdecoded++;
    if (oracle->is_verbose)
        printf("misdecoded %" PRIx64 " %s", listed->address, listed->text);
    return false;
}

static void check_listing(struct oracle *oracle, unsigned long stride)
{
    char line[4096];
    bool is_reachable = false;
    for (unsigned long count = 0; fgets(line, sizeof line, stdin);) {
        struct listed listed;
        struct instruction instruction = {0};
        if (!parse(line, &listed) || !decode(oracle, &listed, &instruction))
            continue;
        /* No program stops in the padding after a jump or a return. */
        if (!is_reachable && (instruction.flow == FLOW_PADDING || instruction.flow == FLOW_STOP))
            continue;
        is_reachable = instruction.flow < FLOW_JUMP || instruction.is_conditional;
        if (stride == 0 || count++ % stride != 0)
            continue;
        check_row(oracle, &listed, false);
        if (instruction.flow == FLOW_CALL)
            check_row(oracle, &listed, true);
    }
}

static void print_counts(const char *name, const unsigned long *counts)
{
    printf("\"%s\": {", name);
    for (unsigned i = 0; i < OUTCOMES; i++)
        printf("\"%s\": %lu%s", outcome_names[i], counts[i], i + 1 < OUTCOMES ? ", " : "}, ");
}

int main(int argc, char **argv)
{
    struct oracle oracle = {.is_verbose = argc > 4};
    if (argc < 2 || unspool_space_open_file(argv[1], &oracle.space) < 0) {
        fputs("usage: objdump --disassemble --wide FILE | oracle FILE [STRIDE [STEPS [-v]]]\n",
              stderr);
        return 2;
    }
    oracle.code = file_space_module(oracle.space)->layout.code;
    size_t end = (size_t)(oracle.code.address + oracle.code.size);
    uint8_t *bytes = calloc(end, 1);
    if (!bytes || source_read(&oracle.space->memory, oracle.code.address,
                              bytes + oracle.code.address, (size_t)oracle.code.size) < 0) {
        fprintf(stderr, "oracle: cannot read the code of %s\n", argv[1]);
        free(bytes);
        return 2;
    }
    oracle.memory = source_over(bytes, end);
    FILE *steps = argc > 3 ? fopen(argv[3], "r") : NULL;
    if (steps) {
        check_steps(&oracle, steps);
        fclose(steps);
    }
    check_listing(&oracle, argc > 2 ? strtoul(argv[2], NULL, 10) : 1);
    printf("{");
    print_counts("instructions", oracle.instructions);
    print_counts("returns", oracle.returns);
    print_counts("steps", oracle.steps);
    printf("\"refuted_functions\": %u, \"refuted_instructions\": %lu, ", oracle.refuted_count,
           oracle.refuted_instructions);
    printf("\"decoded\": %lu, \"misdecoded\": %lu}\n", oracle.decoded, oracle.misdecoded);
    free(bytes);
    unspool_space_close(oracle.space);
    return 0;
}
