/* ELF headers, segments, sections and notes of either class, read from a source. */
#ifndef UNSPOOL_ELF_ELF_H
#define UNSPOOL_ELF_ELF_H

#include "arch.h"
#include "base/source.h"
#include "os/system.h"
#include "unspool/space.h"

#include <elf.h>

/* It holds no pointer into itself, and lasts as long as its source and arena do. */
struct elf {
    const struct source *source;
    uint64_t base; /* Where the ELF header is in the source. */
    uint8_t word_size;
    enum byte_order order;
    uint16_t type;
    uint16_t machine;
    uint64_t entry;
    uint32_t segment_count;
    uint32_t section_count;
    struct region segments;
    struct region sections;
    struct region section_names;
};

struct elf_segment {
    uint32_t type;
    uint32_t flags;
    uint64_t offset;
    uint64_t address;
    uint64_t file_size;
    uint64_t memory_size;
    uint64_t alignment;
};

struct elf_section {
    const char *name; /* "" if it cannot be read. */
    uint32_t type;
    uint32_t link;
    uint32_t info;
    uint64_t flags;
    uint64_t address;
    uint64_t offset;
    uint64_t size;
    uint64_t alignment;
};

struct elf_note {
    uint32_t type;
    struct reader name; /* With its NUL. */
    struct reader description;
};

struct build_id {
    uint8_t size; /* 0 if there is none. */
    uint8_t bytes[UNSPOOL_BUILD_ID_MAX];
};

/* Opens the file whose header is at `base`. One with damaged section headers has no sections. The
 * arena may be NULL if the source is in place. Returns 0, UNSPOOL_ERROR_BAD_ELF or
 * UNSPOOL_ERROR_NO_MEMORY. */
int elf_open(struct elf *elf, const struct source *source, uint64_t base, struct arena *arena);

/* As elf_open, for a loaded image, whose section headers are not mapped. */
int elf_open_image(struct elf *elf, const struct source *source, uint64_t base,
                   struct arena *arena);

/* Sets only `word_size`, `order`, `type` and `machine`, from the start of a file. Returns 0,
 * UNSPOOL_ERROR_BAD_ELF, or UNSPOOL_ERROR_UNSUPPORTED_MACHINE with those set. */
int elf_read_identity(struct reader *in, struct elf *elf);

/* Returns the description of the CPU and ABI that the file is for, or NULL if it has no port. */
static inline const struct arch *elf_arch(const struct elf *elf)
{
    const struct arch *arch = arch_for_machine(elf->machine);
    return arch && arch->word_size == elf->word_size && arch->order == elf->order ? arch : NULL;
}

/* These return false if there is no such entry. */
bool elf_segment_at(const struct elf *elf, uint32_t index, struct elf_segment *segment);
bool elf_find_segment(const struct elf *elf, uint32_t type, struct elf_segment *segment);
bool elf_section_at(const struct elf *elf, uint32_t index, struct elf_section *section);

/* Finds the PT_LOAD segment whose bytes from the file hold `address`, in the file's own terms. */
bool elf_find_load(const struct elf *elf, uint64_t address, struct elf_segment *segment);

/* Finds a section that has bytes in the file. */
bool elf_find_section(const struct elf *elf, const char *name, struct elf_section *section);

/* Tells whether `address` is in the pages of a segment that is loaded with `bias`. */
static inline bool elf_segment_maps(const struct elf_segment *segment, uint64_t bias,
                                    uint64_t address)
{
    uint64_t start = segment->address + bias;
    return segment->type == PT_LOAD &&
           range_holds(align_down(start, SMALLEST_PAGE_SIZE),
                       align_up(start + segment->memory_size, SMALLEST_PAGE_SIZE), address);
}

/* Opens a section's bytes. Returns 0, UNSPOOL_ERROR_UNSUPPORTED if they are compressed, or another
 * negative unspool_error. */
int elf_open_section(const struct elf *elf, const struct elf_section *section,
                     struct region *region, struct arena *arena);

/* Notes are padded to 4 bytes, unless their container asks for 8. */
static inline uint64_t note_padded(uint64_t offset, uint64_t alignment)
{
    return align_up(offset, alignment == sizeof(uint64_t) ? sizeof(uint64_t) : sizeof(uint32_t));
}

/* Reads the next note from a segment or section of that alignment. Returns false at the end. */
bool elf_read_note(struct reader *in, uint64_t alignment, struct elf_note *note);
bool elf_note_is_named(const struct elf_note *note, const char *name);

/* Looks for a build ID among `size` bytes of notes at `offset` in the file's source. Returns the
 * offset of its bytes, or 0 and leaves `id` alone. */
uint64_t elf_find_build_id(const struct elf *elf, uint64_t offset, uint64_t size,
                           uint64_t alignment, struct build_id *id);

/* Reads the build ID of a file, from its sections or else its segments. */
void elf_read_build_id(const struct elf *elf, struct build_id *id);
bool build_id_equal(const struct build_id *a, const struct build_id *b);

#endif
