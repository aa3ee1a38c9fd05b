/* Works out a module's bias from one mapping of its file. */
#include "os/safe_read.h"
#include "os/system.h"
#include "space/space.h"

/* With lld and mold several segments can share a page of the file, so code comes first. */
bool module_bias_from_mapping(const struct elf *elf, uint64_t address, uint64_t offset,
                              uint64_t *bias)
{
    struct elf_segment segment;
    bool is_found = false;
    for (uint32_t i = 0; elf_segment_at(elf, i, &segment); i++) {
        bool is_aligned = (segment.alignment & (segment.alignment - 1)) == 0;
        uint64_t page_size = max_u64(is_aligned ? segment.alignment : 0, SMALLEST_PAGE_SIZE);
        if (segment.type != PT_LOAD || offset < align_down(segment.offset, page_size) ||
            offset >= segment.offset + segment.file_size)
            continue;
        if (!is_found || (segment.flags & PF_X))
            *bias = address - offset - (segment.address - segment.offset);
        if (segment.flags & PF_X)
            return true;
        is_found = true;
    }
    return is_found;
}
