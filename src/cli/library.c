/* Finds the libraries that the command preloads, relative to the running binary. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "cli/cli.h"

/* The length of the leading folders that two absolute paths share, without a final slash. */
static size_t common_folder_length(const char *left, const char *right)
{
    size_t common = 0;
    for (size_t i = 0;; i++) {
        if ((left[i] == '/' || !left[i]) && (right[i] == '/' || !right[i]))
            common = i;
        if (!left[i] || left[i] != right[i])
            return common;
    }
}

static char *path_resolve(const char *root, const char *folder, const char *name)
{
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s%s/%s", root, folder, name);
    return length > 0 && (size_t)length < sizeof path ? realpath(path, NULL) : NULL;
}

static void path_drop_last(char *path)
{
    char *slash = strrchr(path, '/');
    if (slash)
        *slash = '\0';
}

/* Takes the way from the configured bindir to libdir, but from where the binary really is. */
static char *find_in_prefix(char *folder, const char *name)
{
    static const char bindir[] = BINDIR;
    static const char libdir[] = LIBDIR;
    size_t common = common_folder_length(bindir, libdir);
    for (const char *rest = bindir + common; *rest; rest++) {
        if (rest[0] == '/' && rest[1] != '/' && rest[1])
            path_drop_last(folder);
    }
    return path_resolve(folder, libdir + common, name);
}

char *cli_find_library(const char *name)
{
    char *folder = realpath("/proc/self/exe", NULL);
    char *path = NULL;
    if (folder) {
        path_drop_last(folder);
        /* In a build tree, libtool keeps its libraries in one folder beside the binary, and the
         * drop-in lies as in a prefix. */
        path = path_resolve(folder, "/.libs", path_last_name(name));
        if (!path)
            path = path_resolve(folder, "/lib", name);
        if (!path)
            path = find_in_prefix(folder, name);
        free(folder);
    }
    if (!path)
        path = path_resolve("", LIBDIR, name);
    if (!path)
        cli_error("cannot find %s beside this program or in %s: %s; reinstall unspool", name,
                  LIBDIR, strerror(errno));
    return path;
}
