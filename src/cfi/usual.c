/* Searches .eh_frame_hdr, parses the FDE and runs its program, in one pass. */
#include "cfi/usual.h"

#include "cfi/dwarf.h"
#include "cfi/row_builder.h"
#include "cfi/table.h"

enum {
    USUAL_ADDRESS_ENCODING = DW_EH_PE_pcrel | DW_EH_PE_sdata4,
    COLUMNS = DW_CFA_OPERAND_MASK + 1,
    ALIGNMENT_LIMIT = 15,
};

/* All that a row takes from a CIE. */
union usual_cie {
    uint64_t word; /* 0 if there is none. */
    struct {
        int32_t distance; /* From .eh_frame_hdr. */
        uint8_t code_alignment : 4;
        uint8_t data_step : 4; /* The data alignment, which is negative, without its sign. */
        uint8_t cfa_column;
        uint8_t cfa_offset;
        uint8_t return_steps; /* How far below the CFA the return address is, or 0 for no rule. */
    };
};

/* The FDE has a 32-bit length, or else this gives no CIE's distance. */
static int64_t cie_distance(const struct rule_query *query, uintptr_t fde)
{
    uintptr_t field = fde + sizeof(uint32_t);
    int32_t back = (int32_t)load_number(pointer_to(field), sizeof back, ORDER_HOST);
    return (int64_t)(intptr_t)(field - (uintptr_t)query->layout->frame_header.address) - back;
}

void cfi_learn_usual(const struct rule_query *query, const struct cfi_fde *fde)
{
    const struct cfi_cie *cie = &fde->cie;
    struct cfi_rule only = {.kind = UNSPOOL_CFI_OFFSET, .column = cie->return_column};
    struct cfi_row row = {.rules = &only, .capacity = 1};
    if (cie->address_encoding != USUAL_ADDRESS_ENCODING || !cie->has_augmentation_data ||
        cie->is_signal_frame || cie->segment_size != 0 ||
        cie->return_column != query->arch->return_column || cie->return_column >= COLUMNS ||
        cie->code_alignment - 1 >= ALIGNMENT_LIMIT || cie->data_alignment >= 0 ||
        cie->data_alignment < -ALIGNMENT_LIMIT ||
        load_number(pointer_to(fde->address), sizeof(uint32_t), ORDER_HOST) == UINT32_MAX ||
        row_builder_start(&(struct row_builder){.fde = fde, .row = &row}) != 0)
        return;
    int64_t distance = cie_distance(query, (uintptr_t)fde->address);
    const union usual_cie usual = {.distance = (int32_t)distance,
                                   .code_alignment = cie->code_alignment & ALIGNMENT_LIMIT,
                                   .data_step = (uint64_t)-cie->data_alignment & ALIGNMENT_LIMIT,
                                   .cfa_column = (uint8_t)row.cfa.column,
                                   .cfa_offset = (uint8_t)row.cfa_offset,
                                   .return_steps =
                                       (uint8_t)(only.operand / (int32_t)cie->data_alignment)};
    if (usual.distance == distance && row.cfa.kind == UNSPOOL_CFI_REGISTER &&
        usual.cfa_column == row.cfa.column && usual.cfa_offset == row.cfa_offset &&
        only.kind == UNSPOOL_CFI_OFFSET && only.column == cie->return_column &&
        -usual.return_steps * usual.data_step == only.operand &&
        (row.count != 0) == (usual.return_steps != 0))
        atomic_store_explicit(&query->summary->cies[cie->personality.value != 0], usual.word,
                              memory_order_relaxed);
}

/* A large table's first rounds of search each touch many pages. So for each stretch of code, this
 * keeps about where in its table the last search ended. A hint is checked, and needs no ordering.
 */
enum {
    HINTED_COUNT = 8192, /* Smaller tables do without. */
    HINT_GRANULE_BITS = 17,
    HINT_UNIT = 16,
    HINT_REACH = 256
};

static _Atomic uint16_t rank_hints[1024];

