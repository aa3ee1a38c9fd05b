/* Reads any bytes as an ELF file: its headers and notes in place, then its rows as a file. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "elf/elf.h"
#include "unspool/cfi.h"

enum {
    ROWS_LIMIT = 256
};

static void read_headers(const uint8_t *data, size_t size)
{
    const struct source source = source_over(data, size);
    struct elf elf;
    struct build_id id;
    if (elf_open(&elf, &source, 0, NULL) != 0)
        return;
    elf_read_build_id(&elf, &id);
    if (id.size > sizeof id.bytes)
        abort();

    struct elf_section section;
    for (uint32_t i = 0; elf_section_at(&elf, i, &section); i++) {
        struct region bytes;
        if (strlen(section.name) > size)
            abort();
        if (section.type != SHT_NOTE || elf_open_section(&elf, &section, &bytes, NULL) != 0)
            continue;
        struct reader in = region_reader(&bytes, 0, bytes.size);
        for (struct elf_note note; elf_read_note(&in, section.alignment, &note);)
            elf_note_is_named(&note, "GNU");
    }
}

struct starts {
    uint64_t addresses[ROWS_LIMIT];
    size_t count;
};

static int note_row(void *data, const unspool_cfi_row *row)
{
    struct starts *starts = data;
    for (size_t i = 1; i < row->rule_count; i++) {
        if (row->rules[i - 1].column >= row->rules[i].column)
            abort();
    }
    starts->addresses[starts->count++] = row->start;
    return starts->count == ROWS_LIMIT;
}

static int check_covers(void *address, const unspool_cfi_row *row)
{
    if (!range_holds(row->start, row->end, *(uint64_t *)address))
        abort();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_headers(data, size);

    char path[32];
    int descriptor = memfd_create("input", 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    if (write(descriptor, data, size) != (ssize_t)size)
        abort();
    unspool_space *space;
    if (unspool_space_open_file(path, &space) == 0) {
        struct starts starts = {.count = 0};
        unspool_cfi_list(space, note_row, &starts);
        for (size_t i = 0; i < starts.count; i++)
            unspool_cfi_find(space, starts.addresses[i], check_covers, &starts.addresses[i]);
        unspool_space_close(space);
    }
    close(descriptor);
    return 0;
}
