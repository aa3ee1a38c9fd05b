/* Dispatches a decoding to its format, and keeps the rules that are the same for all. */
#include "compress/formats.h"
#include "unspool/base.h"

static const struct compression_format *const formats[] = {
    [COMPRESSION_ZLIB] = &zlib_format,
    [COMPRESSION_ZSTD] = &zstd_format,
    [COMPRESSION_XZ] = &xz_format,
};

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
        .input = input,
        .input_size = input_size,
        .output = output,
        .output_size = output_size,
        .state = state,
    };
    formats[format]->start(decoder);
}
/* NOLINTEND(readability-non-const-parameter) */

int decoder_run(struct decoder *decoder, size_t wanted)
{
    const struct compression_format *format = formats[decoder->format];
    if (wanted < decoder->output_size && wanted <= decoder->produced)
        return 0;
    if (decoder->error != 0 || decoder->state == NULL)
        return decoder->error;

    int error = 0;
    if (wanted < decoder->output_size)
        error = format->run(decoder, wanted);
    if (error == 0 &&
        (wanted >= decoder->output_size || decoder->produced == decoder->output_size)) {
        error = format->run(decoder, SIZE_MAX);
        decoder->state = NULL;
        wanted = decoder->output_size;
    }
    if (error == 0 && decoder->produced < wanted)
        error = UNSPOOL_ERROR_BAD_DATA;
    decoder->error = error;
    return error;
}
