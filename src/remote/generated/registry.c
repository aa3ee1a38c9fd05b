/* Reads this library's registry of generated code (jit/layout.h) in another process, which
 * may be changing it, or may have damaged it. */
#include "base/container/sort.h"
#include "remote/generated/generated.h"

#include "jit/layout.h"
#include "os/system.h"

enum {
    NOTES_LIMIT = 1024,    /* Bytes of one segment's notes that are searched. */
    DATA_LIMIT = 64 << 20, /* Bytes of data that one search of the modules scans. */
    /* A search takes about four steps a level. */
    SEARCH_STEPS_LIMIT = 1 << 16
};

#define FIELD(space, type, address, member)                                                        \
    remote_read_number(space, (address) + offsetof(type, member), sizeof(((type *)0)->member))
#define REGISTRY_FIELD(member) FIELD(space, struct jit_registry, registry, member)
#define RECORD_FIELD(member) FIELD(space, struct jit_record, record, member)

static bool is_registry(unspool_space *space, uint64_t registry)
{
    return REGISTRY_FIELD(magic) == JIT_REGISTRY_MAGIC &&
           REGISTRY_FIELD(version) == JIT_REGISTRY_VERSION;
}

uint64_t registry_version(unspool_space *space, uint64_t registry)
{
    return REGISTRY_FIELD(changes);
}

/* Returns the first registry in a range of initialized data, or 0. */
static uint64_t scan_data(unspool_space *space, uint64_t start, uint64_t size)
{
    const uint64_t end = start + size;
    uint64_t words[SMALLEST_PAGE_SIZE / sizeof(uint64_t)];
    for (uint64_t at = align_up(start, sizeof *words); at < end;) {
        size_t count = (size_t)min_u64(end - at, sizeof words - at % sizeof words);
        bool is_read = source_read(&space->memory, at, words, count) == 0;
        for (size_t i = 0; is_read && i < count / sizeof *words; i++)
            if (load_number(&words[i], sizeof(uint32_t), space->arch->order) ==
                    JIT_REGISTRY_MAGIC &&
                is_registry(space, at + i * sizeof *words))
                return at + i * sizeof *words;
        at += count;
    }
    return 0;
}

/* The note gives the registry's distance from itself, which is wrong once patchelf has moved it. */
static uint64_t locate_registry(struct generated *generated, const struct elf *elf, uint64_t bias,
                                uint64_t noted)
{
    unspool_space *space = &generated->remote->space;
    uint64_t found = is_registry(space, noted) ? noted : 0;
    struct elf_segment segment;
    for (uint32_t i = 0; !found && elf_segment_at(elf, i, &segment); i++) {
        if (segment.type != PT_LOAD || !(segment.flags & PF_W))
            continue;
        uint64_t size = min_u64(segment.file_size, DATA_LIMIT - generated->scanned_size);
        generated->scanned_size += size;
        found = scan_data(space, segment.address + bias, size);
    }
    return found ? found : noted;
}

static void search_notes(struct generated *generated, const struct elf *elf, uint64_t bias,
                         const struct elf_segment *segment)
{
    unspool_space *space = &generated->remote->space;
    const uint64_t address = segment->address + bias;
    uint8_t bytes[NOTES_LIMIT];
    size_t size = (size_t)min_u64(segment->file_size, sizeof bytes);
    if (source_read(&space->memory, address, bytes, size) != 0)
        return;
    struct reader in = reader_over(bytes, size, space->arch->order);
    for (struct elf_note note; elf_read_note(&in, segment->alignment, &note);) {
        if (note.type != JIT_NOTE_TYPE || !elf_note_is_named(&note, JIT_NOTE_OWNER))
            continue;
        uint64_t base = address + (uint64_t)(note.description.at - bytes);
        uint64_t distance = (uint64_t)read_signed(&note.description, sizeof(int32_t));
        uint64_t noted = (base + distance) & arch_address_mask(space->arch);
        struct code_list list = {.address = locate_registry(generated, elf, bias, noted)};
        list.version = registry_version(space, list.address);
        generated_add_list(generated, &generated->registries, list);
    }
}

