/* Searches for FDEs (LSB, "The .eh_frame_hdr section"). */
#include "cfi/table.h"

#include "cfi/dwarf.h"
#include "cfi/pointer.h"
#include "unspool/base.h"

enum {
    HEADER_VERSION = 1,
    LONGEST_HEADER = 32,
    USUAL_TABLE_ENCODING = DW_EH_PE_datarel | DW_EH_PE_sdata4,
    SMALLEST_FDE_SIZE = 12,
    /* Linkers can leave an empty FDE at the address of a real one. */
    EMPTY_NEIGHBOURS_LIMIT = 8,
};

/* In the header, DW_EH_PE_datarel is relative to the header itself. */
static struct cfi_format header_format(const struct cfi_format *format,
                                       const struct cfi_header *header)
{
    struct cfi_format copy = *format;
    copy.data_base = header->address;
    return copy;
}

int cfi_parse_header(const struct cfi_format *format, struct cfi_header *header)
{
    struct cfi_format own = header_format(format, header);
    struct cfi_bytes bytes = {region_reader(&header->bytes, 0, LONGEST_HEADER), header->address};
    uint8_t word_size = format->arch->word_size;
    uint8_t version = read_u8(&bytes.in);
    struct cfi_encoding pointer = {read_u8(&bytes.in), word_size, 0};
    struct cfi_encoding count = {read_u8(&bytes.in), word_size, 0};
    struct cfi_encoding field = {read_u8(&bytes.in), word_size, 0};
    header->eh_frame = cfi_read_address(&own, &bytes, &pointer);
    header->count = 0;
    if (version != HEADER_VERSION || bytes.in.overrun)
        return UNSPOOL_ERROR_BAD_CFI;
    if (count.code == DW_EH_PE_omit || field.code == DW_EH_PE_omit)
        return 0;

    uint64_t entries = cfi_read_number(&bytes.in, &count);
    header->table_offset = reader_offset(&bytes.in);
    header->encoding = field.code;
    header->field_size = (uint8_t)cfi_encoded_size(&field);
    size_t room = header->bytes.size - header->table_offset;
    if (!bytes.in.overrun && header->field_size != 0 && entries <= room / 2 / header->field_size)
        header->count = (size_t)entries;
    return 0;
}

uint64_t cfi_summarize_header(const struct cfi_header *header)
{
    int64_t distance = (int64_t)(header->eh_frame - header->address);
    bool is_usual = header->count != 0 && header->encoding == USUAL_TABLE_ENCODING &&
                    header->table_offset == CFI_USUAL_TABLE_OFFSET && distance == (int32_t)distance;
    return is_usual ? (uint64_t)header->count << 32 | (uint32_t)distance : 0;
}

void cfi_restore_header(struct cfi_header *header, uint64_t summary)
{
    header->eh_frame = header->address + (uint64_t)(int64_t)(int32_t)summary;
    header->table_offset = CFI_USUAL_TABLE_OFFSET;
    header->count = cfi_summary_count(summary);
    header->encoding = USUAL_TABLE_ENCODING;
    header->field_size = sizeof(int32_t);
}

static NOINLINE uint64_t decode_field(const struct cfi_table *table, size_t offset)
{
    const struct cfi_header *header = &table->header;
    struct cfi_format own = header_format(&table->section.format, header);
    struct cfi_encoding encoding = {header->encoding, own.arch->word_size, 0};
    struct cfi_bytes bytes = {region_reader(&header->bytes, offset, header->field_size),
                              header->address + offset};
    return cfi_read_address(&own, &bytes, &encoding);
}

/* Fields come in pairs: a start address, and the address of its FDE. */
static inline uint64_t header_field(const struct cfi_table *table, size_t index)
{
    const struct cfi_header *header = &table->header;
    size_t offset = header->table_offset + index * header->field_size;
    if (header->encoding != USUAL_TABLE_ENCODING)
        return decode_field(table, offset);
    const uint8_t *field = region_view(&header->bytes, offset, sizeof(int32_t));
    int32_t distance =
        field ? (int32_t)load_number(field, sizeof distance, header->bytes.order) : 0;
    return (header->address + (uint64_t)(int64_t)distance) &
           arch_address_mask(table->section.format.arch);
}

/* A miss finds the table in no CPU cache. So each round divides it in eight, by loads that do not
 * wait for one another, and there are a third as many rounds as in a binary search. */
size_t cfi_rank_usual(const uint8_t *pairs, size_t low, size_t count, int64_t distance)
{
    while (count > 0) {
        size_t part = (count + CFI_SEARCH_PARTS - 1) / CFI_SEARCH_PARTS;
        size_t passed = 0;
        for (size_t last = part - 1; last < count; last += part)
            passed += cfi_usual_field(pairs, 2 * (low + last)) <= distance;
        low += passed * part;
        count = min_size(count - passed * part, part - 1);
    }
    return low;
}

/* Returns how many FDEs start at or before `address`. */
static size_t table_rank(const struct cfi_table *table, uint64_t address)
{
    const struct cfi_header *header = &table->header;
    if (header->count == 0)
        return pairs_rank(table->index, table->index_count, address);
    if (header->encoding == USUAL_TABLE_ENCODING && !header->bytes.filled &&
        header->bytes.order == ORDER_HOST)
        return cfi_rank_usual(header->bytes.bytes + header->table_offset, 0, header->count,
                              (int64_t)(address - header->address));
    size_t low = 0;
    for (size_t count = header->count; count > 0; count /= 2)
        if (header_field(table, 2 * (low + count / 2)) <= address)
            low += count - count / 2;
    return low;
}