static _Atomic uint16_t *hint_for(const struct rule_query *query)
{
    return &rank_hints[(query->address >> HINT_GRANULE_BITS) % COUNT_OF(rank_hints)];
}

static size_t count_fdes(const struct rule_query *query)
{
    return cfi_summary_count(atomic_load_explicit(&query->summary->header, memory_order_relaxed));
}

static size_t hinted_start(const struct rule_query *query, size_t count)
{
    size_t hint = (size_t)atomic_load_explicit(hint_for(query), memory_order_relaxed) * HINT_UNIT;
    return min_size(max_size(hint, HINT_REACH + 1), count - HINT_REACH - 1) - HINT_REACH;
}

static const uint8_t *pairs_of(const struct rule_query *query)
{
    return pointer_to(query->layout->frame_header.address + CFI_USUAL_TABLE_OFFSET);
}

bool cfi_prepare_usual(const struct rule_query *query)
{
    size_t count = count_fdes(query);
    if (count < HINTED_COUNT)
        return count != 0;
    const uint8_t *pairs = pairs_of(query) + (hinted_start(query, count) - 1) * CFI_USUAL_PAIR_SIZE;
    for (size_t part = 0; part <= CFI_SEARCH_PARTS; part++)
        __builtin_prefetch(pairs + part * 2 * HINT_REACH / CFI_SEARCH_PARTS * CFI_USUAL_PAIR_SIZE);
    return true;
}

/* Returns how many FDEs start at or before the query's address. */
static size_t find_rank(const struct rule_query *query, size_t count)
{
    const uint8_t *pairs = pairs_of(query);
    int64_t distance = (int64_t)(query->address - query->layout->frame_header.address);
    if (count < HINTED_COUNT)
        return cfi_rank_usual(pairs, 0, count, distance);
    size_t low = hinted_start(query, count);
    size_t width = 2 * (size_t)HINT_REACH;
    if (cfi_usual_field(pairs, 2 * (low - 1)) <= distance &&
        cfi_usual_field(pairs, 2 * (low + width - 1)) > distance)
        return cfi_rank_usual(pairs, low, width, distance);
    size_t rank = cfi_rank_usual(pairs, 0, count, distance);
    atomic_store_explicit(hint_for(query), (uint16_t)(rank / HINT_UNIT), memory_order_relaxed);
    return rank;
}

/* What DW_CFA_remember_state keeps. */
struct state {
    uint64_t saved; /* The columns that have a rule. Each is at an offset from the CFA. */
    uint64_t cfa_column;
    uint64_t cfa_offset;
};

struct program {
    struct reader in;
    union usual_cie cie;
    uint64_t left; /* How far the location may advance before it passes the address. */
    struct state state;
    uint16_t steps[COLUMNS]; /* For each saved column, in units of the data alignment. */
};

static bool is_ignorable(const struct arch *arch, struct reader *in, uint8_t opcode)
{
    if (opcode == DW_CFA_GNU_args_size)
        read_uleb(in);
    return opcode == DW_CFA_nop || opcode == DW_CFA_GNU_args_size ||
           (opcode == DW_CFA_GNU_window_save && arch->vendor_operands &&
            arch->vendor_operands(opcode) == 0);
}

