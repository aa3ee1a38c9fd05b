/* Checksums of files, which tell one build from another where there is no build ID. */
#include "base/hash.h"
#include "base/reader.h"
#include "os/file.h"
#include "os/system.h"
#include "unspool/base.h"

#include <elf.h>

static int sum_range(const struct file *file, uint64_t start, uint64_t size, uint64_t *checksum)
{
    const size_t piece = 2 * FILE_LONGEST_KEPT_READ;
    uint8_t *buffer = pages_map(piece);
    if (!buffer)
        return UNSPOOL_ERROR_NO_MEMORY;
    int error = 0;
    uint64_t sum = size;
    for (uint64_t done = 0; done < size && !error; done += piece) {
        struct reader in = reader_over(buffer, (size_t)min_u64(piece, size - done), ORDER_LITTLE);
        error = source_read(&file->source, start + done, buffer, reader_left(&in));
        while (reader_left(&in) >= sizeof sum)
            sum = hash_word(sum, read_u64(&in));
        while (reader_left(&in) > 0)
            sum = hash_word(sum, read_u8(&in));
    }
    pages_unmap(buffer, piece);
    *checksum = sum | 1;
    return error;
}

int file_checksum(const struct file *file, uint64_t *checksum)
{
    return sum_range(file, 0, file->stamp.size, checksum);
}

uint64_t file_checksum_code(const struct file *file, uint64_t offset, uint64_t size)
{
    /* The segment may start with the ELF header, which says where the sections are. */
    const uint64_t header = offset == 0 ? min_u64(size, sizeof(Elf64_Ehdr)) : 0;
    uint64_t checksum;
    return sum_range(file, offset + header, size - header, &checksum) == 0 ? checksum : 0;
}

bool file_has_checksum(const char *path, uint64_t expected)
{
    struct file file;
    uint64_t checksum;
    if (file_open(&file, path) != 0)
        return false;
    const bool is_same = file_checksum(&file, &checksum) == 0 && checksum == expected;
    file_close(&file);
    return is_same;
}
