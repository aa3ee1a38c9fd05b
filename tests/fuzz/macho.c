/* Fuzzes the readers of fat files, archives and Mach-O files with their symbols and debug maps. */
#include "macho/archive.h"
#include "macho/symbols.h"
#include "names.h"

static void names_touch(const struct macho_symbols *symbols, const struct intervals *table)
{
    for (size_t i = 0; i < table->all.count; i++)
        touch(macho_symbol_name(symbols, (const struct interval *)table->all.items + i));
}

static void file_read(const struct source *source, uint64_t base)
{
    struct arena arena = {0};
    struct macho macho;
    if (macho_open(&macho, source, base, &arena) == 0 && macho_index_symbols(&macho, &arena) == 0) {
        const struct macho_symbols *symbols = macho.index;
        names_touch(symbols, &symbols->functions);
        names_touch(symbols, &symbols->debug_map);
        const struct interval *mapped = symbols->debug_map.all.items;
        const struct macho_object_file *objects = symbols->object_files.items;
        for (size_t i = 0; i < symbols->debug_map.all.count; i++)
            touch(objects[mapped[i].value >> 32].path);
        sink += macho_has_debug_map(&macho);
    }
    arena_release(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct source source = source_over(data, size);
    struct macho_slice slice;
    for (uint32_t i = 0; macho_slice_at(&source, i, &slice); i++) {
        sink += macho_slice_machine(&slice) + macho_slice_is_named(&slice, "arm64");
        file_read(&source, slice.offset);
        struct archive_walk walk;
        struct archive_member member;
        for (bool is_archive = archive_start(&walk, &source, &slice);
             is_archive && archive_next(&walk, &member);) {
            touch(member.name);
            file_read(&source, member.offset);
        }
    }
    return 0;
}
