/* Dispatches a decoding to its format, and keeps the rules that are the same for all. */
#include "compress/formats.h"

#include "base/number.h"
#include "unspool/base.h"

#define SKIPPABLE_MAGIC UINT32_C(0x184d2a50) /* The low four bits are free. */

static const struct compression_format *const formats[] = {
    [COMPRESSION_ZLIB] = &zlib_format, [COMPRESSION_ZSTD] = &zstd_format,
    [COMPRESSION_XZ] = &xz_format,     [COMPRESSION_GZIP] = &gzip_format,
    [COMPRESSION_LZ4] = &lz4_format,
};

const struct compression_format *compression_format_of(enum compression format)
{
    return formats[format];
}

size_t decoder_state_size(enum compression format)
{
    return formats[format]->state_size;
}

uint64_t decoder_output_bound(enum compression format, size_t input_size)
{
    uint64_t bound;
    if (__builtin_mul_overflow((uint64_t)input_size, formats[format]->best_ratio, &bound))
        return UINT64_MAX;
    return bound;
}

/* NOLINTBEGIN(readability-non-const-parameter): decoder_run writes through `output`. */
void decoder_init(struct decoder *decoder, enum compression format, void *state,
                  const uint8_t *input, size_t input_size, uint8_t *output, size_t output_size)
{
    *decoder = (struct decoder){
        .format = format,
        .in = reader_over(input, input_size, ORDER_LITTLE),
        .output = output,
        .output_size = output_size,
        .state = state,
    };
    formats[format]->start(decoder);
}
/* NOLINTEND(readability-non-const-parameter) */

bool decoder_skip_frame(struct decoder *decoder, uint32_t magic)
{
    if (magic >> 4 != SKIPPABLE_MAGIC >> 4)
        return false;
    decoder->skip_left = read_u32(&decoder->in);
    decoder->can_end = decoder->skip_left == 0;
    return !decoder->in.overrun;
}

int decoder_step(struct decoder *decoder, size_t wanted)
{
    decoder->can_end = false;
    if (decoder->skip_left == 0)
        return formats[decoder->format]->step(decoder, wanted);
    uint64_t size = min_u64(decoder->skip_left, reader_left(&decoder->in));
    read_bytes(&decoder->in, size);
    decoder->skip_left -= size;
    decoder->can_end = decoder->skip_left == 0;
    return size > 0 ? 0 : UNSPOOL_ERROR_BAD_DATA;
}

/* With SIZE_MAX, this goes to the end of the input. */
static int run_until(struct decoder *decoder, size_t wanted)
{
    int error = 0;
    while (error == 0 && decoder->produced < wanted &&
           !(decoder->can_end && reader_left(&decoder->in) == 0))
        error = decoder_step(decoder, wanted);
    return error;
}

int decoder_run(struct decoder *decoder, size_t wanted)
{
    if (wanted < decoder->output_size && wanted <= decoder->produced)
        return 0;
    if (decoder->error != 0 || decoder->state == NULL)
        return decoder->error;

    int error = 0;
    if (wanted < decoder->output_size)
        error = run_until(decoder, wanted);
    if (error == 0 &&
        (wanted >= decoder->output_size || decoder->produced == decoder->output_size)) {
        error = run_until(decoder, SIZE_MAX);
        decoder->state = NULL;
        wanted = decoder->output_size;
    }
    if (error == 0 && decoder->produced < wanted)
        error = UNSPOOL_ERROR_BAD_DATA;
    decoder->error = error;
    return error;
}
