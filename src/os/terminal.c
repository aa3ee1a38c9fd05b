/* Tells a terminal from other files. */
#include "os/file.h"
#include "os/system.h"

#include <sys/ioctl.h>
#include <sys/stat.h>

/* A sandbox may forbid ioctl, so only a character device is asked. */
bool file_is_terminal(int descriptor)
{
    struct stat status;
    struct winsize size;
    bool is_device = system_status(NULL, descriptor, 0, &status) == 0 && S_ISCHR(status.st_mode);
    return is_device && system_call(SYS_ioctl, descriptor, TIOCGWINSZ, &size) == 0;
}
