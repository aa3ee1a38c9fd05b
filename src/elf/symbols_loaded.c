/* Finds the dynamic symbols of an image in memory, through its dynamic section. */
#include "elf/symbols.h"

enum {
    DYNAMIC_ENTRIES_MAX = 4096,
    HASH_CHAIN_MAX = 65536,
    HASH_WORD = 4,
};

struct dynamic_tables {
    uint64_t symbols;
    uint64_t names;
    uint64_t names_size;
    uint64_t hash;
    uint64_t gnu_hash;
    uint64_t versions;
};

/* Returns a reader of a copy of part of the image. If there is no memory, it sets `*error`. */
static struct reader image_reader(const struct loaded_image *image, uint64_t address, uint64_t size,
                                  struct arena *arena, int *error)
{
    struct region copy;
    if (!range_fits(address - image->start, size, image->end - image->start))
        return reader_failed();
    if (region_open(&copy, image->memory, address, size, image->order, arena) ==
        UNSPOOL_ERROR_NO_MEMORY)
        *error = UNSPOOL_ERROR_NO_MEMORY;
    return region_reader(&copy, 0, size);
}

static void read_dynamic(struct reader in, size_t word_size, struct dynamic_tables *tables)
{
    *tables = (struct dynamic_tables){0};
    for (uint64_t tag; (tag = read_unsigned(&in, word_size)) != DT_NULL;) {
        uint64_t value = read_unsigned(&in, word_size);
        if (tag == DT_SYMTAB)
            tables->symbols = value;
        else if (tag == DT_STRTAB)
            tables->names = value;
        else if (tag == DT_STRSZ)
            tables->names_size = value;
        else if (tag == DT_HASH)
            tables->hash = value;
        else if (tag == DT_GNU_HASH)
            tables->gnu_hash = value;
        else if (tag == DT_VERSYM)
            tables->versions = value;
    }
}

/* A GNU hash table does not state the number of symbols: they end with the chain of the last
 * bucket, whose final entry is odd. Returns 0 if it is damaged. */
static uint64_t gnu_hash_count(const struct loaded_image *image, uint64_t address,
                               struct arena *scratch, int *error)
{
    struct reader in = image_reader(image, address, 4 * HASH_WORD, scratch, error);
    uint64_t bucket_count = read_u32(&in);
    uint64_t first_hashed = read_u32(&in);
    uint64_t buckets = address + 4 * HASH_WORD + (uint64_t)read_u32(&in) * image->word_size;

    uint64_t last = 0;
    in = image_reader(image, buckets, bucket_count * HASH_WORD, scratch, error);
    while (reader_left(&in) > 0)
        last = max_u64(last, read_u32(&in));
    if (in.overrun || last < first_hashed)
        return in.overrun ? 0 : first_hashed;

    uint64_t entry = buckets + (bucket_count + last - first_hashed) * HASH_WORD;
    for (uint64_t length = 1; length <= HASH_CHAIN_MAX; length++, entry += HASH_WORD) {
        uint64_t hash;
        if (source_read_number(image->memory, entry, HASH_WORD, image->order, &hash) < 0)
            break;
        if (hash & 1)
            return last + length;
    }
    return 0;
}

static int table_locate(struct symbol_table *table, const struct loaded_image *image,
                        struct arena *scratch, struct arena *arena)
{
    int error = 0;
    struct dynamic_tables tables;
    uint64_t size = min_u64(image->dynamic_size, DYNAMIC_ENTRIES_MAX * sizeof(Elf64_Dyn));
    read_dynamic(image_reader(image, image->dynamic, size, scratch, &error), image->word_size,
                 &tables);
    if (!tables.symbols || !tables.names)
        return error ? error : UNSPOOL_ERROR_NOT_FOUND;

    /* glibc adds the bias to these entries where it can write to them. musl never does. */
    bool is_relocated = range_holds(image->start, image->end, tables.symbols) &&
                        range_holds(image->start, image->end, tables.names);
    uint64_t bias = is_relocated ? 0 : image->bias;
    table->offset = tables.symbols + bias;
    table->versions = tables.versions ? tables.versions + bias : 0;
    if (tables.gnu_hash) {
        table->count = gnu_hash_count(image, tables.gnu_hash + bias, scratch, &error);
    } else if (tables.hash) {
        struct reader in =
            image_reader(image, tables.hash + bias + HASH_WORD, HASH_WORD, scratch, &error);
        table->count = read_u32(&in);
    }

    uint64_t extent = image->end - image->start;
    if (table->count == 0 || table->count > extent / sizeof(Elf32_Sym) ||
        !range_fits(tables.names + bias - image->start, tables.names_size, extent))
        return error ? error : UNSPOOL_ERROR_BAD_ELF;
    return region_open(&table->names, image->memory, tables.names + bias, tables.names_size,
                       image->order, arena);
}

int symbol_table_open_loaded(struct symbol_table *table, const struct loaded_image *image,
                             struct arena *arena)
{
    if (image->dynamic_size == 0)
        return UNSPOOL_ERROR_NOT_FOUND;
    *table = (struct symbol_table){
        .source = image->memory,
        .word_size = image->word_size,
        .order = image->order,
        .mode_bits = image->mode_bits,
        .is_dynamic = true,
    };
    struct arena scratch = {0};
    int error = table_locate(table, image, &scratch, arena);
    arena_release(&scratch);
    return error;
}
