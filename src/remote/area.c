/* Stores mappings, and chains those that may hold an ELF header. */
#include "remote/area.h"

#include "base/hash.h"

/* `start` and `end` are what is left of the area, which lies above all that have been chained. */
static void chain_area(struct areas *areas, struct area *area, uint64_t start, uint64_t end)
{
    area->earlier_header = areas->last_header;
    if (area_is_header(area) && area->start == start)
        areas->last_header = start;
    areas->chained_end = end;
}

static void chain_all(struct areas *areas)
{
    areas->last_header = areas->chained_end = 0;
    for (struct range *range; (range = ranges_next(&areas->ranges, areas->chained_end));)
        chain_area(areas, range_value(range), range->start, range->end);
    areas->is_chain_stale = false;
}

int areas_add(struct areas *areas, const struct area *area, const char *path, size_t path_length,
              const void *image)
{
    if (area->start >= area->end)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    if (path_length >= AREA_PATH_LIMIT || area->image_size > SIZE_MAX / 2)
        return UNSPOOL_ERROR_LIMIT;
    size_t size = sizeof *area + path_length + 1 + area->image_size;
    areas->is_chain_stale |= area->start < areas->chained_end;
    struct area *copy = ranges_put(&areas->ranges, area->start, area->end, size);
    if (!copy)
        return UNSPOOL_ERROR_NO_MEMORY;
    *copy = *area;
    memcpy(copy->path, path, path_length);
    copy->path[path_length] = '\0';
    if (area->image_size)
        memcpy(copy->path + path_length + 1, image, area->image_size);
    if (!areas->is_chain_stale)
        chain_area(areas, copy, area->start, area->end);
    return 0;
}

int areas_cut(struct areas *areas, uint64_t start, uint64_t end)
{
    areas->is_chain_stale = true;
    return ranges_cut(&areas->ranges, start, end);
}

void areas_clear(struct areas *areas)
{
    ranges_clear(&areas->ranges);
    *areas = (struct areas){0};
}

struct area *areas_header_at(const struct areas *areas, uint64_t address)
{
    struct area *area = address ? areas_find(areas, address) : NULL;
    return area && area->start == address ? area : NULL;
}

uint64_t areas_header_below(struct areas *areas, const struct area *area)
{
    if (areas->is_chain_stale)
        chain_all(areas);
    return area ? area->earlier_header : areas->last_header;
}

uint64_t areas_hash_headers(struct areas *areas)
{
    uint64_t hash = 1;
    for (const struct area *area = NULL;
         (area = areas_header_at(areas, areas_header_below(areas, area)));)
        hash = hash_word(hash_word(hash, area->start), area->inode);
    return hash;
}
