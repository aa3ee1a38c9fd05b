/* libunwind 1.6 to 1.8 put `load_offset` before the union. Earlier and later releases do not, under
 * the same soname, so the layout has to be told from the contents. */
#include "compat/dyn_info.h"

#include "base/byte_order.h"
#include "compat/adapter.h"

/* The words from `load_offset` on. In the short layout, they are the union itself. */
enum {
    NAME,
    SEGMENT_BASE,
    LENGTH,
    DATA
};

static unw_word_t word_at(const unw_dyn_info_t *info, size_t index)
{
    unw_word_t word;
    memcpy(&word, (const char *)info + offsetof(unw_dyn_info_t, load_offset) + index * sizeof(word),
           sizeof(word));
    return word;
}

/* Two words lie within both layouts, and in both one of them is the table's length: it is followed
 * by the table's address in the short one, and follows the segment's base in the long one. A length
 * is less than either address. Only a base of 0 and a table of no entries leave doubt, and no table
 * has more words than four for each byte of code. */
static bool has_short_layout(const unw_dyn_info_t *info)
{
    if (word_at(info, LENGTH) == 0)
        return word_at(info, DATA) / 4 > info->end_ip - info->start_ip;
    return word_at(info, LENGTH) < word_at(info, DATA) || word_at(info, LENGTH) == WHOLE_FILE;
}

bool dyn_info_table(const unw_dyn_info_t *info, struct search_table *table)
{
    bool is_wide = info->format == UNW_INFO_FORMAT_REMOTE_TABLE_64;
    if (info->format != UNW_INFO_FORMAT_TABLE && info->format != UNW_INFO_FORMAT_REMOTE_TABLE &&
        info->format != UNW_INFO_FORMAT_IP_OFFSET && !is_wide)
        return false;

    size_t first = has_short_layout(info) ? 0 : 1;
    size_t field_size = is_wide ? sizeof(int64_t) : sizeof(int32_t);
    unw_word_t length = word_at(info, first + LENGTH);
    *table = (struct search_table){
        .name = word_at(info, first + NAME),
        .entries = word_at(info, first + DATA),
        .count = length == WHOLE_FILE ? length : length / (2 * field_size / sizeof(unw_word_t)),
        .code_base = info->format == UNW_INFO_FORMAT_IP_OFFSET
                         ? info->start_ip
                         : word_at(info, first + SEGMENT_BASE),
        .fde_base = word_at(info, first + SEGMENT_BASE),
        .field_size = field_size};
    return true;
}

/* Without a table, the long layout's name lies where the short one has a personality routine. */
unw_word_t dyn_info_name(const unw_dyn_info_t *info)
{
    struct search_table table;
    if (dyn_info_table(info, &table))
        return table.name;
    unspool_procedure routine;
    bool is_short =
        word_at(info, NAME + 1) == 0 ||
        unspool_space_procedure(unspool_space_local(), word_at(info, NAME + 1), &routine) == 0;
    return word_at(info, is_short ? NAME : NAME + 1);
}

void dyn_info_set_file(unw_dyn_info_t *info, void *file, unw_word_t bias)
{
    const unw_word_t words[] = {
        [SEGMENT_BASE] = bias, [LENGTH] = WHOLE_FILE, [DATA] = (unw_word_t)file};
    info->format = UNW_INFO_FORMAT_TABLE;
    memcpy((char *)info + offsetof(unw_dyn_info_t, load_offset), words, sizeof(words));
}

static unw_word_t load_field(const uint8_t *bytes, size_t size)
{
    uint64_t field = load_number(bytes, size, ORDER_HOST);
    return size == sizeof(int32_t) ? (unw_word_t)(int32_t)field : (unw_word_t)field;
}

bool search_table_read(const struct search_table *table, unw_word_t index, unw_addr_space_t space,
                       void *argument, struct table_entry *entry)
{
    uint8_t pair[2 * sizeof(int64_t)];
    size_t size = table->field_size;
    if (bridge_read(space, argument, table->entries + index * 2 * size, pair, 2 * size) < 0)
        return false;
    entry->start = table->code_base + load_field(pair, size);
    entry->fde = table->fde_base + load_field(pair + size, size);
    return true;
}
