/* Fuzzes the reader of PE files. */
#include "pe/pe.h"
#include "names.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    const struct source source = source_over(data, size);
    struct pe pe;
    if (pe_open(&pe, &source, &arena) == 0) {
        touch(pe.pdb_path);
        const struct object_section *sections = pe.sections.items;
        for (size_t i = 0; i < pe.sections.count; i++) {
            touch(sections[i].name);
            sink += (size_t)pe_function_start(&pe, sections[i].address + sections[i].size / 2);
        }
    }
    arena_release(&arena);
    return 0;
}
