/* Fuzzes a PDB as a source of names: its container, units, lines, inlined calls and types. */
#include "names.h"
#include "pdb/source.h"
#include "pe/msf.h"

enum {
    FIRST_CODE = 0x1000,
    CODE_SIZE = 0x300,
    STRIDE = 13
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct source source = source_over(data, size);
    struct msf msf;
    const struct image image = {.pdb = &msf, .path = ""};
    struct name_query query = {.files = {.image = &image, .path = "", .options = &every_name}};
    void *state = msf_open(&msf, &source, &query.arena) == 0 ? pdb_source.open(&query) : NULL;
    for (query.address = FIRST_CODE; state && query.address < FIRST_CODE + CODE_SIZE;
         query.address += STRIDE) {
        struct function_symbol symbol;
        pdb_source.find_calls(state, &query);
        chain_touch(&query);
        if (pdb_source.find_symbol(state, &query, &symbol))
            touch(symbol.name);
    }
    query_release(&query);
    return 0;
}
