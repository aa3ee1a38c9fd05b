/* Looks up a function in Go's table, and the values that it keeps for each instruction. */
#include "base/container/sort.h"
#include "go/table.h"

enum {
    INDEX_ENTRY_SIZE = 8,
    RECORD_SIZE_LIMIT = 128, /* Enough for every field that we read. */
    PCDATA_INLINED_INDEX = 2,
    FUNCDATA_INLINED_CALLS = 3,
    VALUES_WINDOW = 512,
    VALUE_PAIR_SIZE_LIMIT = 10,
};

static struct reader index_entry(const struct go_table *table, uint32_t index)
{
    return region_reader(&table->functions, (uint64_t)index * INDEX_ENTRY_SIZE,
                         2 * (uint64_t)INDEX_ENTRY_SIZE);
}

const char *go_name_at(const struct go_table *table, uint32_t offset)
{
    const uint8_t *before = offset ? region_view(&table->names, offset - 1, 1) : NULL;
    return before && *before ? NULL : region_string(&table->names, offset);
}

static uint32_t read_element(struct reader array, uint32_t index)
{
    read_bytes(&array, (uint64_t)index * sizeof(uint32_t));
    return read_u32(&array);
}

/* Reads a `_func`, which two arrays of offsets follow. */
static bool read_record(struct reader *in, struct go_function *function)
{
    const struct go_table *table = function->table;
    uint64_t start = table->text + read_u32(in);
    function->name = go_name_at(table, read_u32(in));
    read_u64(in); /* args, deferreturn */
    function->frame_sizes = read_u32(in);
    function->files = read_u32(in);
    function->lines = read_u32(in);
    uint32_t pcdata_count = read_u32(in);
    function->first_file = read_u32(in);
    if (!table->is_before_1_20)
        read_u32(in); /* startLine */
    read_u8(in);      /* funcID, whose numbering changes from release to release. */
    function->flags = read_u8(in);
    read_u8(in);
    uint8_t funcdata_count = read_u8(in);
    struct reader pcdata = read_block(in, (uint64_t)pcdata_count * sizeof(uint32_t));
    bool has_inlined = funcdata_count > FUNCDATA_INLINED_CALLS;
    function->inlined_indexes = has_inlined ? read_element(pcdata, PCDATA_INLINED_INDEX) : 0;
    function->inlined_calls = read_element(*in, FUNCDATA_INLINED_CALLS);
    return !in->overrun && function->name && start == function->start;
}

static uint64_t function_start_at(const void *functions, size_t index)
{
    const struct go_table *table = functions;
    return table->text + read_element(index_entry(table, (uint32_t)index), 0);
}

bool go_find_function(const struct go_table *table, uint64_t address, struct go_function *function)
{
    /* The index has one more entry, for the end of the last function. A search for a goroutine's
     * stack asks about many words that are no code. */
    if (!range_holds(table->text, function_start_at(table, table->function_count), address))
        return false;
    size_t rank = keys_rank(table, table->function_count, function_start_at, address);
    if (rank == 0)
        return false;
    struct reader entry = index_entry(table, (uint32_t)rank - 1);
    function->table = table;
    function->start = table->text + read_u32(&entry);
    struct reader record = region_reader(&table->functions, read_u32(&entry), RECORD_SIZE_LIMIT);
    function->end = table->text + read_u32(&entry);
    return !entry.overrun && range_holds(function->start, function->end, address) &&
           read_record(&record, function);
}

/* A table is a list of pairs: a change of the value in zigzag form, and the length of the code for
 * which the new value holds. No change, except at the start, ends it. */
bool go_find_value(const struct go_function *function, uint32_t offset, uint64_t address,
                   struct go_value *value)
{
    const struct go_table *table = function->table;
    if (offset == 0)
        return false;
    uint64_t window = offset;
    struct reader in = region_reader(&table->values, window, VALUES_WINDOW);
    uint32_t current = UINT32_MAX;
    for (value->end = function->start; value->end <= address;) {
        if (reader_offset(&in) > VALUES_WINDOW - VALUE_PAIR_SIZE_LIMIT) {
            window += reader_offset(&in);
            in = region_reader(&table->values, window, VALUES_WINDOW);
        }
        uint32_t change = (uint32_t)read_uleb(&in);
        uint32_t length = (uint32_t)read_uleb(&in);
        if (in.overrun || (change == 0 && value->end != function->start))
            return false;
        current += change >> 1 ^ (0 - (change & 1));
        value->start = value->end;
        value->end += (uint64_t)length * table->quantum;
        if (value->start == function->start)
            value->first_change = value->end;
    }
    value->value = (int32_t)current;
    return true;
}
