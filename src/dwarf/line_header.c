/* Parses the header of a line table, and builds the paths of its files. */
#include "dwarf/line_header.h"

#include "base/text.h"
#include "dwarf/die.h"
#include "os/file.h"

struct line_entry {
    struct attribute path;
    uint64_t folder;
};

/* Before DWARF 5 the entries for folders and files had fixed layouts. These are the DWARF 5 entry
 * formats that describe them. */
static const uint8_t old_folder_format[] = {DW_LNCT_path, DW_FORM_string};
static const uint8_t old_file_format[] = {
    DW_LNCT_path, DW_FORM_string, DW_LNCT_directory_index, DW_FORM_udata, 0, DW_FORM_udata, 0,
    DW_FORM_udata};

static struct line_entry read_entry(struct reader *in, const struct entry_list *list,
                                    struct encoding encoding)
{
    struct line_entry entry = {{0, 0}, 0};
    struct reader format =
        reader_over(list->format, (size_t)(list->format_end - list->format), in->order);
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
    struct line_entry entry = read_entry(&in, list, header->encoding);
    *folder = entry.folder;
    return attribute_string(unit, entry.path, DEBUG_LINE);
}

enum {
    PATH_PARTS = 3 /* A file's name, its folder and the unit's. */
};

/* A program for Windows may have DWARF too. */
static bool path_is_absolute(const char *path)
{
    return path[0] == '/' || (path[0] && path[1] == ':' && (path[2] == '/' || path[2] == '\\'));
}

/* Joins parts, of which the innermost is first and any may be NULL. */
static void path_write(struct text *text, const char *const parts[PATH_PARTS], bool is_verbatim)
{
    for (size_t i = PATH_PARTS; i-- > 0;) {
        const char *part = parts[i] ? parts[i] : "";
        while (!is_verbatim && text->length > 0 && part[0] == '.' && (!part[1] || part[1] == '/'))
            part += 1 + strspn(part + 1, "/");
        text_add(text, part);
        if (i > 0 && part[0] && part[strlen(part) - 1] != '/')
            text_add(text, "/");
    }
}

static const char *path_join(struct dwarf *dwarf, const char *const parts[PATH_PARTS])
{
    struct text text = text_over(NULL, 0);
    path_write(&text, parts, dwarf->context->keeps_paths);
    char *path = dwarf_allocate(dwarf, text.length + 1);
    if (path) {
        text = text_over(path, text.length + 1);
        path_write(&text, parts, dwarf->context->keeps_paths);
    }
    return path;
}

/* -ffile-prefix-map turns absolute paths into relative ones, which then start at the top of the
 * tree as the unit's folder does, and not in that folder. Only the shared first part shows it. */
static bool starts_at_same_top(const char *inner, const char *outer)
{
    size_t top = strcspn(outer, "/");
    return inner && top > 0 && strncmp(outer, "..", top + (top == 1)) != 0 &&
           strncmp(inner, outer, top) == 0 && (inner[top] == '/' || strcmp(inner, outer) == 0);
}

static bool path_opens(const char *path)
{
    struct file_stamp stamp;
    return path && file_stamp_path(path, &stamp) == 0;
}

const char *line_header_path(const struct line_header *header, struct unit *unit, uint64_t number)
{
    /* From the name outward, until a part is absolute. */
    struct dwarf *dwarf = unit->dwarf;
    uint64_t folder;
    uint64_t unused;
    const char *parts[PATH_PARTS] = {entry_path(header, unit, &header->files, number, &folder)};
    if (!parts[0] || path_is_absolute(parts[0]))
        return parts[0];
    parts[1] = entry_path(header, unit, &header->folders, folder, &unused);
    if (parts[1] && path_is_absolute(parts[1]))
        return path_join(dwarf, parts);
    const char *unit_folder = attribute_string(unit, unit->folder, DEBUG_INFO);
    parts[2] = unit_folder;
    if (dwarf->context->keeps_paths || !unit_folder)
        return path_join(dwarf, parts);

    /* In DWARF 5, folder 0 is the unit's own. */
    if (folder == 0)
        parts[1] = NULL;
    const char *joined = path_join(dwarf, parts);
    if (path_is_absolute(unit_folder) || !(parts[1] || strchr(parts[0], '/')))
        return joined;
    /* "-I./include" in the folder "./lib" seems to start at the top, and a prefix that is mapped to
     * nothing leaves no sign that a path does. So the disk decides if it can. */
    parts[2] = NULL;
    const char *from_top = path_join(dwarf, parts);
    if (starts_at_same_top(parts[1] ? parts[1] : parts[0], unit_folder))
        return path_opens(joined) && !path_opens(from_top) ? joined : from_top;
    return path_opens(from_top) && !path_opens(joined) ? from_top : joined;
}