void registry_search(struct generated *generated, uint64_t header)
{
    struct elf elf;
    struct elf_segment segment;
    uint64_t segments;
    if (remote_open_image(generated->remote, header, &elf, &segments, &generated->scratch) != 0 ||
        !elf_find_segment(&elf, PT_LOAD, &segment))
        return;
    uint64_t bias = header - (segment.address - segment.offset);
    for (uint32_t i = 0; elf_segment_at(&elf, i, &segment); i++)
        if (segment.type == PT_NOTE)
            search_notes(generated, &elf, bias, &segment);
}

/* Returns the last record that starts at or before `address`, or 0. */
static uint64_t search_records(unspool_space *space, uint64_t registry, uint64_t address)
{
    uint64_t found = 0;
    uint64_t lowest_start = 0;
    uint64_t links = registry + offsetof(struct jit_registry, first);
    int level = JIT_LEVELS - 1;
    for (int steps = 0; level >= 0 && steps < SEARCH_STEPS_LIMIT; steps++) {
        uint64_t record =
            remote_read_number(space, links + (unsigned)level * sizeof(jit_link), sizeof(jit_link));
        uint64_t start = record ? RECORD_FIELD(start) : 0;
        if (!record || start > address || start < lowest_start) {
            level--;
            continue;
        }
        found = record;
        lowest_start = start + 1;
        links = record + offsetof(struct jit_record, next);
    }
    return found;
}

/* Both of a record's tables hold pairs of uint32_t, by rising code offset. */
struct pair_table {
    unspool_space *space;
    uint64_t address;
};

enum {
    PAIR_SIZE = 2 * sizeof(uint32_t)
};

static uint64_t code_offset_at(const void *pairs, size_t index)
{
    const struct pair_table *table = pairs;
    return remote_read_number(table->space, table->address + (uint64_t)index * PAIR_SIZE,
                              sizeof(uint32_t));
}

/* Gives the second of the last pair at or before `offset`. */
static bool search_table(unspool_space *space, uint64_t table, uint64_t count, uint64_t offset,
                         uint32_t *value)
{
    size_t rank =
        keys_rank(&(struct pair_table){space, table}, (size_t)count, code_offset_at, offset);
    uint64_t second;
    if (rank == 0 || space_read_number(space, table + (uint64_t)rank * PAIR_SIZE - sizeof *value,
                                       sizeof *value, &second) != 0)
        return false;
    *value = (uint32_t)second;
    return true;
}

static const char *copy_string(unspool_space *space, uint64_t address, char *buffer)
{
    return address &&
                   unspool_space_read_string(space, address, buffer, UNSPOOL_JIT_NAME_MAX + 1) >= 0
               ? buffer
               : NULL;
}

/* Code whose rules cannot be had keeps its name, and is left to the fallbacks. */
static enum code_kind read_rules(struct generated *generated, uint64_t record, uint64_t address,
                                 struct generated_code *code)
{
    unspool_space *space = &generated->remote->space;
    uint64_t kind = RECORD_FIELD(kind);
    if (kind == CODE_FRAME_POINTER)
        return CODE_FRAME_POINTER;
    uint32_t offset;
    bool has_fde =
        kind == CODE_CFI &&
        search_table(space, RECORD_FIELD(index), RECORD_FIELD(fde_count), address - code->start,
                     &offset) &&
        fde_copy_read(&generated->fde, space, RECORD_FIELD(eh_frame) + offset, &code->fde) == 0 &&
        range_holds(code->fde.start, code->fde.end, address);
    return has_fde ? CODE_CFI : CODE_NAME_ONLY;
}

int registry_find(struct generated *generated, uint64_t registry, uint64_t address,
                  struct generated_code *code)
{
    unspool_space *space = &generated->remote->space;
    uint64_t record = is_registry(space, registry) ? search_records(space, registry, address) : 0;
    if (!record || address >= RECORD_FIELD(end))
        return UNSPOOL_ERROR_NOT_FOUND;
    code->start = RECORD_FIELD(start);
    code->end = RECORD_FIELD(end);
    code->name = copy_string(space, RECORD_FIELD(name), generated->name);
    code->file = copy_string(space, RECORD_FIELD(file), generated->file);
    uint32_t line = 0;
    search_table(space, RECORD_FIELD(lines), RECORD_FIELD(line_count), address - code->start,
                 &line);
    code->line = line;
    code->kind = read_rules(generated, record, address, code);
    return 0;
}
