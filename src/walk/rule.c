/* Packs rows into rules. */
#include "walk/rule.h"

#include "cfi/expression.h"

/* A rule's fields, unpacked. Offsets are in bytes. */
struct packing {
    const struct arch *arch;
    const struct cfi_fde *fde;
    unsigned base_column;
    int64_t anchor;       /* From the base register. */
    int64_t cfa_distance; /* From the return address. */
    int64_t sp_distance;  /* From there to the caller's sp. */
    unsigned flags;
    int64_t fp_position;
    uint64_t saved_positions;
};

/* GCC realigns a stack by saving the CFA in the frame, and finding it through the frame pointer. */
static bool pack_cfa(struct packing *packing, const struct cfi_row *row)
{
    struct cfi_simple_expression simple = {row->cfa.column, row->cfa_offset, false};
    if (row->cfa.kind == UNSPOOL_CFI_UNDEFINED ||
        (row->cfa.kind == UNSPOOL_CFI_EXPRESSION &&
         !cfi_simplify_expression(cfi_rule_expression(packing->fde, &row->cfa), &simple)))
        return false;
    int slot = arch_slot(packing->arch, simple.column);
    if (slot < SLOT_SP || slot - SLOT_SP > RULE_BASE_MASK ||
        simple.offset != (int32_t)simple.offset)
        return false;
    packing->base_column = (unsigned)simple.column;
    packing->flags = (unsigned)(slot - SLOT_SP) | (simple.is_loaded ? RULE_REALIGNED : 0);
    packing->anchor = simple.is_loaded ? simple.offset : simple.offset - packing->cfa_distance;
    /* A return address may be in the caller's frame, so passing it is no proof of progress. */
    bool makes_progress = packing->sp_distance > 0 ||
                          (!simple.is_loaded && ((packing->flags & RULE_BASE_MASK) ||
                                                 packing->anchor + packing->sp_distance > 0));
    return makes_progress && packing->anchor == (int32_t)packing->anchor;
}

/* Returns how many words from the anchor a register is saved, or 0 if that is not how it is. */
static int64_t position_of(const struct packing *packing, const struct cfi_rule *rule)
{
    struct cfi_simple_expression simple;
    int64_t offset = 0;
    if (rule->kind == UNSPOOL_CFI_OFFSET && !(packing->flags & RULE_REALIGNED))
        offset = rule->operand + packing->cfa_distance;
    else if (rule->kind == UNSPOOL_CFI_EXPRESSION &&
             cfi_simplify_expression(cfi_rule_expression(packing->fde, rule), &simple) &&
             simple.column == packing->base_column && !simple.is_loaded &&
             simple.offset == (int32_t)simple.offset)
        offset = simple.offset - packing->anchor;
    int32_t word_size = packing->arch->word_size;
    if (offset != (int32_t)offset || (int32_t)offset % word_size != 0)
        return 0;
    return (int32_t)offset / word_size;
}

static bool pack_saved(struct packing *packing, unsigned slot, int64_t position)
{
    bool is_upward = position > 0;
    uint64_t distance = (uint64_t)(is_upward ? position : -position);
    if (slot < SLOT_FIRST_SAVED || slot >= SLOT_FIRST_FLOAT ||
        !(packing->arch->callee_saved & SLOT_BIT(slot)) || distance == 0 ||
        distance > RULE_SAVED_MASK)
        return false;
    if (packing->saved_positions == 0 && is_upward)
        packing->flags |= RULE_SAVES_UPWARD;
    if (is_upward != !!(packing->flags & RULE_SAVES_UPWARD))
        return false;
    packing->saved_positions |= distance << (slot - SLOT_FIRST_SAVED) * RULE_SAVED_BITS;
    return true;
}

/* Returns false if the rule cannot give even the pc, sp and fp. */
static bool pack_register(struct packing *packing, const struct cfi_rule *rule)
{
    int slot = arch_slot(packing->arch, rule->column);
    /* Where the CFA is biased, a prologue saves the caller's sp just above the return address. */
    if (slot == SLOT_SP)
        return rule->kind == UNSPOOL_CFI_VAL_OFFSET
                   ? rule->operand == -packing->arch->cfa_bias
                   : packing->arch->cfa_bias && position_of(packing, rule) == 1;
    if (rule->kind == UNSPOOL_CFI_SAME_VALUE)
        return true;
    /* A backtrace skips what a partial rule leaves out, and an outer frame's size may hang on this.
     */
    if (slot >= 0 && (packing->arch->constants & SLOT_BIT(slot)))
        return false;
    int64_t position = position_of(packing, rule);
    if (slot == SLOT_FP) {
        packing->fp_position = position;
        return position != 0 && position == (int8_t)position;
    }
    if (slot < 0 || !pack_saved(packing, (unsigned)slot, position))
        packing->flags |= RULE_PARTIAL;
    return true;
}

static bool pack_row(struct packing *packing, const struct cfi_row *row, const struct cfi_rule *ra)
{
    if (row->is_signal_frame || row->return_column != packing->arch->return_column || !ra ||
        ra->kind != UNSPOOL_CFI_OFFSET)
        return false;
    packing->cfa_distance = -(int64_t)ra->operand;
    packing->sp_distance = packing->cfa_distance - packing->arch->cfa_bias;
    if (packing->sp_distance <= -packing->arch->linkage_size || packing->sp_distance > INT16_MAX)
        return false;
    /* Where calls push it, the return address is on top of the frame, and the backtrace loop counts
     * on that. */
    if (packing->arch->call_pushes && packing->cfa_distance != packing->arch->call_pushes)
        return false;
    if (!pack_cfa(packing, row))
        return false;
    if (row->has_skipped && packing->arch->untracked)
        packing->flags |= RULE_PARTIAL;
    for (unsigned i = 0; i < row->count; i++)
        if (&row->rules[i] != ra && !pack_register(packing, &row->rules[i]))
            return false;
    return true;
}

struct cache_value rule_from_row(const struct arch *arch, const struct cfi_fde *fde,
                                 const struct cfi_row *row)
{
    const struct cfi_rule *ra = cfi_row_rule(row, row->return_column);
    unsigned facts = FACT_IN_CODE | FACT_HAS_ROW | (row->is_signal_frame ? FACT_SIGNAL_FRAME : 0);
    if (ra && ra->kind == UNSPOOL_CFI_UNDEFINED)
        return rule_special(ACTION_OUTERMOST, ACTION_OUTERMOST, facts);
    struct packing packing = {.arch = arch, .fde = fde};
    if (!pack_row(&packing, row, ra))
        return rule_special(ACTION_ROW, ACTION_ROW, facts);
    return rule_make((uint32_t)packing.anchor, packing.flags, (uint8_t)packing.fp_position,
                     (uint16_t)packing.sp_distance | packing.saved_positions << 16);
}
