/* Reads a unit's CodeView: its procedures, their lines and the calls that are inlined in them. */
#include "pdb/pdb.h"

#include "base/container/sort.h"

enum {
    S_THUNK32 = 0x1102,
    S_LPROC32 = 0x110f,
    S_GPROC32 = 0x1110,
    S_LPROC32_ID = 0x1146,
    S_GPROC32_ID = 0x1147,
    S_INLINESITE = 0x114d,
    S_INLINESITE_END = 0x114e,
    S_INLINESITE2 = 0x115d,

    DEBUG_S_LINES = 0xf2,
    DEBUG_S_FILECHKSMS = 0xf4,
    DEBUG_S_INLINEELINES = 0xf6,

    LINES_HAVE_COLUMNS = 1,
    LINE_NUMBER_MASK = 0xffffff,
    /* These mark code for a debugger to step over or into, which has no line. */
    LINE_STEP_OVER = 0xfeefee,
    LINE_STEP_INTO = 0xf00f00,
};

/* The operations that describe an inlined call. */
enum annotation {
    BA_OP_Invalid = 0,
    BA_OP_CodeOffset = 1,
    BA_OP_ChangeCodeOffset = 3,
    BA_OP_ChangeCodeLength = 4,
    BA_OP_ChangeFile = 5,
    BA_OP_ChangeLineOffset = 6,
    BA_OP_ChangeCodeOffsetAndLineOffset = 11,
    BA_OP_ChangeCodeLengthAndCodeOffset = 12,
};

struct source_line {
    uint32_t file; /* An offset in the unit's list of files. */
    uint32_t line;
};

/* Reads a procedure or a thunk. Returns its end, which is not past its start for any other kind. */
static uint64_t read_procedure(struct reader *in, const struct pdb *pdb,
                               struct pdb_procedure *procedure)
{
    uint16_t kind;
    struct reader record = pdb_read_record(in, &kind);
    bool has_type = kind == S_LPROC32 || kind == S_GPROC32;
    if (!has_type && kind != S_LPROC32_ID && kind != S_GPROC32_ID && kind != S_THUNK32)
        return procedure->start = 0;
    read_u32(&record); /* The scope around it. */
    uint32_t last_record = read_u32(&record);
    read_u32(&record); /* The next procedure. */
    uint32_t size = 0;
    procedure->type = 0;
    if (kind != S_THUNK32) {
        size = read_u32(&record);
        read_u64(&record); /* Where its prologue ends and its epilogue starts. */
        procedure->type = read_u32(&record) * has_type;
    }
    procedure->start = pdb_read_address(&record, pdb);
    size = kind == S_THUNK32 ? read_u16(&record) : size;
    read_u8(&record); /* Flags. */
    procedure->name = read_string(&record);
    struct reader rest = *in;
    procedure->body = read_block(&rest, (uint64_t)last_record - reader_offset(in));
    if (record.overrun || rest.overrun)
        reader_fail(in);
    return procedure->start + size;
}

static struct reader read_subsection(struct reader *in, uint32_t *kind)
{
    *kind = read_u32(in);
    struct reader subsection = read_block(in, read_u32(in));
    read_bytes(in, min_size(-reader_offset(in) % sizeof(uint32_t), reader_left(in)));
    return subsection;
}

/* Each `add` returns false if there is no memory. */
static bool inlinees_add(struct reader *in, struct pdb_unit *unit, struct arena *arena)
{
    bool has_more_files = read_u32(in) != 0;
    while (reader_left(in) > 0) {
        uint32_t id = read_u32(in);
        uint64_t file = read_u32(in);
        if (!pair_add(&unit->inlinees, id, file << 32 | read_u32(in), arena))
            return false;
        if (has_more_files)
            read_bytes(in, (uint64_t)read_u32(in) * sizeof(uint32_t));
    }
    return true;
}

static bool subsection_add(struct reader *in, struct pdb *pdb, struct pdb_unit *unit)
{
    size_t offset = reader_offset(in);
    uint32_t kind;
    struct reader subsection = read_subsection(in, &kind);
    bool has_room = true;
    if (kind == DEBUG_S_FILECHKSMS) {
        unit->files = subsection;
    } else if (kind == DEBUG_S_INLINEELINES) {
        has_room = inlinees_add(&subsection, unit, pdb->arena);
    } else if (kind == DEBUG_S_LINES) {
        uint64_t start = pdb_read_address(&subsection, pdb);
        read_u16(&subsection); /* Flags. */
        uint64_t end = start + read_u32(&subsection);
        has_room = start >= end || interval_add(&unit->lines.all, start, end, offset, pdb->arena);
    }
    if (subsection.overrun)
        reader_fail(in);
    return has_room;
}

