/* Parses the header of a line table, and builds the paths of its files. */
#include "symbol/line_header.h"

#include "base/text.h"
#include "symbol/die.h"

struct entry {
    struct attribute path;
    uint64_t folder;
};

/* Before DWARF 5 the entries had fixed layouts. These say the same in its terms. */
static const uint8_t old_folder_format[] = {DW_LNCT_path, DW_FORM_string};
static const uint8_t old_file_format[] = {
    DW_LNCT_path, DW_FORM_string, DW_LNCT_directory_index, DW_FORM_udata, 0, DW_FORM_udata, 0,
    DW_FORM_udata};

static struct entry read_entry(struct reader *in, const struct entry_list *list,
                               struct encoding encoding)
{
    struct entry entry = {{0, 0}, 0};
    struct reader format = reader_over(list->format, (size_t)(list->format_end - list->format));
    while (reader_left(&format) > 0) {
        uint64_t content = read_uleb(&format);
        struct attribute value = form_read(in, read_uleb(&format), encoding);
        if (content == DW_LNCT_path)
            entry.path = value;
        else if (content == DW_LNCT_directory_index)
            entry.folder = value.value;
    }
    return entry;
}

/* Reads the format of a DWARF 5 list. Returns its length. */
static uint64_t read_list_start(struct reader *in, struct entry_list *list)
{
    unsigned fields = read_u8(in);
    list->format = in->at;
    for (unsigned i = 0; i < 2 * fields; i++)
        read_uleb(in);
    list->format_end = in->at;
    return read_uleb(in);
}

/* An older list ends with an empty name. Returns its length, and does not move. */
static uint64_t old_list_start(struct reader in, struct entry_list *list, const uint8_t *format,
                               size_t format_size, struct encoding encoding)
{
    list->format = format;
    list->format_end = format + format_size;
    uint64_t count = 0;
    for (; reader_left(&in) > 0 && *in.at != 0; count++)
        read_entry(&in, list, encoding);
    return count;
}

static int read_list(struct reader *in, struct dwarf *dwarf, const struct line_header *header,
                     struct entry_list *list, const uint8_t *old_format, size_t old_format_size)
{
    struct encoding encoding = header->encoding;
    uint64_t count = encoding.version >= 5
                         ? read_list_start(in, list)
                         : old_list_start(*in, list, old_format, old_format_size, encoding);
    if (in->overrun || count > reader_left(in))
        return dwarf_damaged(dwarf, DEBUG_LINE);
    list->offsets = arena_allocate_array(dwarf->context->arena, count, sizeof *list->offsets);
    if (!list->offsets)
        return dwarf_exhausted(dwarf);

    for (; list->count < count && !in->overrun; list->count++) {
        list->offsets[list->count] = (uint32_t)(reader_offset(in) - header->offset);
        read_entry(in, list, encoding);
    }
    if (encoding.version < 5)
        read_u8(in);
    return in->overrun ? dwarf_damaged(dwarf, DEBUG_LINE) : 0;
}

/* Reads from the version to the operand counts, and narrows `in` to the header. */
static bool read_parameters(struct reader *in, struct line_header *header)
{
    uint16_t version = read_u16(in);
    header->encoding.version = (uint8_t)version;
    if (version >= 5) {
        header->encoding.address_size = read_u8(in);
        read_u8(in); /* The size of a segment selector. */
    }
    uint64_t length = read_unsigned(in, header->encoding.offset_size);
    header->program = *in;
    if (!read_bytes(&header->program, length) || length > INT32_MAX)
        return false;
    in->end = header->program.at;

    header->instruction_size = read_u8(in);
    if (version >= 4)
        read_u8(in); /* Operations per instruction, which is 1 except on VLIW machines. */
    read_u8(in);     /* The default of is_stmt. */
    header->line_base = (int8_t)read_signed(in, 1);
    header->line_range = read_u8(in);
    header->opcode_base = read_u8(in);
    header->operand_counts = read_bytes(in, (uint64_t)header->opcode_base - 1);
    return !in->overrun && version >= 2 && version <= 5 && header->line_range != 0;
}

int line_header_read(struct line_header *header, struct unit *unit, uint64_t offset)
{
    struct dwarf *dwarf = unit->dwarf;
    *header = (struct line_header){.encoding = unit->encoding, .offset = offset};
    struct reader in = dwarf_reader(dwarf, DEBUG_LINE, offset, LONGEST_INITIAL_LENGTH);
    uint64_t length = read_initial_length(&in, &header->encoding.offset_size);
    if (in.overrun || !range_fits(reader_offset(&in), length, dwarf->sections[DEBUG_LINE].size))
        return dwarf_damaged(dwarf, DEBUG_LINE);
    in = dwarf_reader(dwarf, DEBUG_LINE, reader_offset(&in), length);
    if (!read_parameters(&in, header))
        return dwarf_damaged(dwarf, DEBUG_LINE);

    int error = dwarf_spend(dwarf, DEBUG_LINE, length);
    if (!error)
        error = read_list(&in, dwarf, header, &header->folders, old_folder_format,
                          sizeof old_folder_format);
    if (!error)
        error =
            read_list(&in, dwarf, header, &header->files, old_file_format, sizeof old_file_format);
    return error;
}

/* Returns an entry's path, or NULL. Numbers start at 0 in DWARF 5, and at 1 before it. */
static const char *entry_path(const struct line_header *header, struct unit *unit,
                              const struct entry_list *list, uint64_t number, uint64_t *folder)
{
    uint64_t position = header->encoding.version >= 5 ? number : number - 1;
    if (position >= list->count)
        return NULL;
    struct reader in = header->program;
    in.at = in.start + header->offset + list->offsets[position];
    struct entry entry = read_entry(&in, list, header->encoding);
    *folder = entry.folder;
    return attribute_string(unit, entry.path, DEBUG_LINE);
}

static void path_join(struct text *text, const char *const *parts, size_t count)
{
    for (size_t i = count; i-- > 0;) {
        if (!parts[i] || !parts[i][0])
            continue;
        text_add(text, parts[i]);
        if (i > 0 && parts[i][strlen(parts[i]) - 1] != '/')
            text_add(text, "/");
    }
}

const char *line_header_path(const struct line_header *header, struct unit *unit, uint64_t number)
{
    /* From the name outward, until a part is absolute. */
    uint64_t folder;
    const char *parts[3] = {entry_path(header, unit, &header->files, number, &folder)};
    if (!parts[0] || parts[0][0] == '/')
        return parts[0];
    parts[1] = entry_path(header, unit, &header->folders, folder, &folder);
    if (!parts[1] || parts[1][0] != '/')
        parts[2] = attribute_string(unit, unit->folder, DEBUG_INFO);

    struct text measure = text_over(NULL, 0);
    path_join(&measure, parts, 3);
    char *path = dwarf_allocate(unit->dwarf, measure.length + 1);
    if (path) {
        struct text text = text_over(path, measure.length + 1);
        path_join(&text, parts, 3);
    }
    return path;
}
