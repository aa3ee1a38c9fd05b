/* Decodes any bytes as a compressed stream, whole and in pieces. Both must give the same. */
#include <stdlib.h>

#include "base/number.h"
#include "compress/stream.h"

enum {
    OUTPUT_WANTED = 4 << 20 /* Enough for the window to slide. */
};

struct outcome {
    size_t size;
    uint32_t crc;
    int result;
};

static int take(void *data, const uint8_t *bytes, size_t size)
{
    struct outcome *outcome = data;
    outcome->crc = crc32_update(outcome->crc, bytes, size);
    return (outcome->size += size) > OUTPUT_WANTED;
}

static struct outcome decode(enum compression format, const uint8_t *data, size_t size,
                             size_t piece)
{
    struct outcome outcome = {0};
    struct decoder_stream stream;
    decoder_stream_open(&stream, format, take, &outcome);
    for (size_t done = 0; done < size; done += piece)
        decoder_stream_feed(&stream, data + done, min_size(piece, size - done));
    outcome.result = decoder_stream_finish(&stream);
    decoder_stream_close(&stream);
    return outcome;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum compression format;
    if (!compression_detect(data, size, &format))
        return 0;
    struct outcome whole = decode(format, data, size, size);
    struct outcome pieces = decode(format, data, size, 1 + size % 37);
    if (whole.result != pieces.result || whole.size != pieces.size || whole.crc != pieces.crc)
        abort();
    return 0;
}
