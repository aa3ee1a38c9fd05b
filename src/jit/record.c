/* A record is one block: the fixed fields, the links, the index of its FDEs, and its name. */
#include "jit/record.h"

#include "base/container/sort.h"
#include "cfi/row.h"
#include "host.h"
#include "jit/skip_list.h"
#include "os/safe_read.h"

#include <stdlib.h>

/* Where an FDE's code is, and where the FDE is. */
struct span {
    uint64_t start;
    uint64_t end;
    uint32_t offset;
};

/* The FDEs of a section that has passed every check. */
struct survey {
    struct cfi_section section;
    struct pair *fdes; /* By rising start. The value packs the code's size and the FDE's offset. */
    size_t count;
};

/* It has no `memory`, so an indirect code address is refused: that could change once registered. */
static struct cfi_section section_over(const void *eh_frame, size_t size)
{
    return (struct cfi_section){
        .format = {.arch = &HOST_ARCH},
        .bytes = region_over(eh_frame, size, ORDER_HOST),
        .address = (uintptr_t)eh_frame,
    };
}

static struct span survey_span(const struct survey *survey, size_t index)
{
    struct pair fde = survey->fdes[index];
    return (struct span){fde.key, fde.key + (fde.value >> 32), (uint32_t)fde.value};
}

/* What a caller's entries span. */
struct outline {
    size_t size;
    size_t reach; /* How far before them their first CIE is. */
    size_t fde_count;
};

/* Takes in a CIE that is `distance` bytes before the caller's entries. A damaged FDE can point
 * anywhere, so the memory is probed. */
static int reach_back(const void *eh_frame, uint64_t distance, struct outline *outline)
{
    uintptr_t cie = (uintptr_t)eh_frame - (uintptr_t)distance;
    uint32_t length;
    if (distance == outline->reach)
        return 0;
    if (distance > min_u64((uintptr_t)eh_frame, UNSPOOL_JIT_SIZE_MAX) ||
        safe_read(cie, &length, sizeof length) < 0 ||
        !range_fits(sizeof length, length, distance) ||
        safe_read_extent(cie + sizeof length, length) < length)
        return UNSPOOL_ERROR_BAD_CFI;
    outline->reach = (size_t)max_u64(outline->reach, distance);
    return 0;
}

static int measure(const void *eh_frame, size_t size, struct outline *outline)
{
    size = min_size(size, UINTPTR_MAX - (uintptr_t)eh_frame);
    const struct cfi_section section = section_over(eh_frame, size);
    struct cfi_entry entry;
    bool starts_with_fde = false;
    for (; outline->size < size; outline->size = (size_t)entry.next_offset) {
        int status = cfi_read_entry(&section, outline->size, &entry);
        if (status < 0 || entry.kind == CFI_TERMINATOR)
            return status;
        if (entry.next_offset > UNSPOOL_JIT_SIZE_MAX)
            return UNSPOOL_ERROR_LIMIT;
        if (entry.kind != CFI_FDE)
            continue;
        outline->fde_count++;
        starts_with_fde |= outline->size == 0;
        if (starts_with_fde && (int64_t)entry.cie_offset < 0 &&
            reach_back(eh_frame, -entry.cie_offset, outline) < 0)
            return UNSPOOL_ERROR_BAD_CFI;
    }
    return 0;
}

static int check_fde(const struct cfi_fde *fde)
{
    if (fde->end < fde->start)
        return UNSPOOL_ERROR_BAD_CFI;
    if (fde->end - fde->start > UNSPOOL_JIT_SIZE_MAX)
        return UNSPOOL_ERROR_LIMIT;
    int status = cfi_check_program(fde);
    if (status < 0 || fde->cie.personality.value)
        return status;
    /* An FDE that never says where its frame is can be of use only to a personality routine that
     * catches everything, as LuaJIT's does. */
    struct cfi_rule rules[CFI_TRACKED_COLUMNS];
    struct cfi_row row = {.rules = rules, .capacity = CFI_TRACKED_COLUMNS};
    status = cfi_find_row(fde, fde->end - 1, true, &row);
    if (status < 0)
        return status;
    return row.cfa.kind == UNSPOOL_CFI_UNDEFINED ? UNSPOOL_ERROR_BAD_CFI : 0;
}

