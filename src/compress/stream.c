/* Runs a decoder over buffers that slide along its input and its output. */
#include "compress/stream.h"

#include "base/number.h"
#include "base/pages.h"
#include "compress/formats.h"
#include "unspool/base.h"

enum {
    /* More than any step needs. Only as much as the format's steps do need is ever touched. */
    INPUT_CAPACITY = 5 << 20,
    INPUT_PIECE = 256 << 10,
    /* xz pads to this, and finds its padding by offsets in the input. */
    INPUT_ALIGNMENT = 4,
    /* Output kept beyond the window, for a checksum's last stripe and LZMA's positions. */
    WINDOW_MARGIN = 64,
    SMALLEST_SLIDE = 1 << 20,
};

bool compression_detect(const uint8_t *bytes, size_t size, enum compression *format)
{
    static const struct {
        char magic[COMPRESSION_MAGIC_SIZE + 1];
        uint8_t size;
        enum compression format;
    } signatures[] = {
        {"\x28\xb5\x2f\xfd", 4, COMPRESSION_ZSTD},
        {"\x50\x2a\x4d\x18", 4, COMPRESSION_ZSTD}, /* The skippable frame that pzstd starts with. */
        {"\xfd\x37\x7a\x58\x5a\x00", 6, COMPRESSION_XZ},
        {"\x1f\x8b", 2, COMPRESSION_GZIP},
        {"\x04\x22\x4d\x18", 4, COMPRESSION_LZ4},
    };
    for (size_t i = 0; i < sizeof signatures / sizeof *signatures; i++) {
        *format = signatures[i].format;
        if (size >= signatures[i].size &&
            memcmp(bytes, signatures[i].magic, signatures[i].size) == 0)
            return true;
    }
    return false;
}

int decoder_stream_open(struct decoder_stream *stream, enum compression format,
                        decoded_handler *handler, void *data)
{
    *stream = (struct decoder_stream){.handler = handler, .data = data};
    stream->input = pages_map(INPUT_CAPACITY + decoder_state_size(format));
    if (!stream->input)
        return stream->decoder.error = UNSPOOL_ERROR_NO_MEMORY;
    decoder_init(&stream->decoder, format, stream->input + INPUT_CAPACITY, stream->input, 0, NULL,
                 0);
    return 0;
}

void decoder_stream_close(struct decoder_stream *stream)
{
    if (stream->decoder.output)
        pages_unmap(stream->decoder.output, stream->decoder.output_size);
    if (stream->input)
        pages_unmap(stream->input, INPUT_CAPACITY + decoder_state_size(stream->decoder.format));
    *stream = (struct decoder_stream){0};
}

/* Leaves `room` bytes free in the output, and the window before them. */
static int output_make_room(struct decoder *decoder, size_t room)
{
    if (decoder->window > STREAM_WINDOW_MAX)
        return UNSPOOL_ERROR_LIMIT;
    if (decoder->output_size - decoder->produced >= room)
        return 0;
    /* Each slide copies the window, so a wider one slides less often. */
    size_t window = (size_t)decoder->window + WINDOW_MARGIN;
    size_t size = window + window / 2 + SMALLEST_SLIDE + room;
    uint8_t *output = size > decoder->output_size ? pages_map(size) : decoder->output;
    if (!output)
        return UNSPOOL_ERROR_NO_MEMORY;

    size_t kept = min_size(decoder->produced, window);
    if (kept > 0)
        memmove(output, decoder->output + decoder->produced - kept, kept);
    if (output != decoder->output) {
        if (decoder->output)
            pages_unmap(decoder->output, decoder->output_size);
        decoder->output = output;
        decoder->output_size = size;
    }
    decoder->output_dropped += decoder->produced - kept;
    decoder->produced = kept;
    return 0;
}

static int stream_step(struct decoder_stream *stream)
{
    struct decoder *decoder = &stream->decoder;
    size_t step = compression_format_of(decoder->format)->step_output;
    /* Deflate can go past what is wanted, by less than a step. */
    int error = output_make_room(decoder, decoder->format == COMPRESSION_GZIP ? 2 * step : step);
    if (error)
        return error;
    size_t start = decoder->produced;
    error = decoder_step(decoder, start + step);
    /* What came before the damage is still worth having. */
    int result = decoder->produced == start ? 0
                                            : stream->handler(stream->data, decoder->output + start,
                                                              decoder->produced - start);
    return result ? result : error;
}

static size_t input_needed(const struct decoder *decoder)
{
    return decoder->skip_left > 0 ? 1 : compression_format_of(decoder->format)->step_input(decoder);
}

static void input_append(struct decoder_stream *stream, const uint8_t *bytes, size_t size)
{
    struct reader *in = &stream->decoder.in;
    size_t dropped = (size_t)align_down(reader_offset(in), INPUT_ALIGNMENT);
    if (dropped >= INPUT_PIECE) {
        memmove(stream->input, in->start + dropped, (size_t)(in->end - in->start) - dropped);
        in->at -= dropped;
        in->end -= dropped;
        stream->decoder.input_dropped += dropped;
    }
    memcpy(stream->input + (in->end - in->start), bytes, size);
    in->end += size;
}

int decoder_stream_feed(struct decoder_stream *stream, const void *bytes, size_t size)
{
    struct decoder *decoder = &stream->decoder;
    for (size_t done = 0; done < size && decoder->error == 0; done += INPUT_PIECE) {
        input_append(stream, (const uint8_t *)bytes + done, min_size(size - done, INPUT_PIECE));
        while (decoder->error == 0 && reader_left(&decoder->in) >= input_needed(decoder))
            decoder->error = stream_step(stream);
    }
    return decoder->error;
}

int decoder_stream_finish(struct decoder_stream *stream)
{
    struct decoder *decoder = &stream->decoder;
    while (decoder->error == 0 && !(decoder->can_end && reader_left(&decoder->in) == 0))
        decoder->error = stream_step(stream);
    return decoder->error;
}
