/* Walks the headers of an archive, as ar(5) describes them. */
#include "macho/archive.h"

#define ARCHIVE_MAGIC "!<arch>\n"
#define BSD_LONG_NAME "#1/"

struct member_header {
    char name[16];
    char modified[12];
    char owner_and_mode[20];
    char size[10];
    char magic[2];
};

bool archive_start(struct archive_walk *walk, const struct source *source,
                   const struct macho_slice *slice)
{
    char magic[sizeof ARCHIVE_MAGIC - 1];
    *walk = (struct archive_walk){source, slice->offset + sizeof magic,
                                  min_u64(slice->offset + slice->size, source->size), 0};
    return source_read(source, slice->offset, magic, sizeof magic) == 0 &&
           memcmp(magic, ARCHIVE_MAGIC, sizeof magic) == 0;
}

static void name_read(const struct archive_walk *walk, uint64_t offset, uint64_t size, char *name)
{
    size = min_u64(min_u64(size, ARCHIVE_NAME_SIZE - 1), walk->end - min_u64(offset, walk->end));
    source_read(walk->source, offset, name, (size_t)size);
}

bool archive_next(struct archive_walk *walk, struct archive_member *member)
{
    struct member_header header;
    if (!range_fits(walk->next, sizeof header, walk->end) ||
        source_read(walk->source, walk->next, &header, sizeof header) < 0 ||
        memcmp(header.magic, "`\n", sizeof header.magic) != 0)
        return false;
    *member = (struct archive_member){
        .modified = parse_digits(header.modified, sizeof header.modified, 10),
        .offset = walk->next + sizeof header,
        .size = parse_digits(header.size, sizeof header.size, 10),
    };
    walk->next = align_up(member->offset + member->size, 2);

    size_t prefix = strlen(BSD_LONG_NAME);
    if (memcmp(header.name, BSD_LONG_NAME, prefix) == 0) {
        uint64_t length = parse_digits(header.name + prefix, sizeof header.name - prefix, 10);
        name_read(walk, member->offset, length, member->name);
        member->offset += length;
        member->size -= min_u64(length, member->size);
    } else if (header.name[0] == '/' && header.name[1] == '/') {
        walk->long_names = member->offset;
    } else if (header.name[0] == '/' && walk->long_names) {
        uint64_t offset = parse_digits(header.name + 1, sizeof header.name - 1, 10);
        name_read(walk, walk->long_names + offset, ARCHIVE_NAME_SIZE, member->name);
    } else {
        size_t length = sizeof header.name;
        while (length > 0 && header.name[length - 1] == ' ')
            length--;
        memcpy(member->name, header.name, length);
    }
    member->name[strcspn(member->name, "/")] = '\0'; /* GNU ends each name so. */
    return true;
}