static uint64_t fde_offset(const struct cfi_table *table, size_t position)
{
    if (table->header.count == 0)
        return table->index[position].value;
    return header_field(table, 2 * position + 1) - table->section.address;
}

static int search_linearly(const struct cfi_table *table, uint64_t address, struct cfi_fde *fde)
{
    struct cfi_scan scan = {.section = &table->section};
    int error = UNSPOOL_ERROR_NO_UNWIND_DATA;
    for (int result; (result = cfi_scan_next(&scan, fde)) != 0;) {
        if (result < 0)
            error = result;
        else if (range_holds(fde->start, fde->end, address))
            return 0;
    }
    return error;
}

int cfi_find_fde(const struct cfi_table *table, uint64_t address, struct cfi_fde *fde)
{
    if (table->header.count == 0 && !table->index)
        return search_linearly(table, address, fde);
    size_t rank = table_rank(table, address);
    for (size_t back = 1; back <= min_size(rank, EMPTY_NEIGHBOURS_LIMIT); back++) {
        int error = cfi_read_fde(&table->section, fde_offset(table, rank - back), fde);
        if (error || range_holds(fde->start, fde->end, address))
            return error;
        if (fde->start != fde->end)
            break;
    }
    return table->is_damaged ? UNSPOOL_ERROR_BAD_CFI : UNSPOOL_ERROR_NO_UNWIND_DATA;
}

static size_t collect_fdes(struct cfi_table *table, uint64_t low, uint64_t high, struct pair *pairs,
                           size_t capacity)
{
    struct cfi_scan scan = {.section = &table->section};
    struct cfi_fde fde;
    size_t count = 0;
    for (int result; count < capacity && (result = cfi_scan_next(&scan, &fde)) != 0;) {
        /* Where there is no terminator, other data follows the last FDE. */
        if (result < 0 && !table->section.is_open_ended)
            table->is_damaged = true;
        if (result > 0 && fde.start != fde.end && range_holds(low, high, fde.start))
            pairs[count++] = (struct pair){fde.start, scan.offset};
    }
    return count;
}

int cfi_build_index(struct cfi_table *table, uint64_t low, uint64_t high, struct arena *arena)
{
    /* Room for the most that could be there saves a pass. Only what is used gets touched. */
    size_t size = table->section.bytes.size - table->section.first_offset;
    size_t capacity = size / SMALLEST_FDE_SIZE + 1;
    struct pair *pairs = arena_allocate_array(arena, capacity, sizeof *pairs);
    if (!pairs)
        return UNSPOOL_ERROR_NO_MEMORY;
    size_t count = collect_fdes(table, low, high, pairs, capacity);
    struct arena temporary = {0};
    struct pair *scratch = arena_allocate_array(&temporary, count / 2, sizeof *scratch);
    if (!scratch)
        return UNSPOOL_ERROR_NO_MEMORY;
    pairs_sort(pairs, count, scratch);
    arena_release(&temporary);
    table->index = pairs;
    table->index_count = count;
    return 0;
}

enum {
    CIE_HEAD_SIZE = 10
};

/* Every compiler's first CIE starts so, after its length: ID 0, a version, and a 'z'. */
static bool looks_like_cie(const uint8_t *head, enum byte_order order)
{
    struct reader in = reader_over(head, CIE_HEAD_SIZE, order);
    uint32_t length = read_u32(&in);
    uint32_t id = read_u32(&in);
    uint8_t version = read_u8(&in);
    return id == 0 && length < CFI_CIE_SIZE_LIMIT && version >= 1 && version <= 4 &&
           read_u8(&in) == 'z';
}

/* Counts the sound FDEs in a row from `*offset`, and moves that past them. */
static size_t count_run(const struct cfi_section *section, size_t *offset, uint64_t low,
                        uint64_t high)
{
    struct cfi_scan scan = {.section = section, .next_offset = *offset};
    struct cfi_fde fde;
    size_t count = 0;
    while (cfi_scan_next(&scan, &fde) > 0 && fde.start >= low && fde.end <= high) {
        *offset = (size_t)align_up(scan.next_offset, sizeof(uint32_t));
        count++;
    }
    return count;
}

/* The longest run wins, over anything that a program merely holds as data. */
size_t cfi_locate_section(struct cfi_section *section, uint64_t low, uint64_t high)
{
    size_t best_count = 0;
    size_t best_start = 0;
    section->is_open_ended = true;
    size_t offset = (size_t)(align_up(section->address, sizeof(uint32_t)) - section->address);
    /* A segment may claim far more bytes than its file has, so the first unreadable ones end it. */
    for (const uint8_t *head; (head = region_view(&section->bytes, offset, CIE_HEAD_SIZE));) {
        size_t start = offset;
        size_t count =
            looks_like_cie(head, section->bytes.order) ? count_run(section, &offset, low, high) : 0;
        if (count == 0)
            offset += sizeof(uint32_t);
        if (count > best_count) {
            best_count = count;
            best_start = start;
        }
    }
    section->first_offset = best_start;
    return best_count;
}
