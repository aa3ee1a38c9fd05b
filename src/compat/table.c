/* The helpers with which programs such as perf write their own find_proc_info. libunwind exports
 * most of them without declaring them in a header. */
#include "base/byte_order.h"
#include "base/container/sort.h"
#include "compat/adapter.h"
#include "compat/dyn_info.h"
#include "compat/translate.h"

#include <string.h>

UNSPOOL_API int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t space, unw_word_t address,
                                                   unw_dyn_info_t *table, unw_proc_info_t *info,
                                                   int need_unwind_info, void *argument);
UNSPOOL_API int UNW_OBJ(dwarf_find_debug_frame)(int found, unw_dyn_info_t *table,
                                                unw_word_t address, unw_word_t bias,
                                                const char *path, unw_word_t start, unw_word_t end);

struct table_search {
    unw_addr_space_t space;
    void *argument;
    const struct search_table *table;
    unw_word_t address;
    uint64_t *fde;
    int *result;
};

/* Each entry that is met at or before the address lies after the last such one, so its FDE is the
 * best so far. Reading it again at the end would cost a remote target more calls. */
static uint64_t read_start(const void *data, size_t index)
{
    const struct table_search *search = data;
    struct table_entry entry;
    if (*search->result < 0 ||
        !search_table_read(search->table, index, search->space, search->argument, &entry)) {
        *search->result = -UNW_EINVAL;
        return UINT64_MAX;
    }
    if (entry.start <= search->address)
        *search->fde = entry.fde;
    return entry.start;
}

static int describe_from_table(unw_addr_space_t space, void *argument, int format,
                               const struct search_table *table, unw_word_t address,
                               unw_proc_info_t *info)
{
    uint64_t fde = 0;
    unw_addr_space_t holder = format == UNW_INFO_FORMAT_TABLE ? unw_local_addr_space : space;
    int result = 0;
    const struct table_search search = {holder, argument, table, address, &fde, &result};
    keys_rank(&search, table->count, read_start, address);
    if (result < 0 || fde == 0)
        return result < 0 ? result : -UNW_ENOINFO;

    space->chosen_fde = fde;
    result = translate_procedure(space->bridge, address, info);
    space->chosen_fde = 0;
    space->ticket = (struct ticket){.magic = TICKET_MAGIC, .kind = TICKET_FDE, .fde = fde};
    return result;
}

static int describe_from_file(struct shared_space *file, unw_word_t bias, unw_word_t address,
                              unw_proc_info_t *info)
{
    pthread_mutex_lock(&file->lock);
    int result = translate_procedure(file->space, address - bias, info);
    pthread_mutex_unlock(&file->lock);
    if (result < 0)
        return result;

    info->start_ip += bias;
    info->end_ip += bias;
    info->lsda = info->handler = 0;
    info->flags = UNW_PI_FLAG_DEBUG_FRAME;
    return 0;
}

int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t space, unw_word_t address,
                                       unw_dyn_info_t *table, unw_proc_info_t *info,
                                       int need_unwind_info, void *argument)
{
    if (address < table->start_ip || address >= table->end_ip)
        return -UNW_ENOINFO;
    struct search_table given;
    if (!dyn_info_table(table, &given))
        return -UNW_EINVAL;
    int result = bridge_lock(space, argument);
    if (result < 0)
        return translate_error(result);

    if (table->format == UNW_INFO_FORMAT_TABLE && given.count == WHOLE_FILE) {
        struct shared_space *file = (void *)given.entries;
        result = describe_from_file(file, given.fde_base, address, info);
        space->ticket = (struct ticket){.magic = TICKET_MAGIC,
                                        .kind = TICKET_FILE,
                                        .find = shared_space_find,
                                        .key = file->key,
                                        .bias = given.fde_base};
    } else {
        result = describe_from_table(space, argument, table->format, &given, address, info);
    }
    if (result == 0) {
        info->gp = table->gp;
        if (need_unwind_info)
            ticket_attach(&space->ticket, info);
    }
    bridge_unlock(space);
    return result;
}
LOCAL_TWIN(dwarf_search_unwind_table);