/* `fdes` has room for `capacity` pairs, and half as many again to sort them. */
static int collect_fdes(struct survey *survey, size_t offset, size_t capacity)
{
    struct cfi_scan scan = {.section = &survey->section, .next_offset = offset};
    struct cfi_fde fde;
    while (survey->count < capacity) {
        int status = cfi_scan_next(&scan, &fde);
        if (status < 0)
            return status;
        if (status == 0)
            break;
        /* A linker leaves these behind for the code that it drops. */
        if (fde.start == 0 || fde.start == fde.end)
            continue;
        status = check_fde(&fde);
        if (status < 0)
            return status;
        survey->fdes[survey->count++] =
            (struct pair){fde.start, (fde.end - fde.start) << 32 | scan.offset};
    }
    pairs_sort(survey->fdes, survey->count, survey->fdes + capacity);
    for (size_t i = 1; i < survey->count; i++)
        if (survey_span(survey, i - 1).end > survey_span(survey, i).start)
            return UNSPOOL_ERROR_BAD_CFI;
    return 0;
}

/* Fills a zeroed survey. The caller frees its `fdes`, even after an error. */
static int survey_section(struct survey *survey, const void *eh_frame, size_t size)
{
    struct outline outline = {0};
    int status = measure(eh_frame, size, &outline);
    if (status < 0)
        return status;
    survey->section =
        section_over(pointer_to((uintptr_t)eh_frame - outline.reach), outline.reach + outline.size);
    survey->fdes = calloc(outline.fde_count + outline.fde_count / 2 + 1, sizeof *survey->fdes);
    if (!survey->fdes)
        return UNSPOOL_ERROR_NO_MEMORY;
    return collect_fdes(survey, outline.reach, outline.fde_count);
}

/* Returns the size of a record without its name, which is a multiple of its alignment. */
static size_t record_size(uint64_t start, size_t fde_count)
{
    return sizeof(struct jit_record) + jit_list_height(start) * sizeof(jit_link) +
           fde_count * sizeof(struct jit_index_entry);
}

static void set_range(struct jit_record *record, uint64_t start, uint64_t end)
{
    record->start = start;
    record->end = end;
    record->height = jit_list_height(start);
}

/* Gives a record, whose range is set, `count` of the surveyed FDEs from `first` on. */
static void set_fdes(struct jit_record *record, const struct survey *survey, size_t first,
                     size_t count)
{
    struct jit_index_entry *index = (void *)&record->next[record->height];
    for (size_t i = 0; i < count; i++) {
        struct span span = survey_span(survey, first + i);
        index[i] = (struct jit_index_entry){(uint32_t)(span.start - record->start), span.offset};
    }
    record->kind = CODE_CFI;
    record->eh_frame = survey->section.address;
    record->eh_frame_size = (uint32_t)survey->section.bytes.size;
    record->index = (uintptr_t)index;
    record->fde_count = (uint32_t)count;
}

static bool is_too_long(const char *name)
{
    return name && strnlen(name, UNSPOOL_JIT_NAME_MAX + 1) > UNSPOOL_JIT_NAME_MAX;
}

static bool lines_rise_within_code(const unspool_jit_code *code)
{
    for (size_t i = 0; i < code->line_count; i++) {
        uint32_t offset = code->lines[i].offset;
        if (offset >= code->end - code->start || (i > 0 && offset < code->lines[i - 1].offset))
            return false;
    }
    return true;
}

static int check_code(const unspool_jit_code *code)
{
    int ways = !!code->eh_frame + !!code->step + !!(code->flags & UNSPOOL_JIT_FRAME_POINTER);
    if (ways > 1 || code->flags & ~(unsigned)UNSPOOL_JIT_FRAME_POINTER)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    if (code->start == 0 || code->start >= code->end || code->end != (uintptr_t)code->end)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    if ((code->eh_frame_size && !code->eh_frame) || (code->line_count && !code->lines))
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    if (code->end - code->start > UNSPOOL_JIT_SIZE_MAX || code->line_count > UNSPOOL_JIT_SIZE_MAX ||
        is_too_long(code->name) || is_too_long(code->file))
        return UNSPOOL_ERROR_LIMIT;
    return lines_rise_within_code(code) ? 0 : UNSPOOL_ERROR_INVALID_ARGUMENT;
}

static int survey_code(struct survey *survey, const unspool_jit_code *code)
{
    int status = survey_section(survey, code->eh_frame, code->eh_frame_size);
    if (status < 0)
        return status;
    if (survey->count == 0 || survey_span(survey, 0).start < code->start ||
        survey_span(survey, survey->count - 1).end > code->end)
        return UNSPOOL_ERROR_BAD_CFI;
    return 0;
}

