/* Stores mappings, and chains those that may hold an ELF header. */
#include "remote/area.h"

#include "base/hash.h"

int areas_add(struct areas *areas, const struct area *area, const char *path, size_t path_length,
              const void *image)
{
    if (area->start >= area->end)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    if (path_length >= AREA_PATH_LIMIT || area->image_size > SIZE_MAX / 2)
        return UNSPOOL_ERROR_LIMIT;
    size_t size = sizeof *area + path_length + 1 + area->image_size;
    struct area *copy = ranges_put(&areas->ranges, area->start, area->end, size);
    if (!copy)
        return UNSPOOL_ERROR_NO_MEMORY;
    *copy = *area;
    memcpy(copy->path, path, path_length);
    copy->path[path_length] = '\0';
    if (area->image_size)
        memcpy(copy->path + path_length + 1, image, area->image_size);
    /* Each link leads down, so the chain ends whatever order a damaged core gives. */
    bool is_in_order = areas->last_header < area->start;
    copy->earlier_header = is_in_order ? areas->last_header : 0;
    if (is_in_order && area_is_header(area))
        areas->last_header = area->start;
    return 0;
}

void areas_clear(struct areas *areas)
{
    ranges_clear(&areas->ranges);
    areas->last_header = 0;
}

struct area *areas_header_at(const struct areas *areas, uint64_t address)
{
    struct area *area = address ? areas_find(areas, address) : NULL;
    return area && area->start == address ? area : NULL;
}

uint64_t areas_hash_headers(const struct areas *areas)
{
    uint64_t hash = 1;
    for (const struct area *area = areas_header_at(areas, areas->last_header); area;
         area = areas_header_at(areas, area->earlier_header))
        hash = hash_word(hash_word(hash, area->start), area->inode);
    return hash;
}