static NOINLINE int unit_read(struct pdb *pdb, struct pdb_unit *unit)
{
    struct region bytes;
    int error = msf_open_stream(pdb->msf, unit->stream, &bytes, pdb->arena);
    if (error || bytes.size == 0)
        return error;
    if (bytes.size > pdb->msf->file->size - pdb->bytes_read)
        return UNSPOOL_ERROR_BAD_DEBUG_INFO;
    struct reader in = region_reader(&bytes, 0, bytes.size);
    unit->symbols = read_block(&in, unit->symbols_size);
    read_bytes(&in, unit->old_lines_size);
    unit->subsections = read_block(&in, unit->lines_size);

    bool is_damaged = in.overrun;
    in = unit->symbols;
    read_bytes(&in, min_size(sizeof(uint32_t), reader_left(&in))); /* The version. */
    while (reader_left(&in) > 0) {
        size_t offset = reader_offset(&in);
        struct pdb_procedure procedure;
        uint64_t end = read_procedure(&in, pdb, &procedure);
        if (!in.overrun && procedure.start < end &&
            !interval_add(&unit->procedures.all, procedure.start, end, offset, pdb->arena))
            return UNSPOOL_ERROR_NO_MEMORY;
    }
    is_damaged |= in.overrun;
    for (in = unit->subsections; reader_left(&in) > 0;)
        if (!subsection_add(&in, pdb, unit))
            return UNSPOOL_ERROR_NO_MEMORY;
    if (!pairs_sort_unique(&unit->inlinees, pdb->arena))
        return UNSPOOL_ERROR_NO_MEMORY;
    pdb->bytes_read += bytes.size;
    return is_damaged || in.overrun ? UNSPOOL_ERROR_BAD_DEBUG_INFO : 0;
}

bool pdb_find_procedure(struct pdb *pdb, uint64_t address, struct pdb_procedure *procedure)
{
    struct pdb_unit *unit = procedure->unit;
    if (!unit->is_read)
        unit->error = unit_read(pdb, unit);
    unit->is_read = !error_is_transient(unit->error);
    if (!pdb_check(pdb, unit->error))
        return false;
    const struct interval *found = intervals_find(&unit->procedures, address, pdb->arena);
    if (!found)
        return false;
    struct reader in = unit->symbols;
    reader_seek(&in, found->value);
    read_procedure(&in, pdb, procedure);
    return true;
}

static void call_place(struct pdb *pdb, const struct pdb_unit *unit, struct source_line place,
                       unspool_location *call)
{
    struct reader in = unit->files;
    reader_seek(&in, place.file);
    uint32_t name = read_u32(&in);
    call->file = in.overrun ? NULL : pdb_string(pdb, name);
    call->line = place.line == LINE_STEP_OVER || place.line == LINE_STEP_INTO ? 0 : place.line;
    pdb_check(pdb, call->file ? 0 : UNSPOOL_ERROR_BAD_DEBUG_INFO);
}

/* A procedure's own table gives, for inlined code, the line that makes the outermost call. */
static NOINLINE void line_find(struct pdb *pdb, struct pdb_unit *unit, uint64_t address,
                               unspool_location *call)
{
    const struct interval *found = intervals_find(&unit->lines, address, pdb->arena);
    if (!found)
        return;
    struct reader in = unit->subsections;
    uint32_t kind;
    reader_seek(&in, found->value);
    in = read_subsection(&in, &kind);
    pdb_read_address(&in, pdb);
    bool has_columns = read_u16(&in) & LINES_HAVE_COLUMNS;
    read_u32(&in); /* The size of the code. */

    uint64_t wanted = address - found->start;
    int64_t nearest = -1;
    struct source_line place = {0};
    while (reader_left(&in) > 0) { /* A block for each file. */
        uint32_t file = read_u32(&in);
        uint64_t count = read_u32(&in);
        read_u32(&in); /* The size of the block. */
        struct reader rows = read_block(&in, count * sizeof(uint64_t));
        struct reader columns = read_block(&in, has_columns * count * sizeof(uint32_t));
        while (reader_left(&rows) > 0) {
            uint32_t offset = read_u32(&rows);
            uint32_t line = read_u32(&rows) & LINE_NUMBER_MASK;
            uint16_t column = (uint16_t)read_u32(&columns);
            /* clang writes no row for inlined code that opens a function, so the first row also
             * stands for the code before it. Of several rows at one offset, the first is for that
             * byte and the last for the rest, as llvm-symbolizer has it. */
            bool is_nearer = offset > nearest || (offset == nearest && offset < wanted);
            if (nearest < 0 || (offset <= wanted && is_nearer)) {
                nearest = offset;
                place = (struct source_line){file, line};
                call->column = column;
            }
        }
    }
    if (pdb_check(pdb, in.overrun ? UNSPOOL_ERROR_BAD_DEBUG_INFO : 0) && nearest >= 0)
        call_place(pdb, unit, place, call);
}

