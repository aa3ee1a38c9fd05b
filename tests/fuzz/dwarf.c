/* Fuzzes the DWARF parsers. The input is each section in the order of enum dwarf_section, after its
 * 16-bit size; what is left over gives addresses. The file serves as its own supplement and
 * package. Each section has an allocation to itself, so that a sanitizer sees a read past it. */
#include <stdlib.h>

#include "dwarf/calls.h"
#include "dwarf/lines.h"
#include "dwarf/names.h"

enum {
    ADDRESSES_MAX = 64
};

struct subject {
    struct dwarf_context context;
    struct dwarf dwarf;
    struct source sources[DEBUG_SECTION_COUNT];
};

static volatile size_t sink;

static struct dwarf *open_self(struct dwarf_context *context)
{
    return &CONTAINER_OF(context, struct subject, context)->dwarf;
}

static struct dwarf *open_self_once(struct dwarf_context *context, const char *folder,
                                    const char *name, unsigned *place)
{
    (void)folder;
    (void)name;
    return (*place)++ == 0 ? open_self(context) : NULL;
}

static void touch(const char *string)
{
    sink += string ? strlen(string) : 0;
}

static void look_up(struct dwarf *dwarf, uint64_t address)
{
    struct interval guess;
    sink += unit_bisect(dwarf, address, &guess);
    dwarf->context->trouble = 0;
    struct unit *unit = unit_for_address(dwarf, address, true);
    if (!unit)
        return;
    struct line_row row;
    if (lines_find(unit, address, &row))
        touch(lines_file(unit, row.file));
    struct unit *contents = unit_contents(unit);
    for (struct call *call = call_find(contents, address); call; call = call_caller(call)) {
        struct die_names names;
        die_names_find((struct die_reference){contents, call->die}, false, &names);
        touch(names.linkage_name);
        touch(die_names_qualify(&names));
        touch(lines_file(unit, call->file));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct dwarf_opener opener = {open_self, open_self, open_self_once};
    struct arena arena = {0};
    struct subject subject = {
        .context = {.arena = &arena, .opener = &opener, .code_start = 2, .code_end = UINT32_MAX},
        .dwarf.context = &subject.context,
    };
    struct reader in = reader_over(data, size, ORDER_LITTLE);
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
        size_t length = read_u16(&in);
        length = min_size(length, reader_left(&in));
        void *copy = length ? memcpy(malloc(length), read_bytes(&in, length), length) : NULL;
        subject.sources[i] = source_over(copy, length);
        section_init(&subject.dwarf.sections[i], &subject.sources[i], 0, length, ORDER_LITTLE,
                     &arena);
    }
    for (int i = 0; i < ADDRESSES_MAX && reader_left(&in) > 0; i++)
        look_up(&subject.dwarf, read_u16(&in));

    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
        free(pointer_to(subject.sources[i].address));
    arena_release(&arena);
    return 0;
}
