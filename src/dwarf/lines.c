/* Runs line programs. Rows are not kept: they take ten times the room of the program. One pass
 * notes the machine's state every few rows, and a look-up runs on from the nearest such mark. */
#include "dwarf/lines.h"

#include "dwarf/line_header.h"

enum {
    ROWS_PER_MARK = 16,
    LAST_OPCODE = 255
};

/* The state just after a row is made. */
struct mark {
    struct line_row row;
    size_t offset;
};

struct line_table {
    int state;
    struct line_header header;
    struct vector marks;
    struct intervals ranges; /* Each value is a position in `marks`. */
    struct map paths;        /* By file number. */
};

enum step {
    STEP_NOTHING,
    STEP_ROW,
    STEP_END_OF_SEQUENCE,
    STEP_END_OF_PROGRAM
};

static const struct line_row first_row = {.file = 1, .line = 1};

static enum step run_extended_opcode(struct reader *in, struct line_row *row)
{
    struct reader operands = read_block(in, read_uleb(in));
    switch (read_u8(&operands)) {
    case DW_LNE_end_sequence:
        return STEP_END_OF_SEQUENCE;
    case DW_LNE_set_address:
        row->address = read_unsigned(&operands, reader_left(&operands));
        break;
    case DW_LNE_set_discriminator:
        row->discriminator = (uint32_t)read_uleb(&operands);
        break;
    default:
        break;
    }
    return STEP_NOTHING;
}

static inline enum step run_standard_opcode(struct reader *in, const struct line_header *header,
                                            unsigned opcode, struct line_row *row)
{
    uint64_t instruction_size = header->instruction_size;
    switch (opcode) {
    case DW_LNS_extended:
        return run_extended_opcode(in, row);
    case DW_LNS_copy:
        return STEP_ROW;
    case DW_LNS_advance_pc:
        row->address += instruction_size * read_uleb(in);
        break;
    case DW_LNS_advance_line:
        row->line += (uint32_t)read_sleb(in);
        break;
    case DW_LNS_set_file:
        row->file = (uint32_t)read_uleb(in);
        break;
    case DW_LNS_set_column:
        row->column = (uint32_t)read_uleb(in);
        break;
    case DW_LNS_negate_stmt:
        break;
    case DW_LNS_const_add_pc:
        row->address +=
            instruction_size * ((unsigned)(LAST_OPCODE - header->opcode_base) / header->line_range);
        break;
    case DW_LNS_fixed_advance_pc:
        row->address += read_u16(in);
        break;
    default:
        for (unsigned i = 0; i < header->operand_counts[opcode - 1] && !in->overrun; i++)
            read_uleb(in);
    }
    return STEP_NOTHING;
}

/* Runs until the next row is made. */
static ALWAYS_INLINE enum step run_to_row(struct reader *in, const struct line_header *header,
                                          struct line_row *row)
{
    row->discriminator = 0;
    while (reader_left(in) > 0) {
        unsigned opcode = read_u8(in);
        if (opcode >= header->opcode_base) {
            unsigned special = opcode - header->opcode_base;
            row->address += (uint64_t)header->instruction_size * (special / header->line_range);
            row->line += (uint32_t)header->line_base + special % header->line_range;
            return STEP_ROW;
        }
        enum step step = run_standard_opcode(in, header, opcode, row);
        if (step != STEP_NOTHING)
            return step;
    }
    return STEP_END_OF_PROGRAM;
}

static bool mark_add(struct line_table *table, const struct mark *mark, uint64_t end,
                     struct arena *arena)
{
    if (mark->row.address >= end)
        return true;
    struct mark *added = vector_add(&table->marks, sizeof *added, arena);
    if (!added)
        return false;
    *added = *mark;
    return interval_add(&table->ranges.all, mark->row.address, end, table->marks.count - 1, arena);
}

/* Runs one sequence and marks it. Returns false if there is no memory. */
static bool sequence_mark(struct reader *in, struct line_table *table, struct dwarf *dwarf)
{
    struct arena *arena = dwarf->context->arena;
    struct line_row row = first_row;
    enum step step = run_to_row(in, &table->header, &row);
    struct mark mark = {row, reader_offset(in)};
    bool is_live = dwarf_is_live(dwarf, row.address, UINT64_MAX);

    for (unsigned rows = 0; step == STEP_ROW; rows++) {
        uint64_t previous = row.address;
        step = run_to_row(in, &table->header, &row);
        if (step == STEP_ROW && rows < ROWS_PER_MARK && row.address >= previous)
            continue;
        /* Addresses only rise between marks, which lets a look-up stop at the first that is past.
         */
        if (is_live && !mark_add(table, &mark, max_u64(row.address, previous), arena))
            return false;
        mark = (struct mark){row, reader_offset(in)};
        rows = 0;
    }
    return true;
}

static int table_read(struct line_table *table, struct unit *unit)
{
    int error = line_header_read(&table->header, unit, unit->line_offset.value);
    if (error)
        return error;
    struct reader in = table->header.program;
    while (reader_left(&in) > 0)
        if (!sequence_mark(&in, table, unit->dwarf))
            return dwarf_exhausted(unit->dwarf);
    return in.overrun ? dwarf_damaged(unit->dwarf, DEBUG_LINE) : 0;
}

static struct line_table *table_get(struct unit *unit)
{
    struct dwarf *dwarf = unit->dwarf;
    if (!unit->line_offset.form)
        return NULL;
    struct line_table *table = map_get(&dwarf->line_tables, unit->line_offset.value);
    if (!table) {
        table = dwarf_allocate(dwarf, sizeof *table);
        if (!table ||
            !map_put(&dwarf->line_tables, unit->line_offset.value, table, dwarf->context->arena)) {
            dwarf_exhausted(dwarf);
            return NULL;
        }
        table->state = outcome_of(table_read(table, unit));
    }
    return outcome_is_good(dwarf->context, table->state, DEBUG_LINE) ? table : NULL;
}

bool lines_find(struct unit *unit, uint64_t address, struct line_row *row)
{
    struct line_table *table = table_get(unit);
    const struct interval *found =
        table ? intervals_find(&table->ranges, address, unit->dwarf->context->arena) : NULL;
    if (!found)
        return false;

    const struct mark *mark = (const struct mark *)table->marks.items + found->value;
    struct reader in = table->header.program;
    reader_seek(&in, mark->offset);
    /* Of several rows at one address, all but the last cover no code. */
    struct line_row next = mark->row;
    do
        *row = next;
    while (run_to_row(&in, &table->header, &next) == STEP_ROW && next.address <= address);
    return true;
}

const char *lines_file(struct unit *unit, uint64_t number)
{
    struct line_table *table = table_get(unit);
    const char *path = table ? map_get(&table->paths, number) : NULL;
    if (!table || path)
        return path;
    path = line_header_path(&table->header, unit, number);
    if (path && !map_put(&table->paths, number, (void *)path, unit->dwarf->context->arena))
        dwarf_exhausted(unit->dwarf);
    return path;
}

int lines_add_ranges(struct unit *unit, uint64_t value, struct vector *ranges)
{
    struct line_table *table = table_get(unit);
    if (!table)
        return 0;
    const struct interval *all = table->ranges.all.items;
    size_t count = table->ranges.all.count;
    int error = dwarf_spend(unit->dwarf, DEBUG_LINE, count * sizeof *all);
    for (size_t i = 0; i < count && !error; i++)
        if (!interval_add(ranges, all[i].start, all[i].end, value, unit->dwarf->context->arena))
            error = dwarf_exhausted(unit->dwarf);
    return error;
}