/* The name that ARM's port has for it. */
UNSPOOL_API extern __typeof__(UNW_OBJ(dwarf_search_unwind_table)) UNW_OBJ(search_unwind_table)
    __attribute__((alias(QUOTE(UNW_OBJ(dwarf_search_unwind_table)))));
LOCAL_TWIN(search_unwind_table);

/* libunwind has no call that frees a table from dwarf_find_debug_frame, so each file stays open. */
static struct shared_space *open_file(const char *path)
{
    uint64_t key = shared_space_file_key(path);
    struct shared_space *file = shared_space_find(key);
    unspool_space *space;
    if (!file && unspool_space_open_file(path, &space) == 0)
        file = shared_space_add(space, key);
    return file;
}

int UNW_OBJ(dwarf_find_debug_frame)(int found, unw_dyn_info_t *table, unw_word_t address,
                                    unw_word_t bias, const char *path, unw_word_t start,
                                    unw_word_t end)
{
    struct shared_space *file = open_file(path[0] != '\0' ? path : "/proc/self/exe");
    unw_proc_info_t info;
    if (!file || describe_from_file(file, bias, address, &info) < 0)
        return found;

    table->start_ip = start;
    table->end_ip = end;
    dyn_info_set_file(table, file, bias);
    return 1;
}
LOCAL_TWIN(dwarf_find_debug_frame);

/* How .eh_frame_hdr starts (LSB 5.0, section 10.6.2). A pointer to .eh_frame, a count and the table
 * follow. */
struct table_header {
    uint8_t version;
    uint8_t pointer_encoding;
    uint8_t count_encoding;
    uint8_t table_encoding;
};

enum {
    ENCODING_SIZE = 0x07,
    ENCODING_DATA4 = 0x03,
    ENCODING_DATA8 = 0x04,
    ENCODING_SIGNED = 0x08,
    ENCODING_DATAREL = 0x30
};

/* Returns 0 for an encoding that linkers do not use here. */
static size_t encoded_size(uint8_t encoding)
{
    unsigned size = encoding & ENCODING_SIZE;
    return size == ENCODING_DATA4   ? sizeof(uint32_t)
           : size == ENCODING_DATA8 ? sizeof(uint64_t)
                                    : 0;
}

int unw_get_proc_info_in_range(unw_word_t start, unw_word_t end, unw_word_t eh_frame_header,
                               unw_word_t eh_frame_header_size, unw_word_t exidx,
                               unw_word_t exidx_size, unw_addr_space_t space, unw_word_t address,
                               unw_proc_info_t *info, int need_unwind_info, void *argument)
{
    (void)eh_frame_header_size, (void)exidx, (void)exidx_size;
    if (eh_frame_header == 0)
        return -UNW_ENOINFO;

    struct table_header header;
    if (bridge_read(space, argument, eh_frame_header, &header, sizeof(header)) < 0)
        return -UNW_EINVAL;
    if (header.version != 1)
        return -UNW_EBADVERSION;
    size_t pointer_size = encoded_size(header.pointer_encoding);
    size_t count_size = encoded_size(header.count_encoding);
    size_t field_size = encoded_size(header.table_encoding);
    unw_word_t count_address = eh_frame_header + sizeof(header) + pointer_size;
    uint8_t count[sizeof(uint64_t)];
    if (pointer_size == 0 || count_size == 0 || field_size == 0 ||
        (header.table_encoding & ~ENCODING_SIZE) != (ENCODING_DATAREL | ENCODING_SIGNED) ||
        bridge_read(space, argument, count_address, count, count_size) < 0)
        return -UNW_EINVAL;

    unw_dyn_info_t table = {
        .start_ip = start,
        .end_ip = end,
        .format = field_size == sizeof(int32_t) ? UNW_INFO_FORMAT_REMOTE_TABLE
                                                : UNW_INFO_FORMAT_REMOTE_TABLE_64,
        .u.rti = {.segbase = eh_frame_header,
                  .table_len = (unw_word_t)load_number(count, count_size, ORDER_HOST) *
                               (2 * field_size / sizeof(unw_word_t)),
                  .table_data = count_address + count_size}};
    return UNW_OBJ(dwarf_search_unwind_table)(space, address, &table, info, need_unwind_info,
                                              argument);
}
LOCAL_TWIN(get_proc_info_in_range);
