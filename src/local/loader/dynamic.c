/* Reads the section a few entries at a time, since each read may take system calls. */
#include "local/loader/dynamic.h"

#include "os/safe_read.h"

#include <link.h>

enum {
    ENTRIES_PER_READ = 16,
    SEARCHED_SIZE = 16 << 10
};

bool dynamic_read_data(const struct source *memory, uintptr_t address, void *buffer, size_t size)
{
    return (memory->read || safe_probe(address + size - 1) == 0) &&
           source_read(memory, address, buffer, size) == 0;
}

bool dynamic_read(const struct module_layout *layout, const struct source *memory,
                  struct dynamic_entries *entries)
{
    const size_t size = (size_t)min_u64(layout->dynamic.size, SEARCHED_SIZE);
    ElfW(Dyn) batch[ENTRIES_PER_READ];
    uintptr_t array = 0;
    for (size_t i = 0; i < size / sizeof *batch; i++) {
        const ElfW(Dyn) *entry = &batch[i % ENTRIES_PER_READ];
        uintptr_t at = (uintptr_t)layout->dynamic.address + i * sizeof *entry;
        if (entry == batch && entries->names_have_bias)
            break;
        if (entry == batch &&
            !dynamic_read_data(memory, at, batch, min_size(sizeof batch, size - i * sizeof *entry)))
            return false;
        const uintptr_t address = (uintptr_t)layout->bias + entry->d_un.d_ptr;
        if (entry->d_tag == DT_STRTAB) {
            entries->names = at + offsetof(ElfW(Dyn), d_un);
            entries->names_have_bias = range_holds(layout->start, layout->end, entry->d_un.d_ptr);
        }
        if (entry->d_tag == DT_INIT)
            entries->initializer = address;
        /* Linkers put an array's size just after its address. */
        if ((entry->d_tag == DT_INIT_ARRAYSZ || entry->d_tag == DT_FINI_ARRAYSZ) &&
            entry->d_un.d_val != 0 && range_holds(layout->start, layout->end, array)) {
            entries->array = array;
            if (entry->d_tag == DT_INIT_ARRAYSZ)
                entries->constructors = array;
        }
        array = entry->d_tag == DT_INIT_ARRAY || entry->d_tag == DT_FINI_ARRAY ? address : 0;
    }
    return entries->names || size == layout->dynamic.size;
}
