/* What every DWARF parser shares: trouble, memory and the limit on work. */
#include "dwarf/dwarf.h"

enum {
    FREE_WORK = 1 << 20
};

const char *const dwarf_section_names[DEBUG_SECTION_COUNT] = {
    [DEBUG_INFO] = ".debug_info",
    [DEBUG_ABBREV] = ".debug_abbrev",
    [DEBUG_ADDR] = ".debug_addr",
    [DEBUG_ARANGES] = ".debug_aranges",
    [DEBUG_CU_INDEX] = ".debug_cu_index",
    [DEBUG_LINE] = ".debug_line",
    [DEBUG_LINE_STR] = ".debug_line_str",
    [DEBUG_RANGES] = ".debug_ranges",
    [DEBUG_RNGLISTS] = ".debug_rnglists",
    [DEBUG_STR] = ".debug_str",
    [DEBUG_STR_OFFSETS] = ".debug_str_offsets",
};

int dwarf_note(struct dwarf_context *context, int error, const char *subject)
{
    /* A lack of memory or descriptors replaces any other error, because a later try may find a
     * better answer. */
    bool is_graver = error_is_transient(error) && context->trouble != UNSPOOL_ERROR_NO_MEMORY;
    if (!context->trouble || is_graver) {
        context->trouble = error;
        context->subject = subject;
    }
    return error;
}

int dwarf_damaged(struct dwarf *dwarf, enum dwarf_section section)
{
    int error = dwarf->sections[section].error;
    return dwarf_note(dwarf->context, error ? error : UNSPOOL_ERROR_BAD_DEBUG_INFO,
                      dwarf_section_names[section]);
}

int dwarf_exhausted(struct dwarf *dwarf)
{
    return dwarf_note(dwarf->context, UNSPOOL_ERROR_NO_MEMORY, "DWARF");
}

void *dwarf_allocate(struct dwarf *dwarf, size_t size)
{
    void *memory = arena_allocate(dwarf->context->arena, size);
    if (!memory)
        dwarf_exhausted(dwarf);
    return memory;
}

int dwarf_spend(struct dwarf *dwarf, enum dwarf_section section, uint64_t bytes)
{
    dwarf->work += bytes;
    if (dwarf->work <= FREE_WORK)
        return 0;
    /* A compressed section may only claim its size, so it counts as far as it is decoded. */
    uint64_t total = 0;
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
        const struct section *counted = &dwarf->sections[i];
        total += counted->is_compressed ? counted->ready : counted->stored.size;
    }
    if (dwarf->work / DWARF_WORK_PER_BYTE_MAX <= total)
        return 0;
    return dwarf_note(dwarf->context, UNSPOOL_ERROR_LIMIT, dwarf_section_names[section]);
}

struct dwarf *dwarf_supplement(struct dwarf_context *context)
{
    if (!context->sought_supplement && context->opener)
        context->supplement = context->opener->supplement(context);
    context->sought_supplement = context->supplement || !error_is_transient(context->trouble);
    if (!context->supplement)
        dwarf_note(context, UNSPOOL_ERROR_NOT_FOUND, "the supplementary debug file");
    return context->supplement;
}
