/* Keeps a report in the folder for temporary files. */
#include "crash/rescue.h"

#include "base/text.h"
#include "os/environment.h"
#include "os/system.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

void crash_rescue_prepare(struct crash_rescue *rescue)
{
    if (rescue->folder)
        return;
    const char *chosen = environment_copy("TMPDIR", &rescue->arena);
    rescue->folder = chosen && chosen[0] == '/' ? chosen : "/tmp";
}

/* Anyone may have put something under that name, in a folder that all share. */
static bool is_private(int file)
{
    struct stat status;
    return system_status(NULL, file, 0, &status) == 0 && S_ISREG(status.st_mode) &&
           status.st_uid == geteuid() && status.st_nlink == 1 &&
           !(status.st_mode & (S_IRWXG | S_IRWXO));
}

int crash_rescue_open(struct crash_rescue *rescue, int process)
{
    struct text path = text_over(rescue->path, sizeof rescue->path);
    text_add(&path, rescue->folder);
    text_add(&path, "/unspool-crash-");
    text_add_decimal(&path, (uint64_t)process, 0);
    text_add(&path, ".txt");
    const int flags = O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NOCTTY | O_NONBLOCK;
    int file = text_is_truncated(&path) ? -1 : system_open(rescue->path, flags, OWNER_ONLY_MODE);
    if (file < 0 || is_private(file))
        return file;
    system_close(file);
    return -1;
}
