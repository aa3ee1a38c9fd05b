/* The header of a line table: how to run its program, and its files (DWARF 5, section 6.2.4). */
#ifndef UNSPOOL_DWARF_LINE_HEADER_H
#define UNSPOOL_DWARF_LINE_HEADER_H

#include "dwarf/unit.h"

/* The folders or the files. Few are ever asked for, so only where each lies is kept. */
struct entry_list {
    const uint8_t *format; /* Pairs of content type and form. */
    const uint8_t *format_end;
    uint32_t *offsets; /* From the start of the header. */
    size_t count;
};

struct line_header {
    struct encoding encoding;
    uint8_t instruction_size;
    int8_t line_base;
    uint8_t line_range;
    uint8_t opcode_base;
    const uint8_t *operand_counts; /* Of the standard opcodes, from 1. */
    uint64_t offset;
    struct reader program;
    struct entry_list folders;
    struct entry_list files;
};

/* Reads the header at `offset` and loads the program. Returns 0 or an error. */
int line_header_read(struct line_header *header, struct unit *unit, uint64_t offset);

/* Builds the path of the file with this number. Returns NULL if there is none. */
const char *line_header_path(const struct line_header *header, struct unit *unit, uint64_t number);

#endif
