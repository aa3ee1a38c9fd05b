/* The public view of call frame information: rows, in the file's own addresses. */
#include "cfi/sources.h"
#include "elf/relocate.h"
#include "os/system.h"
#include "space/file_space.h"
#include "space/lookup.h"

/* Assemblers write one of each kind. */
enum {
    OBJECT_TABLES_LIMIT = 64
};

struct row_export {
    unspool_cfi_visitor *visitor;
    void *data;
    uint64_t bias;
    int visitor_result;
    unspool_cfi_rule rules[CFI_LISTED_COLUMNS_LIMIT];
    struct cfi_listing listing;
};

static unspool_cfi_rule export_rule(const struct cfi_fde *fde, const struct cfi_rule *rule)
{
    unspool_cfi_rule out = {.kind = rule->kind, .column = rule->column};
    if (rule->kind == UNSPOOL_CFI_EXPRESSION || rule->kind == UNSPOOL_CFI_VAL_EXPRESSION) {
        struct reader expression = cfi_rule_expression(fde, rule);
        out.expression = expression.at;
        out.expression_size = reader_left(&expression);
    } else if (rule->kind == UNSPOOL_CFI_REGISTER) {
        out.base = (unsigned)rule->operand;
    } else {
        out.offset = rule->operand;
    }
    return out;
}

static unspool_cfi_rule export_cfa(const struct cfi_fde *fde, const struct cfi_row *row)
{
    if (row->cfa.kind == UNSPOOL_CFI_REGISTER)
        return (unspool_cfi_rule){
            .kind = UNSPOOL_CFI_REGISTER, .base = row->cfa.column, .offset = row->cfa_offset};
    unspool_cfi_rule cfa = export_rule(fde, &row->cfa);
    cfa.column = 0;
    return cfa;
}

static int visit_row(void *data, const struct cfi_fde *fde, const struct cfi_row *row)
{
    struct row_export *export = data;
    unspool_cfi_rule *rules = export->rules;
    for (unsigned i = 0; i < row->count; i++) {
        unsigned place = i;
        for (; place > 0 && rules[place - 1].column > row->rules[i].column; place--)
            rules[place] = rules[place - 1];
        rules[place] = export_rule(fde, &row->rules[i]);
    }
    unspool_cfi_row out = {.start = row->start - export->bias,
                           .end = row->end - export->bias,
                           .procedure_start = fde->start - export->bias,
                           .procedure_end = fde->end - export->bias,
                           .cfa = export_cfa(fde, row),
                           .rules = rules,
                           .rule_count = row->count,
                           .return_column = row->return_column,
                           .from_debug_frame = fde->format.is_debug_frame,
                           .is_signal_frame = row->is_signal_frame};
    export->visitor_result = export->visitor(export->data, &out);
    return export->visitor_result;
}

static void warn_of_entry(struct module *module, const struct cfi_scan *scan, int error)
{
    char buffer[96];
    struct text problem = text_over(buffer, sizeof buffer);
    text_add(&problem, scan->section->format.is_debug_frame ? ".debug_frame" : ".eh_frame");
    text_add(&problem, " at offset 0x");
    text_add_hex(&problem, scan->offset - scan->section->first_offset, 0);
    text_add(&problem, ": ");
    text_add(&problem, unspool_error_text(error));
    space_warn(module->space, module_path(module), buffer);
}

/* `*result` goes from UNSPOOL_ERROR_NO_UNWIND_DATA to 0 at the first row, and keeps the first
 * error. */
static void list_section(struct module *module, const struct cfi_section *section,
                         struct row_export *export, int *result)
{
    struct cfi_scan scan = {.section = section};
    struct cfi_fde fde;
    for (int status; !export->visitor_result && (status = cfi_scan_next(&scan, &fde)) != 0;) {
        if (status < 0 && section->is_open_ended)
            break;
        if (status > 0)
            status = cfi_list_rows(&fde, &export->listing, visit_row, export);
        if (status && !export->visitor_result)
            warn_of_entry(module, &scan, status);
        if (*result == 0 || *result == UNSPOOL_ERROR_NO_UNWIND_DATA)
            *result = status;
    }
}

static int list_module(struct module *module, struct row_export *export)
{
    static const struct rule_source *const sources[] = {&eh_frame_source, &debug_frame_source};
    int result = UNSPOOL_ERROR_NO_UNWIND_DATA;
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        const void *table;
        int error = module_open_tables(module, sources[i], &table);
        if (error)
            return error;
        list_section(module, &((const struct cfi_table *)table)->section, export, &result);
    }
    return export->visitor_result ? export->visitor_result : result;
}

/* An object file has no addresses yet: those of its rows are offsets in their own sections. */
static int list_object(struct module *module, const struct elf *elf, struct row_export *export)
{
    int result = UNSPOOL_ERROR_NO_UNWIND_DATA;
    struct elf_section named;
    unsigned count = 0;
    for (uint32_t i = 1; !export->visitor_result && elf_section_at(elf, i, &named); i++) {
        struct cfi_section section = {
            .format = {.arch = module->space->arch,
                       .is_debug_frame = strcmp(named.name, ".debug_frame") == 0}};
        if (named.type == SHT_NOBITS ||
            (!section.format.is_debug_frame && strcmp(named.name, ".eh_frame") != 0))
            continue;
        if (++count > OBJECT_TABLES_LIMIT)
            return UNSPOOL_ERROR_LIMIT;
        struct arena arena = {0};
        int error = elf_read_relocated(elf, i, &section.bytes, &arena);
        if (!error)
            list_section(module, &section, export, &result);
        arena_release(&arena);
        if (error)
            return error;
    }
    return export->visitor_result ? export->visitor_result : result;
}

static struct row_export *export_create(unspool_cfi_visitor *visitor, void *data)
{
    struct row_export *export = pages_map(sizeof *export);
    if (export) {
        export->visitor = visitor;
        export->data = data;
    }
    return export;
}

int unspool_cfi_list(unspool_space *space, unspool_cfi_visitor *visitor, void *data)
{
    struct module *module = file_space_module(space);
    const struct image *file;
    if (!module || !visitor)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    bool is_object = module_open_file(module, &file) == 0 && file->elf.type == ET_REL;
    struct row_export *export = export_create(visitor, data);
    if (!export)
        return UNSPOOL_ERROR_NO_MEMORY;
    int result = is_object ? list_object(module, &file->elf, export) : list_module(module, export);
    pages_unmap(export, sizeof *export);
    return result;
}

static int visit_lookup(struct lookup *lookup, struct row_export *export)
{
    struct cfi_row row = {.rules = export->listing.rules[0], .capacity = CFI_LISTED_COLUMNS_LIMIT};
    int error = lookup_row(lookup, false, &row);
    if (error)
        return error;
    export->bias = lookup->query.module ? lookup->query.module->layout.bias : 0;
    return visit_row(export, &lookup->code.fde, &row);
}

int unspool_cfi_find(unspool_space *space, uint64_t address, unspool_cfi_visitor *visitor,
                     void *data)
{
    if (!visitor)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    struct row_export *export = export_create(visitor, data);
    if (!export)
        return UNSPOOL_ERROR_NO_MEMORY;
    struct lookup lookup;
    int result = space_lookup(space, address, USE_FRAME, &lookup);
    if (!result)
        result = visit_lookup(&lookup, export);
    lookup_release(&lookup);
    pages_unmap(export, sizeof *export);
    return result;
}
