/* Writes the line that tells which build of a module some raw frames are from. */
#include "print/print.h"

#include "base/error.h"
#include "space/space.h"

/* A module is known by its end, which unlike its start is never 0. */
static bool module_is_new(struct printer *printer, uint64_t end)
{
    struct workspace *workspace = printer->workspace;
    if (end == printer->last_module)
        return false;
    printer->last_module = end;
    for (size_t i = 0; workspace && i < workspace->module_count; i++) {
        if (workspace->modules[i] == end)
            return false;
    }
    if (workspace && workspace->module_count < LISTED_MODULES_MAX)
        workspace->modules[workspace->module_count++] = end;
    return true;
}

/* A stripped file's names are in a twin that has only its code in common with it. */
static void add_code_checksum(struct text *line, const struct image *file)
{
    struct elf_section symbols;
    struct elf_segment segment;
    if (elf_find_section(&file->elf, ".symtab", &symbols))
        return;
    for (uint32_t i = 0; elf_segment_at(&file->elf, i, &segment); i++) {
        if (segment.type == PT_LOAD && segment.flags & PF_X) {
            uint64_t checksum = file_checksum_code(&file->file, segment.offset, segment.file_size);
            text_add_hex(line, checksum, 2 * sizeof checksum);
            return;
        }
    }
}

/* Adds what tells a file with no build ID from its successors. It is 0 if the file that was loaded
 * cannot be found, since no other may then stand for it. Returns false if that is not known now. */
static bool add_checksum(struct text *line, struct module *module, bool is_overwritten)
{
    const struct image *file;
    uint64_t checksum = 0;
    int error = is_overwritten ? UNSPOOL_ERROR_MISMATCH : module_open_file(module, &file);
    bool is_on_disk = error || file->path[0];
    if (!error && is_on_disk)
        error = image_checksum(file, &checksum);
    text_add(line, " (Checksum: ");
    text_add_hex(line, checksum, 2 * sizeof checksum);
    if (!error && is_on_disk)
        add_code_checksum(line, file);
    return is_on_disk && !error_is_transient(error);
}

/* An overwritten module's memory may hold its successor's build ID. */
static bool add_identity(struct text *line, struct printer *printer, uint64_t address,
                         const unspool_module *description)
{
    struct module *module;
    if (space_find_module(printer->space, address, USE_NAMES, &module) != 0)
        return false;
    const bool is_overwritten = module_is_overwritten(module);
    if (is_overwritten && !printer->overwritten_module)
        printer->overwritten_module = description->end;
    bool is_known = description->build_id_size > 0 && !is_overwritten;
    if (is_known) {
        text_add(line, " (BuildId: ");
        text_add_hex_bytes(line, description->build_id, description->build_id_size);
    } else {
        is_known = add_checksum(line, module, is_overwritten);
    }
    module_release(module);
    return is_known;
}

void printer_module(struct printer *printer, const unspool_frame *frame)
{
    unspool_module module;
    if (frame->method == UNSPOOL_METHOD_SCRIPT ||
        unspool_space_module(printer->space, frame->lookup_address, &module) != 0 ||
        !module.path[0] || !module_is_new(printer, module.end))
        return;
    struct text line = printer_begin(printer);
    text_add(&line, "module ");
    text_add_escaped(&line, module.path);
    if (!add_identity(&line, printer, frame->lookup_address, &module))
        return;
    text_add(&line, ")");
    printer_end(printer, &line);
}
