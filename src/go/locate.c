/* Finds Go's table in a module that may have no symbols and no section for it.
 *
 * The way in is the runtime's `moduledata`, in writable data. It points to the table, and alone
 * knows where the code and the trees of inlined calls start. It is known by its shape: a pointer
 * and then six slices, each with a length that equals its capacity. */
#include "go/table.h"

#include "unspool/base.h"

/* The words of a `moduledata`. A slice is named by its length. */
enum {
    WORD_HEADER = 0,
    WORD_NAMES = 2,
    WORD_UNIT_FILES = 5,
    WORD_FILE_NAMES = 8,
    WORD_VALUES = 11,
    WORD_FUNCTIONS = 14,
    WORD_INDEX = 17,
    WORD_TEXT_END = 21,
    WORD_TEXT = 22,
    WORD_FUNCTION_DATA_1_18 = 38,
    WORD_FUNCTION_DATA = 40,
    MODULE_DATA_WORDS,
    SLICE_WORDS = 3,
};

enum {
    HEADER_SIZE_LIMIT = 72,
    SCAN_SIZE = 32 << 10,
    CANDIDATES_LIMIT = 16, /* Each may cost a pass over the relocations. */
};

#define MAGIC_1_18 UINT32_C(0xfffffff0)
#define MAGIC_1_20 UINT32_C(0xfffffff1)

struct search {
    const struct elf *elf;
    const uint64_t *bias;
    struct arena *arena;
    struct arena scratch;
    unsigned candidates;
    uint64_t words[MODULE_DATA_WORDS];
};

/* Opens what is loaded from `address` on: `size` bytes, or fewer if the segment ends first. */
static int open_loaded(const struct search *search, uint64_t address, uint64_t size,
                       struct region *region, struct arena *arena)
{
    const struct elf *elf = search->elf;
    struct elf_segment load;
    *region = (struct region){0};
    if (!elf_find_load(elf, address, &load))
        return UNSPOOL_ERROR_NOT_FOUND;
    uint64_t skipped = address - load.address;
    uint64_t offset = search->bias ? address + *search->bias : elf->base + load.offset + skipped;
    if (elf->word_size == sizeof(uint32_t) && search->bias)
        offset = (uint32_t)offset;
    int error = region_open(region, elf->source, offset, min_u64(size, load.file_size - skipped),
                            elf->order, arena);
    return error && error != UNSPOOL_ERROR_NO_MEMORY ? UNSPOOL_ERROR_NOT_FOUND : error;
}

/* Reads loaded bytes that are needed only during the search. */
static struct reader read_loaded(struct search *search, uint64_t address, uint64_t size)
{
    struct region region;
    open_loaded(search, address, size, &region, &search->scratch);
    return region_reader(&region, 0, size);
}

/* Some linkers leave a pointer as 0 in the file, and give its value only in a relocation. */
static void apply_relocations(struct search *search, uint64_t address)
{
    size_t word_size = search->elf->word_size;
    struct elf_segment dynamic;
    if (!elf_find_segment(search->elf, PT_DYNAMIC, &dynamic))
        return;
    uint64_t start = 0;
    uint64_t size = 0;
    for (struct reader in = read_loaded(search, dynamic.address, dynamic.file_size); !in.overrun;) {
        uint64_t tag = read_unsigned(&in, word_size);
        uint64_t value = read_unsigned(&in, word_size);
        start = tag == DT_RELA ? value : start;
        size = tag == DT_RELASZ ? value : size;
    }
    for (struct reader in = read_loaded(search, start, size); reader_left(&in) != 0;) {
        uint64_t place = read_unsigned(&in, word_size) - address;
        read_unsigned(&in, word_size);
        uint64_t addend = read_unsigned(&in, word_size);
        if (place < MODULE_DATA_WORDS * word_size)
            search->words[(size_t)place / word_size] = addend;
    }
}

static uint64_t pointer_at(const struct search *search, unsigned word)
{
    uint64_t address = search->words[word] - (search->bias ? *search->bias : 0);
    return search->elf->word_size == sizeof(uint32_t) ? (uint32_t)address : address;
}

/* The linker may split the code of a huge program on some CPUs, with stubs in between. The offsets
 * of functions are then no longer from one address, and would give wrong answers. */
static bool is_contiguous(const struct search *search, const struct go_table *table)
{
    struct reader last = region_reader(&table->functions, (uint64_t)table->function_count * 8, 4);
    return table->text + read_u32(&last) == pointer_at(search, WORD_TEXT_END);
}

