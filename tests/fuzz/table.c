/* Searches any bytes as a table of the libunwind drop-in, through a client's accessors, and walks
 * by what is found. The input is a layout, and then the target's memory. An answer must hold its
 * address, each walk must end, and a cached one must equal an uncached one. */

/* NOLINTBEGIN(bugprone-suspicious-include): the library lacks the drop-in. */
#include "compat/table.c"
#include "compat.c"
#include "compat/announce.c"
#include "compat/bridge.c"
#include "compat/cursor.c"
#include "compat/dyn_info.c"
#include "compat/local.c"
#include "compat/shared.c"
#include "compat/space.c"
#include "compat/target.c"
#include "compat/translate.c"
/* NOLINTEND(bugprone-suspicious-include) */

#include "base/number.h"
#include "base/reader.h"

/* How the client hands its table over. seeds.py has these too. */
enum way {
    WAY_HEADER,
    WAY_REMOTE_TABLE,
    WAY_IP_OFFSET,
    WAY_LOCAL_TABLE,
    WAYS
};

/* Every address is an offset in `memory`. */
struct client {
    enum way way;
    unw_word_t pc;
    unw_word_t sp;
    unw_word_t code_start;
    unw_word_t code_end;
    unw_word_t header;
    unw_word_t count;
    const uint8_t *memory;
    size_t size;
};

/* dynamic.c cannot share a translation unit with shared.c, and nothing here registers code. */
unw_word_t _U_dyn_info_list_addr(void)
{
    return 0;
}

static int client_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                         void *argument)
{
    (void)space;
    const struct client *client = argument;
    if (write || address % sizeof(*value) != 0)
        abort();
    if (!range_fits(address, sizeof(*value), client->size))
        return -UNW_EINVAL;
    memcpy(value, client->memory + address, sizeof(*value));
    return 0;
}

static int client_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value,
                           int write, void *argument)
{
    (void)space, (void)write;
    const struct client *client = argument;
    *value = compat_registers[number].number == UNSPOOL_REGISTER_PC ? client->pc : client->sp;
    return 0;
}

static int search_client(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *info,
                         int need_unwind_info, struct client *client)
{
    if (client->way == WAY_HEADER)
        return unw_get_proc_info_in_range(client->code_start, client->code_end, client->header, 0,
                                          0, 0, space, address, info, need_unwind_info, client);

    unw_word_t entries = client->header + sizeof(struct table_header);
    unw_word_t size = client->count * sizeof(struct table_entry);
    unw_dyn_info_t table = {.start_ip = client->code_start,
                            .end_ip = client->code_end,
                            .format = client->way == WAY_IP_OFFSET ? UNW_INFO_FORMAT_IP_OFFSET
                                                                   : UNW_INFO_FORMAT_REMOTE_TABLE,
                            .u.rti = {.segbase = client->header,
                                      .table_len = size / sizeof(unw_word_t),
                                      .table_data = entries}};
    if (client->way == WAY_LOCAL_TABLE) {
        /* This one is in the client's own memory, whose bounds the client answers for. */
        if (!range_fits(entries, size, client->size))
            return -UNW_ENOINFO;
        table.format = UNW_INFO_FORMAT_TABLE;
        table.u.rti.table_data += (uintptr_t)client->memory;
    }
    return UNW_OBJ(dwarf_search_unwind_table)(space, address, &table, info, need_unwind_info,
                                              client);
}

static int client_procedure(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *info,
                            int need_unwind_info, void *argument)
{
    int result = search_client(space, address, info, need_unwind_info, argument);
    if (result > 0 || (result == 0 && !range_holds(info->start_ip, info->end_ip, address)))
        abort();
    return result;
}

static uint64_t walk(unw_addr_space_t space, struct client *client)
{
    unw_cursor_t cursor;
    if (unw_init_remote(&cursor, space, client) != 0)
        abort();
    for (uint64_t digest = 0;;) {
        int result = unw_step(&cursor);
        digest = hash_word(digest, (uint64_t)result);
        digest = hash_word(digest, unspool_cursor_pc(&cursor_of(&cursor)->core));
        if (result <= 0)
            return digest;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader in = reader_over(data, size, ORDER_LITTLE);
    struct client client = {.way = read_u32(&in) % WAYS};
    unw_word_t *const layout[] = {&client.pc,       &client.sp,     &client.code_start,
                                  &client.code_end, &client.header, &client.count};
    for (size_t i = 0; i < sizeof(layout) / sizeof(layout[0]); i++)
        *layout[i] = read_u32(&in);
    client.memory = in.at;
    client.size = reader_left(&in);

    unw_accessors_t accessors = {.find_proc_info = client_procedure,
                                 .access_mem = client_memory,
                                 .access_reg = client_register};
    unw_addr_space_t space = unw_create_addr_space(&accessors, 0);
    uint64_t uncached = walk(space, &client);
    if (unw_set_caching_policy(space, UNW_CACHE_GLOBAL) != 0)
        abort();
    uint64_t cold = walk(space, &client), warm = walk(space, &client);
    if (cold != uncached || warm != uncached)
        abort();
    unw_destroy_addr_space(space);
    return 0;
}
