/* Parses the notes of a core file, as the kernel's fs/binfmt_elf.c writes them. They are read one
 * at a time, because a thread's vector registers alone can take 11 KiB. */
#include "remote/core/core.h"

#include "os/proc/maps.h"

enum {
    NOTE_HEADER_SIZE = 12,
    NOTE_ALIGNMENT = 4,
    /* The start of a description that is of use: all of any but NT_FILE. */
    NOTE_PREFIX_SIZE = 1024,
    /* struct elf_prstatus: the signal follows a siginfo of three ints. */
    STATUS_SIGNAL_OFFSET = 12,
    STATUS_MASKS_OFFSET = 16,
    /* struct elf_prpsinfo ends in four IDs, the name and the arguments. */
    INFO_IDS_SIZE = 16,
    INFO_TAIL_SIZE = INFO_IDS_SIZE + 16 + 80
};

static int read_status_note(struct core_notes *notes, const struct arch *arch, struct reader in)
{
    struct thread thread = {0};
    reader_seek(&in, STATUS_SIGNAL_OFFSET);
    int signal = read_u16(&in);
    reader_seek(&in, STATUS_MASKS_OFFSET + 2U * arch->word_size);
    thread.description.tid = (int)read_u32(&in);
    read_bytes(&in, 3 * sizeof(uint32_t) + 8U * arch->word_size); /* Three IDs, four timevals. */
    /* The kernel repeats the signal for every thread, but only the first took it. */
    thread.description.signal = notes->threads.count == 0 ? signal : 0;
    if (!thread_state_decode(&thread.state, arch, NT_PRSTATUS, in.at, reader_left(&in))) {
        notes->is_damaged = true;
        return 0;
    }
    thread.state.is_past_fault = arch_reports_late(arch, (uint64_t)thread.description.signal);
    struct thread *added = vector_add(&notes->threads, sizeof thread, &notes->arena);
    if (!added)
        return UNSPOOL_ERROR_NO_MEMORY;
    *added = thread;
    return 0;
}

static void read_process_note(struct core_notes *notes, struct reader in)
{
    if (reader_left(&in) < INFO_TAIL_SIZE)
        return;
    reader_seek(&in, reader_left(&in) - INFO_TAIL_SIZE);
    memcpy(notes->name, in.at + INFO_IDS_SIZE, sizeof notes->name - 1);
    notes->process = (int)read_u32(&in);
}

static void read_auxiliary_note(struct core_notes *notes, const struct arch *arch, struct reader in)
{
    notes->entry = remote_find_auxiliary(arch, in, AT_ENTRY);
    notes->loader = remote_find_auxiliary(arch, in, AT_BASE);
    notes->vdso = remote_find_auxiliary(arch, in, AT_SYSINFO_EHDR);
    notes->executable_name = remote_find_auxiliary(arch, in, AT_EXECFN);
}

static int take_note(struct core_notes *notes, const struct arch *arch, uint32_t type,
                     struct reader in)
{
    if (type == NT_PRSTATUS)
        return read_status_note(notes, arch, in);
    if (type == NT_PRPSINFO)
        read_process_note(notes, in);
    else if (type == NT_AUXV)
        read_auxiliary_note(notes, arch, in);
    else if (notes->threads.count > 0) /* A thread's other register sets follow its status. */
        thread_state_decode(&thread_at(&notes->threads, notes->threads.count - 1)->state, arch,
                            type, in.at, reader_left(&in));
    return 0;
}

static bool is_from_linux(struct reader name)
{
    const struct elf_note note = {.name = name};
    return elf_note_is_named(&note, "CORE") || elf_note_is_named(&note, "LINUX");
}

int core_read_notes(struct core_notes *notes, const struct arch *arch, const struct source *source,
                    uint64_t offset, uint64_t size)
{
    uint64_t left = min_u64(size, source->size - min_u64(offset, source->size));
    while (left >= NOTE_HEADER_SIZE) {
        uint8_t bytes[NOTE_PREFIX_SIZE];
        size_t count = (size_t)min_u64(left, sizeof bytes);
        struct reader in = reader_over(
            source_read(source, offset, bytes, count) == 0 ? bytes : NULL, count, arch->order);
        uint64_t name_size = read_u32(&in);
        uint64_t description_size = read_u32(&in);
        uint32_t type = read_u32(&in);
        uint64_t start = NOTE_HEADER_SIZE + align_up(name_size, NOTE_ALIGNMENT);
        if (in.overrun || name_size == 0 || !range_fits(start, description_size, left)) {
            notes->is_damaged = true;
            return 0;
        }
        if (is_from_linux(read_block(&in, name_size))) {
            if (type == NT_FILE)
                notes->files = (struct extent){offset + start, description_size};
            reader_seek(&in, start);
            int error = take_note(notes, arch, type,
                                  read_block(&in, min_u64(description_size, reader_left(&in))));
            if (error)
                return error;
        }
        uint64_t length = min_u64(left, align_up(start + description_size, NOTE_ALIGNMENT));
        offset += length;
        left -= length;
    }
    return 0;
}

int core_list_files(struct reader in, const struct arch *arch, core_file_visitor *visitor,
                    void *data)
{
    const size_t word = arch->word_size;
    uint64_t count = read_unsigned(&in, word);
    uint64_t page_size = read_unsigned(&in, word);
    struct reader table = read_block(&in, min_u64(count, UINT32_MAX) * 3 * word);
    while (reader_left(&table) > 0) {
        struct area area = {.flags = AREA_FILE};
        area.start = read_unsigned(&table, word);
        area.end = read_unsigned(&table, word);
        area.offset = read_unsigned(&table, word) * page_size;
        const char *path = read_string(&in);
        if (in.overrun || area.start >= area.end)
            return UNSPOOL_ERROR_BAD_DATA;
        struct mapping named;
        maps_set_path(&named, path, strlen(path));
        area.flags |= named.deleted ? AREA_DELETED : 0U;
        /* The kernel lists a path of any length, though none this long can be opened. */
        int result = visitor(data, &area, path, min_size(named.path_length, AREA_PATH_LIMIT - 1));
        if (result)
            return result;
    }
    return in.overrun ? UNSPOOL_ERROR_BAD_DATA : 0;
}