/* Reads a big-endian number whose first bits say if it has 1, 2 or 4 bytes. */
static uint32_t read_compressed(struct reader *in)
{
    uint32_t value = read_u8(in);
    unsigned more = value < 0x80 ? 0 : value < 0xc0 ? 1 : 3;
    value &= more ? 0x3f : 0x7f;
    while (more-- > 0)
        value = value << 8 | read_u8(in);
    return value;
}

/* The sign is in the lowest bit. The result is for adding modulo 2^32. */
static uint32_t signed_operand(uint32_t value)
{
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* Runs a call's annotations from `*place`, its function's first line. Returns whether the call has
 * the code at `wanted` bytes into the procedure, and then `*place` is that code's line. */
static bool annotations_run(struct reader in, uint64_t wanted, struct source_line *place)
{
    struct source_line state = *place;
    uint64_t offset = 0;
    bool is_open = false; /* A row starts at or before the wanted code, and has not ended. */
    for (uint32_t operation; (operation = read_compressed(&in)) != BA_OP_Invalid;) {
        uint32_t operand = read_compressed(&in);
        uint64_t length = UINT64_MAX;
        switch (operation) {
        case BA_OP_CodeOffset:
            offset = operand;
            continue;
        case BA_OP_ChangeFile:
            state.file = operand;
            continue;
        case BA_OP_ChangeLineOffset:
            state.line += signed_operand(operand);
            continue;
        case BA_OP_ChangeCodeLength:
            offset += operand;
            if (is_open && wanted < offset)
                return true;
            is_open = false;
            continue;
        case BA_OP_ChangeCodeOffsetAndLineOffset:
            state.line += signed_operand(operand >> 4);
            operand &= 0xf;
            break;
        case BA_OP_ChangeCodeLengthAndCodeOffset:
            length = operand;
            operand = read_compressed(&in);
            break;
        case BA_OP_ChangeCodeOffset:
            break;
        default:
            continue;
        }
        /* A row starts here, which ends the one before. */
        offset += operand;
        if (wanted < offset)
            return is_open;
        *place = state;
        is_open = wanted - offset < length;
    }
    return is_open;
}

/* Adds an inlined call if it has the code at `offset`. Returns whether it did. */
static NOINLINE bool site_add(struct pdb *pdb, const struct pdb_unit *unit, struct reader site,
                              bool has_count, uint64_t offset, struct name_query *query)
{
    read_u64(&site); /* The scope around it, and its last record. */
    uint32_t id = read_u32(&site);
    read_bytes(&site, has_count * sizeof(uint32_t));
    const struct pair *inlinee = pairs_find(&unit->inlinees, id);
    inlinee = inlinee && inlinee->key == id ? inlinee : NULL;
    struct source_line place = {0};
    if (inlinee)
        place = (struct source_line){(uint32_t)(inlinee->value >> 32), (uint32_t)inlinee->value};
    if (!annotations_run(site, offset, &place) ||
        !pdb_check(pdb, query->chain.count > PDB_NESTING_MAX ? UNSPOOL_ERROR_LIMIT : 0))
        return false;
    unspool_location *call = query_add_call(query);
    if (!call)
        return false;
    call->function = call->linkage_name = pdb_inlinee_name(pdb, id, false);
    if (query_has_flag(query, UNSPOOL_SYMBOLIZER_ALL_PARAMETERS))
        call->function = pdb_inlinee_name(pdb, id, true);
    if (inlinee)
        call_place(pdb, unit, place, call);
    return true;
}

void pdb_find_calls(struct pdb *pdb, const struct pdb_procedure *procedure, uint64_t address,
                    struct name_query *query)
{
    unspool_location *outermost = query_add_call(query);
    if (!outermost)
        return;
    line_find(pdb, procedure->unit, address, outermost);

    /* The records of the calls nest. Only those directly inside the last one that had the address
     * can have it too, and the search is over when that one ends. */
    size_t depth = 0;
    size_t found = 0;
    for (struct reader in = procedure->body; reader_left(&in) > 0;) {
        uint16_t kind;
        struct reader record = pdb_read_record(&in, &kind);
        if (kind == S_INLINESITE_END && depth-- == found)
            break;
        if ((kind == S_INLINESITE || kind == S_INLINESITE2) && depth++ == found)
            found += site_add(pdb, procedure->unit, record, kind == S_INLINESITE2,
                              address - procedure->start, query);
    }
}
