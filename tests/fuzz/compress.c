/* Fuzzes the decoders. The first byte picks a format and a step, and the next two the output size.
 */
#include <stdlib.h>

#include "base/reader.h"
#include "compress/compress.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader in = reader_over(data, size, ORDER_LITTLE);
    unsigned choice = read_u8(&in);
    enum compression format = choice % (COMPRESSION_LZ4 + 1);
    size_t output_size = read_u16(&in) + (size_t)1;
    uint64_t stated = 0;
    if (format == COMPRESSION_XZ)
        xz_output_size(in.at, reader_left(&in), &stated);

    void *state = malloc(decoder_state_size(format));
    uint8_t *output = malloc(output_size);
    struct decoder decoder;
    decoder_init(&decoder, format, state, in.at, reader_left(&in), output, output_size);
    while (decoder_run(&decoder, decoder.produced + 1 + (size_t)choice * choice) == 0 &&
           decoder.produced < output_size)
        continue;
    if (decoder.produced > output_size)
        abort();
    free(output);
    free(state);
    return 0;
}