/* Reads the `pcHeader`, which ends with the offsets of the parts in the order of the slices. */
static int open_parts(struct search *search, struct go_table *table)
{
    size_t word_size = search->elf->word_size;
    uint64_t header = pointer_at(search, WORD_HEADER);
    struct reader in = read_loaded(search, header, HEADER_SIZE_LIMIT);
    uint32_t magic = read_u32(&in);
    read_u16(&in);
    table->quantum = read_u8(&in);
    if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || read_u8(&in) != word_size ||
        read_unsigned(&in, word_size) + 1 != search->words[WORD_INDEX])
        return UNSPOOL_ERROR_NOT_FOUND;
    read_bytes(&in, 2 * word_size); /* nfiles, and a textStart that Go 1.26 leaves as 0. */
    table->is_before_1_20 = magic == MAGIC_1_18;
    table->function_count = (uint32_t)(search->words[WORD_INDEX] - 1);
    table->text = pointer_at(search, WORD_TEXT);

    struct region *parts[] = {&table->names, &table->unit_files, &table->file_names, &table->values,
                              &table->functions};
    for (unsigned word = WORD_NAMES; word <= WORD_FUNCTIONS; word += SLICE_WORDS) {
        uint64_t size = search->words[word] * (word == WORD_UNIT_FILES ? sizeof(uint32_t) : 1);
        int error = open_loaded(search, header + read_unsigned(&in, word_size), size,
                                parts[word / SLICE_WORDS], search->arena);
        if (error)
            return error;
    }
    if (!is_contiguous(search, table))
        return UNSPOOL_ERROR_NOT_FOUND;
    unsigned word = table->is_before_1_20 ? WORD_FUNCTION_DATA_1_18 : WORD_FUNCTION_DATA;
    return open_loaded(search, pointer_at(search, word), UINT64_MAX, &table->function_data,
                       search->arena);
}

static uint64_t read_word_at(struct reader in, unsigned word, size_t word_size)
{
    read_bytes(&in, word * word_size);
    return read_unsigned(&in, word_size);
}

static bool has_shape(struct reader in, size_t word_size)
{
    for (unsigned word = WORD_NAMES; word <= WORD_INDEX; word += SLICE_WORDS) {
        uint64_t length = read_word_at(in, word, word_size);
        if (length == 0 || length > INT32_MAX || length != read_word_at(in, word + 1, word_size))
            return false;
    }
    return read_word_at(in, WORD_INDEX, word_size) <
           read_word_at(in, WORD_FUNCTIONS, word_size) / 8;
}

static int try_candidate(struct search *search, struct reader in, uint64_t address,
                         struct go_table *table)
{
    search->candidates++;
    for (unsigned word = 0; word < MODULE_DATA_WORDS; word++)
        search->words[word] = read_unsigned(&in, search->elf->word_size);
    if (search->words[WORD_HEADER] == 0 && !search->bias)
        apply_relocations(search, address);
    return open_parts(search, table);
}

/* Each piece is freed before the next is read, so a large segment costs no memory. */
static int scan(struct search *search, uint64_t address, uint64_t size, struct go_table *table)
{
    size_t word_size = search->elf->word_size;
    int error = UNSPOOL_ERROR_NOT_FOUND;
    for (uint64_t done = 0; done < size && error == UNSPOOL_ERROR_NOT_FOUND; done += SCAN_SIZE) {
        struct region piece;
        error = open_loaded(search, address + done, SCAN_SIZE + MODULE_DATA_WORDS * word_size,
                            &piece, &search->scratch);
        if (error)
            return error;
        error = UNSPOOL_ERROR_NOT_FOUND;
        struct reader in = region_reader(&piece, 0, piece.size);
        while (error == UNSPOOL_ERROR_NOT_FOUND && !in.overrun && reader_offset(&in) < SCAN_SIZE) {
            if (search->candidates < CANDIDATES_LIMIT && has_shape(in, word_size))
                error = try_candidate(search, in, address + done + reader_offset(&in), table);
            read_bytes(&in, word_size);
        }
        arena_release(&search->scratch);
    }
    return error;
}

static bool has_go_note(struct search *search)
{
    enum {
        NOTES_SIZE_LIMIT = 4096
    };
    struct elf_segment segment;
    struct elf_note note;
    bool is_found = false;
    for (uint32_t i = 0; !is_found && elf_segment_at(search->elf, i, &segment); i++) {
        if (segment.type != PT_NOTE)
            continue;
        struct reader in =
            read_loaded(search, segment.address, min_u64(segment.file_size, NOTES_SIZE_LIMIT));
        while (!is_found && elf_read_note(&in, segment.alignment, &note))
            is_found = strcmp(read_string(&note.name), "Go") == 0;
        arena_release(&search->scratch);
    }
    return is_found;
}

static int search_module(struct search *search, struct go_table *table)
{
    enum {
        WRITABLE_SEGMENTS_LIMIT = 8
    };
    const struct elf *elf = search->elf;
    struct elf_section section;
    if (elf_find_section(elf, ".go.module", &section) ||
        elf_find_section(elf, ".noptrdata", &section))
        return scan(search, section.address, section.size, table);
    int error = UNSPOOL_ERROR_NOT_FOUND;
    if (elf->section_count != 0 || !has_go_note(search))
        return error;
    struct elf_segment load;
    unsigned left = WRITABLE_SEGMENTS_LIMIT;
    for (uint32_t i = 0; error == UNSPOOL_ERROR_NOT_FOUND && elf_segment_at(elf, i, &load); i++) {
        if (load.type == PT_LOAD && (load.flags & PF_W) && left != 0) {
            error = scan(search, align_up(load.address, elf->word_size), load.file_size, table);
            left--;
        }
    }
    return error;
}

int go_table_open(struct go_table *table, const struct elf *elf, const uint64_t *bias,
                  struct arena *arena)
{
    struct search search = {.elf = elf, .bias = bias, .arena = arena};
    int error = search_module(&search, table);
    arena_release(&search.scratch);
    if (error)
        memset(table, 0, sizeof *table);
    return error;
}