static struct jit_record *build_record(const unspool_jit_code *code, const struct survey *survey)
{
    size_t size = record_size(code->start, survey->count);
    size_t name_size = code->name ? strlen(code->name) + 1 : 0;
    struct jit_record *record = calloc(1, size + name_size);
    if (!record)
        return NULL;
    set_range(record, code->start, code->end);
    if (code->name)
        record->name = (uintptr_t)memcpy((char *)record + size, code->name, name_size);
    record->file = (uintptr_t)code->file;
    record->lines = (uintptr_t)code->lines;
    record->line_count = (uint32_t)code->line_count;
    if (code->eh_frame) {
        set_fdes(record, survey, 0, survey->count);
    } else if (code->step) {
        record->kind = CODE_HOOK;
        record->hook = (uintptr_t)code->step;
        record->hook_data = (uintptr_t)code->data;
    } else if (code->flags & UNSPOOL_JIT_FRAME_POINTER) {
        record->kind = CODE_FRAME_POINTER;
    }
    return record;
}

int jit_record_create(const unspool_jit_code *code, struct jit_record **record)
{
    struct survey survey = {0};
    int status = check_code(code);
    if (status == 0 && code->eh_frame)
        status = survey_code(&survey, code);
    if (status == 0) {
        *record = build_record(code, &survey);
        status = *record ? 0 : UNSPOOL_ERROR_NO_MEMORY;
    }
    free(survey.fdes);
    return status;
}

struct jit_record *jit_section_next(struct jit_section *section, struct jit_record *record)
{
    return (void *)(record ? (char *)record + record_size(record->start, 1) : section->records);
}

static struct jit_section *build_section(const void *eh_frame, const struct survey *survey)
{
    uint64_t size = sizeof(struct jit_section);
    for (size_t i = 0; i < survey->count; i++)
        size += record_size(survey_span(survey, i).start, 1);
    struct jit_section *section = size == (size_t)size ? calloc(1, (size_t)size) : NULL;
    if (!section)
        return NULL;
    section->eh_frame = eh_frame;
    section->count = survey->count;
    struct jit_record *record = NULL;
    for (size_t i = 0; i < survey->count; i++) {
        struct span span = survey_span(survey, i);
        record = jit_section_next(section, record);
        set_range(record, span.start, span.end);
        set_fdes(record, survey, i, 1);
        record->in_section = true;
    }
    return section;
}

int jit_section_create(const void *eh_frame, size_t size, struct jit_section **section)
{
    struct survey survey = {0};
    int status = survey_section(&survey, eh_frame, size);
    if (status == 0) {
        *section = build_section(eh_frame, &survey);
        status = *section ? 0 : UNSPOOL_ERROR_NO_MEMORY;
    }
    free(survey.fdes);
    return status;
}

static uint64_t entry_start(const void *entries, size_t position)
{
    return ((const uint32_t *)entries)[2 * position];
}

/* Both of a record's tables have entries of two words, sorted by the first. Returns the second word
 * of the last entry that starts at or before `offset`, or NULL. */
static const uint32_t *search_table(uint64_t table, uint32_t count, uint64_t offset)
{
    const uint32_t *entries = pointer_to(table);
    size_t rank = keys_rank(entries, count, entry_start, offset);
    return rank > 0 ? &entries[2 * rank - 1] : NULL;
}

/* An address between FDEs keeps its name, but has no rules. */
static int describe_fde(const struct jit_record *record, uint64_t address,
                        struct generated_code *code)
{
    const uint32_t *offset =
        search_table(record->index, record->fde_count, address - record->start);
    if (!offset)
        return 0;
    struct cfi_section section = section_over(pointer_to(record->eh_frame), record->eh_frame_size);
    int status = cfi_read_fde(&section, *offset, &code->fde);
    if (status == 0 && range_holds(code->fde.start, code->fde.end, address))
        code->kind = CODE_CFI;
    return status;
}

int jit_record_describe(const struct jit_record *record, uint64_t address,
                        struct generated_code *code)
{
    const uint32_t *line = search_table(record->lines, record->line_count, address - record->start);
    code->start = record->start;
    code->end = record->end;
    code->name = pointer_to(record->name);
    code->file = pointer_to(record->file);
    code->line = line ? *line : 0;
    code->kind = record->kind == CODE_CFI ? CODE_NAME_ONLY : record->kind;
    code->step = (unspool_step_hook *)(uintptr_t)record->hook;
    code->step_data = pointer_to(record->hook_data);
    return record->kind == CODE_CFI ? describe_fde(record, address, code) : 0;
}
