/* Parses what getdents64(2) returns. */
#include "os/directory.h"

#include "base/reader.h"
#include "os/system.h"

#include <fcntl.h>

static int visit_entries(struct reader in, directory_visitor *visitor, void *data)
{
    int result = 0;
    while (result == 0 && reader_left(&in) > 0) {
        size_t start = reader_offset(&in);
        read_bytes(&in, 2 * sizeof(uint64_t)); /* d_ino, d_off */
        size_t length = read_u16(&in);
        read_u8(&in); /* d_type */
        result = visitor(data, read_string(&in));
        reader_seek(&in, start + length);
    }
    return result;
}

int directory_list(const char *path, void *buffer, size_t size, directory_visitor *visitor,
                   void *data)
{
    int descriptor = system_open(path, O_RDONLY | O_DIRECTORY | O_NONBLOCK, 0);
    if (descriptor < 0)
        return descriptor;
    int result = 0;
    for (long count;
         result == 0 && (count = system_call(SYS_getdents64, descriptor, buffer, size)) > 0;)
        result = visit_entries(reader_over(buffer, (size_t)count, ORDER_HOST), visitor, data);
    system_close(descriptor);
    return result;
}
