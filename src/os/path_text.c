/* Adds the parts of a path to text. */
#include "os/file.h"
#include "os/system.h"

#include <limits.h>

void text_add_file_member(struct text *path, uint64_t member)
{
    if (member == 0)
        return;
    text_add(path, "!0x");
    text_add_hex(path, member, 0);
}

int text_add_folder_of(struct text *text, const char *path)
{
    if (path[0] == '/')
        return 0;
    char folder[PATH_MAX];
    long result = system_call(SYS_getcwd, folder, sizeof folder);
    if (result < 0)
        return system_error(result);
    text_add(text, folder);
    text_add(text, "/");
    return 0;
}
