/* The helpers with which programs such as perf write their own find_proc_info. libunwind exports
 * most of them without declaring them in a header. */
#include "compat/adapter.h"
#include "compat/translate.h"

#include <string.h>

UNSPOOL_API int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t space, unw_word_t address,
                                                   unw_dyn_info_t *table, unw_proc_info_t *info,
                                                   int need_unwind_info, void *argument);
UNSPOOL_API int UNW_OBJ(dwarf_find_debug_frame)(int found, unw_dyn_info_t *table,
                                                unw_word_t address, unw_word_t bias,
                                                const char *path, unw_word_t start, unw_word_t end);

/* As a `table_len`, says that `table_data` is the shared space of a file. */
#define WHOLE_FILE ((unw_word_t)-1)

bool search_table_of(const unw_dyn_info_t *info, struct search_table *table)
{
    if (info->format != UNW_INFO_FORMAT_TABLE && info->format != UNW_INFO_FORMAT_REMOTE_TABLE &&
        info->format != UNW_INFO_FORMAT_IP_OFFSET)
        return false;

    /* `ti` has the same layout. */
    const unw_dyn_remote_table_info_t *given = &info->u.rti;
    *table = (struct search_table){
        .entries = given->table_data,
        .count = given->table_len / (sizeof(struct table_entry) / sizeof(unw_word_t)),
        .code_base = info->format == UNW_INFO_FORMAT_IP_OFFSET ? info->start_ip : given->segbase,
        .fde_base = given->segbase};
    return true;
}

/* Finds the FDE of the last function that starts at or before `address`. */
static int search(unw_addr_space_t space, void *argument, const struct search_table *table,
                  unw_word_t address, uint64_t *fde)
{
    unw_sword_t wanted = (unw_sword_t)(address - table->code_base);
    unw_word_t low = 0;
    unw_word_t high = table->count;
    int result = -UNW_ENOINFO;
    while (low < high) {
        unw_word_t middle = low + (high - low) / 2;
        struct table_entry entry;
        if (bridge_read(space, argument, table->entries + middle * sizeof(entry), &entry,
                        sizeof(entry)) < 0)
            return -UNW_EINVAL;
        if (entry.start > wanted) {
            high = middle;
            continue;
        }
        *fde = table->fde_base + (unw_word_t)entry.fde;
        result = 0;
        low = middle + 1;
    }
    return result;
}

static int describe_from_table(unw_addr_space_t space, void *argument, const unw_dyn_info_t *given,
                               unw_word_t address, unw_proc_info_t *info)
{
    struct search_table table;
    if (!search_table_of(given, &table))
        return -UNW_EINVAL;

    uint64_t fde = 0;
    unw_addr_space_t holder = given->format == UNW_INFO_FORMAT_TABLE ? unw_local_addr_space : space;
    int result = search(holder, argument, &table, address, &fde);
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
    int result = bridge_lock(space, argument);
    if (result < 0)
        return translate_error(result);

    if (table->format == UNW_INFO_FORMAT_TABLE && table->u.ti.table_len == WHOLE_FILE) {
        struct shared_space *file = (void *)table->u.ti.table_data;
        result = describe_from_file(file, table->u.ti.segbase, address, info);
        space->ticket = (struct ticket){.magic = TICKET_MAGIC,
                                        .kind = TICKET_FILE,
                                        .find = shared_space_find,
                                        .key = file->key,
                                        .bias = table->u.ti.segbase};
    } else {
        result = describe_from_table(space, argument, table, address, info);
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

/* No call ends the life of the result, so each file stays open. */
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
    table->format = UNW_INFO_FORMAT_TABLE;
    table->u.ti = (unw_dyn_table_info_t){
        .segbase = bias, .table_len = WHOLE_FILE, .table_data = (unw_word_t *)(void *)file};
    return 1;
}
LOCAL_TWIN(dwarf_find_debug_frame);

/* .eh_frame_hdr, in the one form that linkers write (LSB 5.0, section 10.6.2). */
struct table_header {
    uint8_t version;
    uint8_t pointer_encoding;
    uint8_t count_encoding;
    uint8_t table_encoding;
    int32_t eh_frame;
    uint32_t count;
};

enum {
    ENCODING_FORMAT = 0x0f,
    ENCODING_UDATA4 = 0x03,
    ENCODING_SDATA4 = 0x0b,
    ENCODING_DATAREL = 0x30
};

static bool takes_four_bytes(uint8_t encoding)
{
    return (encoding & ENCODING_FORMAT) == ENCODING_UDATA4 ||
           (encoding & ENCODING_FORMAT) == ENCODING_SDATA4;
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
    if (!takes_four_bytes(header.pointer_encoding) || !takes_four_bytes(header.count_encoding) ||
        header.table_encoding != (ENCODING_DATAREL | ENCODING_SDATA4))
        return -UNW_EINVAL;

    unw_dyn_info_t table = {
        .start_ip = start,
        .end_ip = end,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = eh_frame_header,
                  .table_len = header.count * (sizeof(struct table_entry) / sizeof(unw_word_t)),
                  .table_data = eh_frame_header + sizeof(header)}};
    return UNW_OBJ(dwarf_search_unwind_table)(space, address, &table, info, need_unwind_info,
                                              argument);
}
LOCAL_TWIN(get_proc_info_in_range);
