/* Paths under /proc. A local walk needs these, and none of the parsing. */
#include "base/text.h"
#include "os/proc/procfs.h"

struct procfs_path procfs_path(int id, const char *entry)
{
    struct procfs_path path;
    struct text text = text_over(path.text, sizeof path.text);
    text_add(&text, "/proc/");
    text_add_decimal(&text, (unsigned)id, 0);
    text_add(&text, "/");
    text_add(&text, entry);
    return path;
}

struct procfs_path procfs_mapping_path(int id, uint64_t start, uint64_t end)
{
    char entry[sizeof(struct procfs_path)];
    struct text text = text_over(entry, sizeof entry);
    text_add(&text, "map_files/");
    text_add_hex(&text, start, 0);
    text_add(&text, "-");
    text_add_hex(&text, end, 0);
    return procfs_path(id, entry);
}