/* Runs up to the address. Compilers remember one state at a time, and save nothing meanwhile. */
static bool run_program(const struct arch *arch, struct program *program)
{
    struct reader *in = &program->in;
    struct state *state = &program->state;
    struct state remembered = {0};
    bool has_remembered = false;
    while (reader_left(in) > 0) {
        uint8_t opcode = read_u8(in);
        unsigned operand = opcode & DW_CFA_OPERAND_MASK;
        uint64_t bit = UINT64_C(1) << operand;
        uint64_t delta = 0;
        if (opcode >= DW_CFA_restore) {
            if (operand == arch->return_column && program->cie.return_steps)
                return false;
            state->saved &= ~bit;
        } else if (opcode >= DW_CFA_offset) {
            uint64_t steps = read_uleb(in);
            if (steps > UINT16_MAX || has_remembered)
                return false;
            program->steps[operand] = (uint16_t)steps;
            state->saved |= bit;
        } else if (opcode >= DW_CFA_advance_loc) {
            delta = operand;
        } else if (opcode == DW_CFA_def_cfa_offset) {
            state->cfa_offset = read_uleb(in);
        } else if (opcode == DW_CFA_advance_loc1 || opcode == DW_CFA_advance_loc2) {
            delta = opcode == DW_CFA_advance_loc1 ? read_u8(in) : read_u16(in);
        } else if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_register) {
            state->cfa_column = read_uleb(in);
            if (opcode == DW_CFA_def_cfa)
                state->cfa_offset = read_uleb(in);
        } else if (opcode == DW_CFA_remember_state && !has_remembered) {
            remembered = *state;
            has_remembered = true;
        } else if (opcode == DW_CFA_restore_state && has_remembered) {
            *state = remembered;
            has_remembered = false;
        } else if (!is_ignorable(arch, in, opcode)) {
            return false;
        }
        if (__builtin_sub_overflow(program->left, delta * program->cie.code_alignment,
                                   &program->left))
            break;
    }
    return !in->overrun && state->cfa_column < COLUMNS && state->cfa_offset <= INT32_MAX;
}

/* Readies the program of the FDE at `fde`, if that covers the query's address. */
static bool open_program(const struct rule_query *query, uintptr_t fde, struct program *program)
{
    const struct extent segment = query->layout->frame_segment;
    if (fde - segment.address >= segment.size)
        return false;
    struct reader *in = &program->in;
    *in = reader_over(pointer_to(fde), (size_t)(segment.address + segment.size - fde), ORDER_HOST);
    *in = read_block(in, read_u32(in));
    read_u32(in);
    uintptr_t start = (uintptr_t)in->at;
    start =
        (start + (uintptr_t)(intptr_t)(int32_t)read_u32(in)) & ~(uintptr_t)query->arch->mode_bits;
    int32_t size = (int32_t)read_u32(in);
    read_bytes(in, read_uleb(in));
    program->left = query->address - start;
    if (in->overrun || size <= 0 || program->left >= (uint64_t)size - 1)
        return false;
    int64_t distance = cie_distance(query, fde);
    for (size_t i = 0; i < COUNT_OF(query->summary->cies); i++) {
        program->cie.word = atomic_load_explicit(&query->summary->cies[i], memory_order_relaxed);
        if (program->cie.word != 0 && program->cie.distance == distance)
            return true;
    }
    return false;
}

__attribute__((flatten)) bool cfi_find_usual_row(const struct rule_query *query,
                                                 struct cfi_row *row)
{
    const struct arch *arch = query->arch;
    size_t rank = find_rank(query, count_fdes(query));
    struct program program;
    if (rank == 0 || !open_program(query,
                                   (uintptr_t)query->layout->frame_header.address +
                                       (uintptr_t)cfi_usual_field(pairs_of(query), 2 * rank - 1),
                                   &program))
        return false;
    const union usual_cie cie = program.cie;
    program.state = (struct state){(uint64_t)(cie.return_steps != 0) << arch->return_column,
                                   cie.cfa_column, cie.cfa_offset};
    program.steps[arch->return_column] = cie.return_steps;
    if (!run_program(arch, &program))
        return false;
    *row = (struct cfi_row){
        .cfa = {.kind = UNSPOOL_CFI_REGISTER, .column = (uint16_t)program.state.cfa_column},
        .cfa_offset = (int64_t)program.state.cfa_offset,
        .return_column = arch->return_column,
        .capacity = row->capacity,
        .rules = row->rules};
    for (uint64_t left = program.state.saved; left != 0; left &= left - 1) {
        unsigned column = (unsigned)__builtin_ctzll(left);
        if ((arch_slot(arch, column) < 0 && column != arch->return_column) ||
            row->count == row->capacity)
            return false;
        row->rules[row->count++] =
            (struct cfi_rule){.column = (uint16_t)column,
                              .kind = UNSPOOL_CFI_OFFSET,
                              .operand = -program.steps[column] * cie.data_step};
    }
    return true;
}
