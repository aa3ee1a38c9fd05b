/* Reads as much of a program as the kernel does to start it. */
#include "preload/program.h"

#include "base/path.h"
#include "elf/elf.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* As the kernel has them. */
    SCRIPT_LINE_MAX = 256,
    SCRIPT_NESTING_MAX = 5
};

/* A program is read through the descriptor that exec may have been given, so it is no struct file.
 */
struct program_source {
    struct source source;
    int descriptor;
};

/* The linker's name for the header of the file that this code is in. */
extern const ElfW(Ehdr) own_header __asm__("__ehdr_start") __attribute__((visibility("hidden")));

static bool names_a_library(const ElfW(Dyn) * entry)
{
    while (entry->d_tag != DT_NULL && entry->d_tag != DT_NEEDED)
        entry++;
    return entry->d_tag == DT_NEEDED;
}

static bool has_go_note(const void *notes, const ElfW(Phdr) * segment)
{
    struct reader in = reader_over(notes, segment->p_memsz, ORDER_HOST);
    for (struct elf_note note; elf_read_note(&in, segment->p_align, &note);)
        if (strcmp(read_string(&note.name), "Go") == 0)
            return true;
    return false;
}

/* The first module is the program. */
static int examine_first_module(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size;
    struct own_program *own = data;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        const void *bytes = (const void *)(module->dlpi_addr + segment->p_vaddr);
        if (segment->p_type == PT_INTERP)
            own->loader = bytes;
        else if (segment->p_type == PT_DYNAMIC)
            own->needs_libraries = names_a_library(bytes);
        else if (segment->p_type == PT_NOTE && segment->p_vaddr != 0)
            own->is_go |= has_go_note(bytes, segment);
    }
    return 1;
}

struct own_program program_examine_own(void)
{
    struct own_program own = {0};
    dl_iterate_phdr(examine_first_module, &own);
    return own;
}

int program_search(const char *command, char path[PATH_MAX])
{
    if (!*command)
        return ENOENT;
    const char *folders = strchr(command, '/') ? "" : getenv("PATH");
    if (!folders)
        folders = "/bin:/usr/bin";
    const size_t command_size = strlen(command) + 1;
    int error = ENOENT;
    do {
        size_t length = strcspn(folders, ":");
        struct stat status;
        if (length + 1 + command_size <= PATH_MAX) {
            memcpy(path, folders, length);
            path[length] = '/';
            memcpy(path + length + (length > 0), command, command_size);
            if (stat(path, &status) == 0) {
                if (S_ISREG(status.st_mode) && access(path, X_OK) == 0)
                    return 0;
                error = EACCES;
            }
        }
        folders += length;
    } while (*folders++);
    return error;
}

static bool have_one_name(const char *left, const char *right)
{
    return strcmp(path_last_name(left), path_last_name(right)) == 0;
}

static int read_program(const struct source *source, uint64_t offset, void *buffer, size_t size)
{
    int descriptor = CONTAINER_OF(source, const struct program_source, source)->descriptor;
    ssize_t count = pread(descriptor, buffer, size, (off_t)offset);
    return count == (ssize_t)size ? 0 : UNSPOOL_ERROR_UNREADABLE;
}

static bool are_one_file(const char *left, const char *right)
{
    struct stat first, second;
    return strcmp(left, right) == 0 ||
           (stat(left, &first) == 0 && stat(right, &second) == 0 && first.st_dev == second.st_dev &&
            first.st_ino == second.st_ino);
}

static enum preload_obstacle examine_elf(const struct own_program *own, const struct source *source,
                                         const char *path, struct arena *arena)
{
    struct elf elf;
    int error = elf_open_image(&elf, source, 0, arena);
    if (elf.word_size != sizeof(void *) || elf.machine != own_header.e_machine ||
        elf.order != ORDER_HOST)
        return OBSTACLE_OTHER_MACHINE;
    if (error)
        return OBSTACLE_UNREADABLE;
    /* The loader can itself be run as a program. */
    struct elf_segment segment;
    if (!elf_find_segment(&elf, PT_INTERP, &segment))
        return have_one_name(path, own->loader) ? OBSTACLE_NONE : OBSTACLE_STATIC;
    char loader[SCRIPT_LINE_MAX * 2];
    if (source_read_string(source, segment.offset, loader, sizeof loader) < 0)
        return OBSTACLE_UNREADABLE;
    if (!have_one_name(loader, own->loader))
        return OBSTACLE_OTHER_LOADER;
    return are_one_file(loader, own->loader) ? OBSTACLE_NONE : OBSTACLE_OTHER_RELEASE;
}

/* Leaves `start` zeroed if the file cannot be read. */
static enum preload_obstacle examine_file(const struct own_program *own, int folder,
                                          const char *path, char start[SCRIPT_LINE_MAX + 1])
{
    memset(start, 0, SCRIPT_LINE_MAX + 1);
    /* Opening a device can have effects. */
    struct stat status;
    if (fstatat(folder, path, &status, AT_EMPTY_PATH) != 0 || !S_ISREG(status.st_mode))
        return OBSTACLE_UNREADABLE;
    int file = path[0] ? openat(folder, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : folder;
    const struct program_source program = {{.size = (uint64_t)status.st_size, .read = read_program},
                                           file};
    struct arena arena = {0};
    enum preload_obstacle obstacle = OBSTACLE_NONE;
    if (file < 0 || pread(file, start, SCRIPT_LINE_MAX, 0) < 0)
        obstacle = OBSTACLE_UNREADABLE;
    else if (own->loader && memcmp(start, ELFMAG, SELFMAG) == 0)
        obstacle = examine_elf(own, &program.source, path, &arena);
    arena_release(&arena);
    if (file >= 0 && path[0])
        close(file);
    return obstacle;
}

enum preload_obstacle program_find_obstacle(const struct own_program *own, int folder,
                                            char path[PATH_MAX])
{
    char start[SCRIPT_LINE_MAX + 1];
    enum preload_obstacle obstacle = examine_file(own, folder, path, start);
    for (int i = 0; i < SCRIPT_NESTING_MAX && strncmp(start, "#!", 2) == 0; i++) {
        const char *name = start + 2 + strspn(start + 2, " \t");
        size_t length = strcspn(name, " \t\n");
        memcpy(path, name, length);
        path[length] = '\0';
        obstacle = examine_file(own, AT_FDCWD, path, start);
    }
    return obstacle;
}
