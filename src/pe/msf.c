/* Joins the scattered blocks of an MSF's streams (LLVM's "The MSF File Format"). */
#include "pe/msf.h"

#include "unspool/base.h"

#define MSF_MAGIC "Microsoft C/C++ MSF 7.00\r\n\032DS\0\0"

enum {
    SUPERBLOCK_SIZE = 52,
    SMALLEST_BLOCK_SIZE = 512,
    INFO_GUID_FIELD = 12,
    GUID_SIZE = 16,
    DBI_AGE_FIELD = 8,
    DBI_MACHINE_FIELD = 58,
};

struct stream {
    struct source source;
    const struct source *file;
    uint32_t block_size;
    struct reader blocks; /* Their numbers. */
};

static int stream_read(const struct source *source, uint64_t offset, void *buffer, size_t size)
{
    const struct stream *stream = CONTAINER_OF(source, const struct stream, source);
    struct reader blocks = stream->blocks;
    reader_seek(&blocks, offset / stream->block_size * sizeof(uint32_t));
    uint64_t skipped = offset % stream->block_size;
    int error = 0;
    for (size_t done = 0, part; !error && done < size; done += part, skipped = 0) {
        part = (size_t)min_u64(size - done, stream->block_size - skipped);
        uint64_t start = (uint64_t)read_u32(&blocks) * stream->block_size + skipped;
        error = source_read(stream->file, start, (uint8_t *)buffer + done, part);
    }
    return error;
}

/* The size of the list of blocks for a stream of `size` bytes. */
static uint64_t list_size(const struct msf *msf, uint64_t size)
{
    return (size + msf->block_size - 1) / msf->block_size * sizeof(uint32_t);
}

static int stream_open(const struct msf *msf, struct reader blocks, uint64_t size,
                       struct region *bytes, struct arena *arena)
{
    if (size > msf->file->size || reader_left(&blocks) < list_size(msf, size))
        return UNSPOOL_ERROR_BAD_DATA;
    struct stream *stream = arena_allocate(arena, sizeof *stream);
    if (!stream)
        return UNSPOOL_ERROR_NO_MEMORY;
    *stream =
        (struct stream){{.size = size, .read = stream_read}, msf->file, msf->block_size, blocks};
    return region_open(bytes, &stream->source, 0, size, ORDER_LITTLE, arena);
}

/* The directory has the count of streams, the size of each, and then the blocks of each. */
static uint32_t stream_size(const struct msf *msf, uint32_t number)
{
    uint64_t offset = (number + UINT64_C(1)) * sizeof(uint32_t);
    struct reader in = region_reader(&msf->directory, offset, sizeof(uint32_t));
    uint32_t size = read_u32(&in);
    return size == UINT32_MAX ? 0 : size; /* A deleted stream. */
}

int msf_open_stream(const struct msf *msf, uint32_t number, struct region *bytes,
                    struct arena *arena)
{
    *bytes = region_over(NULL, 0, ORDER_LITTLE);
    uint32_t size = number < msf->stream_count ? stream_size(msf, number) : 0;
    if (size == 0)
        return 0;
    struct reader blocks =
        region_reader(&msf->directory, msf->block_lists[number], list_size(msf, size));
    return stream_open(msf, blocks, size, bytes, arena);
}

/* The directory is a stream. So is the list of its blocks, whose own list ends the superblock. */
static int directory_open(struct msf *msf, uint32_t size, struct arena *arena)
{
    uint64_t map_size = list_size(msf, size);
    struct reader in;
    struct region map;
    int error = source_reader(msf->file, SUPERBLOCK_SIZE, list_size(msf, map_size), ORDER_LITTLE,
                              arena, &in);
    if (!error)
        error = stream_open(msf, in, map_size, &map, arena);
    if (!error)
        error = stream_open(msf, region_reader(&map, 0, map_size), size, &msf->directory, arena);
    if (error)
        return error;

    in = region_reader(&msf->directory, 0, sizeof(uint32_t));
    msf->stream_count = read_u32(&in);
    uint64_t offset = (msf->stream_count + UINT64_C(1)) * sizeof(uint32_t);
    if (in.overrun || offset > size)
        return UNSPOOL_ERROR_BAD_DATA;
    msf->block_lists = arena_allocate_array(arena, msf->stream_count, sizeof(uint32_t));
    if (!msf->block_lists)
        return UNSPOOL_ERROR_NO_MEMORY;
    for (uint32_t i = 0; i < msf->stream_count && offset <= size; i++) {
        msf->block_lists[i] = (uint32_t)offset;
        offset += list_size(msf, stream_size(msf, i));
    }
    return offset <= size ? 0 : UNSPOOL_ERROR_BAD_DATA;
}

/* Tools that add to a PDB raise the age beside its GUID. The program has the DBI stream's. */
static int identity_read(struct msf *msf, struct arena *arena)
{
    struct region info;
    struct region dbi;
    int error = msf_open_stream(msf, MSF_STREAM_INFO, &info, arena);
    if (!error)
        error = msf_open_stream(msf, MSF_STREAM_DBI, &dbi, arena);
    if (error)
        return error;
    const uint8_t *guid = region_view(&info, INFO_GUID_FIELD, GUID_SIZE);
    const uint8_t *header = region_view(&dbi, 0, PDB_DBI_HEADER_SIZE);
    if (!guid || !header)
        return UNSPOOL_ERROR_BAD_DATA;
    memcpy(msf->pdb_id, guid, GUID_SIZE);
    memcpy(msf->pdb_id + GUID_SIZE, header + DBI_AGE_FIELD, PDB_ID_SIZE - GUID_SIZE);

    struct reader in = reader_over(header + DBI_MACHINE_FIELD, sizeof(uint16_t), ORDER_LITTLE);
    uint16_t machine = read_u16(&in);
    bool is_narrow = machine == PE_MACHINE_I386 || machine == PE_MACHINE_ARM;
    msf->word_size = is_narrow ? sizeof(uint32_t) : sizeof(uint64_t);
    return 0;
}

int msf_open(struct msf *msf, const struct source *file, struct arena *arena)
{
    uint8_t bytes[SUPERBLOCK_SIZE];
    if (source_read(file, 0, bytes, sizeof bytes) < 0 ||
        memcmp(bytes, MSF_MAGIC, sizeof MSF_MAGIC) != 0)
        return UNSPOOL_ERROR_NOT_FOUND;
    struct reader in =
        reader_over(bytes + sizeof MSF_MAGIC, sizeof bytes - sizeof MSF_MAGIC, ORDER_LITTLE);
    *msf = (struct msf){.file = file, .block_size = read_u32(&in)};
    read_bytes(&in, 2 * sizeof(uint32_t)); /* The map of free blocks, and the count of all. */
    if (msf->block_size < SMALLEST_BLOCK_SIZE)
        return UNSPOOL_ERROR_BAD_DATA;
    int error = directory_open(msf, read_u32(&in), arena);
    return error ? error : identity_read(msf, arena);
}
