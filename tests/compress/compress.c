/* Checks the decoders against what zlib, zstd, xz, gzip and lz4 write. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/number.h"
#include "compress/stream.h"
#include "unspool/base.h"

#define ZLIB(arguments)                                                                            \
    "/usr/bin/python3 -S -c 'import sys, zlib; z = zlib.compressobj(" arguments "); "              \
    "sys.stdout.buffer.write(z.compress(open(sys.argv[1], \"rb\").read()) + z.flush())' $F"

enum {
    LARGE = 600000,
    HUGE = 12 << 20, /* A stream slides several times in this. */
    SMALL = 6000,
    LONGEST_BLOCK = 128 * 1024,
    FENCE = 65536 /* A multiple of every page size. */
};

struct tool {
    enum compression format;
    const char *command; /* Compresses the file $F. */
};

/* The first of each format writes a checksum. */
static const struct tool tools[] = {
    {COMPRESSION_ZLIB, ZLIB("")},
    {COMPRESSION_ZSTD, "zstd -c $F"},
    {COMPRESSION_XZ, "xz -1c $F"},
    {COMPRESSION_GZIP, "gzip -c $F"},
    {COMPRESSION_LZ4, "lz4 -c -B4 -BD $F"},
    {COMPRESSION_ZLIB, ZLIB("0")},
    {COMPRESSION_ZLIB, ZLIB("1, 8, 9, 1")},
    {COMPRESSION_ZLIB, ZLIB("8, 8, 15, 9")},
    {COMPRESSION_ZLIB, ZLIB("strategy=zlib.Z_FIXED")},
    {COMPRESSION_ZLIB, ZLIB("strategy=zlib.Z_HUFFMAN_ONLY")},
    {COMPRESSION_ZLIB, ZLIB("strategy=zlib.Z_RLE")},
    {COMPRESSION_ZSTD, "zstd --fast=5 --no-check <$F"},
    {COMPRESSION_ZSTD, "zstd -17c $F"},
    {COMPRESSION_ZSTD, "zstd -9c --target-compressed-block-size=1400 $F"},
    {COMPRESSION_ZSTD,
     "head -c 300 $F | zstd; printf 'S*M\\030\\2\\0\\0\\0ab'; tail -c +301 $F | zstd"},
    {COMPRESSION_XZ, "xz -c --check=crc32 --lzma2=dict=1MiB,lc=0,lp=4,pb=0 $F"},
    {COMPRESSION_XZ, "xz -c --check=sha256 --lzma2=preset=0,lc=4,lp=0,pb=4 $F"},
    {COMPRESSION_XZ, "xz -0c --check=none -T2 --block-size=50001 $F"},
    {COMPRESSION_XZ, "head -c 300 $F | xz -0; head -c 8 /dev/zero; tail -c +301 $F | xz -0"},
    {COMPRESSION_GZIP, "head -c 300 $F | gzip -1; tail -c +301 $F | gzip; head -c 9 /dev/zero"},
    {COMPRESSION_LZ4, "lz4 -c -9 -BX --content-size --no-frame-crc $F"},
    {COMPRESSION_LZ4,
     "head -c 300 $F | lz4; printf 'S*M\\030\\2\\0\\0\\0ab'; tail -c +301 $F | lz4"},
};
enum {
    FORMATS = 5
};

/* Bytes that end at an inaccessible page, so that an overrun faults. */
struct fenced {
    uint8_t *bytes;
    size_t size;
};

static struct fenced fenced_make(const uint8_t *content, size_t size)
{
    size_t span = (size_t)align_up(size, FENCE);
    uint8_t *pages = mmap(NULL, span + 2 * (size_t)FENCE, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
    assert_true(pages != MAP_FAILED);
    assert_int_equal(mprotect(pages + FENCE, span, PROT_READ | PROT_WRITE), 0);
    struct fenced made = {pages + FENCE + span - size, size};
    if (content)
        memcpy(made.bytes, content, size);
    return made;
}

static void fenced_free(struct fenced fenced)
{
    size_t span = (size_t)align_up(fenced.size, FENCE);
    munmap(fenced.bytes + fenced.size - span - FENCE, span + 2 * (size_t)FENCE);
}

static uint32_t next_random(void)
{
    static uint64_t seed = 1;
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(seed >> 33);
}

enum texture {
    SKEWED, /* Some bytes are very rare, which makes the longest codes. */
    MATCHES,
    NOISE,
    RUN,
    FEW_SYMBOLS,
    TEXTURES
};

static void sample_extend(uint8_t *bytes, size_t at, size_t end, enum texture texture)
{
    size_t distance = 1;
    for (size_t left = 0; at < end; at++, left--) {
        if (left == 0) {
            left = 1 + next_random() % (2U << next_random() % 10);
            distance = 1 + next_random() % min_size(at + 1, 2U << next_random() % 19);
        }
        uint32_t random = next_random();
        if (texture == SKEWED)
            bytes[at] = (uint8_t)(__builtin_ctz(random | 1U << 30) * 8 + (random >> 29));
        else if (texture == MATCHES && left > 1 && distance <= at)
            bytes[at] = bytes[at - distance];
        else
            bytes[at] = (uint8_t)(texture == RUN           ? 'z'
                                  : texture == FEW_SYMBOLS ? random % 7
                                                           : random);
    }
}

/* Machine code and debug data for realism, then stretches that each need a different coding. */
static struct fenced sample_make(size_t size)
{
    struct fenced sample = fenced_make(NULL, size);
    FILE *program = fopen("/proc/self/exe", "rb");
    assert_non_null(program);
    size_t at = fread(sample.bytes, 1, size / 4, program);
    fclose(program);
    for (enum texture texture = 0; at < size; texture = (texture + 1) % TEXTURES) {
        size_t end = min_size(size, at + 1 + size / (texture == NOISE ? 4 : 9));
        sample_extend(sample.bytes, at, end, texture);
        at = end;
    }
    return sample;
}

static struct fenced compress_with(const char *command, struct fenced plain)
{
    static uint8_t packed[HUGE];
    char path[] = "/tmp/unspool-compress-XXXXXX";
    int descriptor = mkstemp(path);
    assert_int_equal(write(descriptor, plain.bytes, plain.size), plain.size);
    close(descriptor);
    setenv("F", path, 1);
    FILE *pipe = popen(command, "r"); /* NOLINT(cert-env33-c): the commands are constants. */
    assert_non_null(pipe);
    size_t size = fread(packed, 1, sizeof packed, pipe);
    assert_int_equal(pclose(pipe), 0);
    unlink(path);
    return fenced_make(packed, size);
}

/* RFC 1950, section 8.2. */
static uint32_t adler_by_definition(const uint8_t *bytes, size_t size)
{
    const uint32_t modulus = 65521;
    uint32_t sum = 1, sum_of_sums = 0;
    for (size_t i = 0; i < size; i++) {
        sum = (sum + bytes[i]) % modulus;
        sum_of_sums = (sum_of_sums + sum) % modulus;
    }
    return sum_of_sums << 16 | sum;
}

/* Adler-32 is weak enough that a flipped bit now and then makes another valid stream. */
static bool is_damaging_zlib;

/* Decodes into `size` bytes, `step` at a time. What is final must always be a prefix of `plain`. */
static int decode(enum compression format, struct fenced packed, struct fenced plain, size_t size,
                  size_t step)
{
    struct fenced state = fenced_make(NULL, decoder_state_size(format));
    struct fenced output = fenced_make(NULL, size);
    struct decoder decoder;
    int error = 0;
    memset(state.bytes, 0xa5, state.size);
    decoder_init(&decoder, format, state.bytes, packed.bytes, packed.size, output.bytes, size);
    do {
        size_t wanted = min_size(size, decoder.produced + step);
        error = decoder_run(&decoder, wanted);
        if (error == 0)
            assert_in_range(decoder.produced, wanted,
                            wanted + (format == COMPRESSION_LZ4 ? LARGE : LONGEST_BLOCK));
    } while (error == 0 && decoder.produced < size);
    if (error == 0 && is_damaging_zlib)
        assert_int_equal(adler_by_definition(output.bytes, size),
                         adler_by_definition(plain.bytes, size));
    else if (error == 0)
        assert_int_equal(memcmp(output.bytes, plain.bytes, size), 0);
    assert_int_equal(decoder_run(&decoder, size), error);
    fenced_free(output);
    fenced_free(state);
    return error;
}

/* `data` is what is still to come. */
static int expect_next(void *data, const uint8_t *bytes, size_t size)
{
    struct fenced *rest = data;
    assert_true(size <= rest->size);
    assert_int_equal(memcmp(bytes, rest->bytes, size), 0);
    *rest = (struct fenced){rest->bytes + size, rest->size - size};
    return 0;
}

/* Feeds a stream in pieces of random sizes. Leaves in `plain` what did not come out. */
static int decode_as_stream(struct fenced packed, struct fenced *plain)
{
    struct decoder_stream stream;
    enum compression format;
    assert_true(compression_detect(packed.bytes, packed.size, &format));
    assert_int_equal(decoder_stream_open(&stream, format, expect_next, plain), 0);
    for (size_t done = 0, size; done < packed.size; done += size) {
        size = min_size(packed.size - done, next_random() % (2U << next_random() % 20));
        decoder_stream_feed(&stream, packed.bytes + done, size);
    }
    int error = decoder_stream_finish(&stream);
    decoder_stream_close(&stream);
    return error;
}

static void check_stream(struct fenced packed, struct fenced plain)
{
    assert_int_equal(decode_as_stream(packed, &plain), 0);
    assert_int_equal(plain.size, 0);
}

static void check_round_trip(const struct tool *tool, struct fenced plain)
{
    static const size_t steps[] = {1, 777, LARGE};
    struct fenced packed = compress_with(tool->command, plain);
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        if (decode(tool->format, packed, plain, plain.size, steps[i]) != 0)
            fail_msg("%zu bytes, %zu at a time, from %s", plain.size, steps[i], tool->command);
    }
    if (tool->format != COMPRESSION_ZLIB)
        check_stream(packed, plain);
    assert_true(decoder_output_bound(tool->format, packed.size) >= plain.size);
    uint64_t size = UINT64_MAX;
    if (tool->format == COMPRESSION_XZ) {
        assert_int_equal(xz_output_size(packed.bytes, packed.size, &size), 0);
        assert_int_equal(size, plain.size);
    }
    fenced_free(packed);
}

static void every_setting_of_the_real_tools_decodes(void **unused)
{
    (void)unused;
    static const size_t sizes[] = {0, 1, 400, SMALL, LARGE};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        struct fenced plain = sample_make(sizes[i]);
        for (size_t t = 0; t < sizeof tools / sizeof *tools; t++)
            check_round_trip(&tools[t], plain);
        fenced_free(plain);
    }
}

static void each_texture_alone_decodes(void **unused)
{
    (void)unused;
    struct fenced plain = fenced_make(NULL, LARGE / 2);
    for (enum texture texture = 0; texture < TEXTURES; texture++) {
        sample_extend(plain.bytes, 0, plain.size, texture);
        for (size_t t = 0; t < FORMATS; t++)
            check_round_trip(&tools[t], plain);
    }
    fenced_free(plain);
}

static void a_stream_slides_its_window_and_gives_what_precedes_a_cut(void **unused)
{
    (void)unused;
    static const char *const commands[] = {
        "zstd -c --zstd=wlog=19 $F",
        "xz -c --lzma2=preset=0,dict=300KiB,lp=4,lc=0,pb=4 $F",
        "gzip -1c $F",
        "lz4 -c -B5 -BD $F",
        "lz4 -c $F",
    };
    struct fenced plain = fenced_make(NULL, HUGE);
    for (size_t at = 0; at < HUGE; at += HUGE / 64)
        sample_extend(plain.bytes, at, at + HUGE / 64, at / (HUGE / 64) % 8 ? MATCHES : NOISE);
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
        struct fenced packed = compress_with(commands[i], plain), rest = plain;
        check_stream(packed, plain);
        assert_int_equal(decode_as_stream((struct fenced){packed.bytes, packed.size / 2}, &rest),
                         UNSPOOL_ERROR_BAD_DATA);
        assert_in_range(rest.size, 1, HUGE / 4 * 3);
        fenced_free(packed);
    }
    fenced_free(plain);
}

static void a_stream_refuses_a_window_that_is_too_wide(void **unused)
{
    (void)unused;
    struct fenced plain = sample_make(SMALL), rest = plain;
    char command[32];
    snprintf(command, sizeof command, "zstd --long=%d <$F", __builtin_ctz(STREAM_WINDOW_MAX));
    struct fenced widest = compress_with(command, plain);
    snprintf(command, sizeof command, "zstd --long=%d <$F", __builtin_ctz(STREAM_WINDOW_MAX) + 1);
    struct fenced wider = compress_with(command, plain);
    check_stream(widest, plain);
    assert_int_equal(decode_as_stream(wider, &rest), UNSPOOL_ERROR_LIMIT);
    fenced_free(wider);
    fenced_free(widest);
    fenced_free(plain);
}

static void damage_never_gives_wrong_output(void **unused)
{
    (void)unused;
    struct fenced plain = sample_make(SMALL);
    for (size_t t = 0; t < FORMATS; t++) {
        struct fenced packed = compress_with(tools[t].command, plain);
        size_t refused = 0;
        is_damaging_zlib = tools[t].format == COMPRESSION_ZLIB;
        for (size_t at = 0; at < packed.size; at++) {
            uint8_t flip = (uint8_t)(1U << next_random() % 8);
            packed.bytes[at] ^= flip;
            refused += decode(tools[t].format, packed, plain, plain.size, LARGE) != 0;
            packed.bytes[at] ^= flip;
        }
        assert_true(refused > packed.size * 9 / 10);
        fenced_free(packed);
    }
    fenced_free(plain);
}

static void truncation_and_a_wrong_size_are_refused(void **unused)
{
    (void)unused;
    struct fenced plain = sample_make(SMALL / 4);
    for (size_t t = 0; t < FORMATS; t++) {
        enum compression format = tools[t].format;
        struct fenced packed = compress_with(tools[t].command, plain);
        assert_int_equal(decode(format, packed, plain, plain.size - 1, 99), UNSPOOL_ERROR_BAD_DATA);
        assert_int_equal(decode(format, packed, plain, plain.size + 1, 99), UNSPOOL_ERROR_BAD_DATA);
        for (size_t size = 0; size < packed.size; size++) {
            struct fenced cut = fenced_make(packed.bytes, size);
            uint64_t stated = 0;
            assert_int_equal(decode(format, cut, plain, plain.size, LARGE), UNSPOOL_ERROR_BAD_DATA);
            assert_int_equal(xz_output_size(cut.bytes, size, &stated), UNSPOOL_ERROR_BAD_DATA);
            fenced_free(cut);
        }
        fenced_free(packed);
    }
    fenced_free(plain);
}

static void dictionaries_and_filters_are_unsupported(void **unused)
{
    (void)unused;
    static const struct tool unsupported[] = {
        {COMPRESSION_ZLIB, ZLIB("zdict=b\"words\"")},
        {COMPRESSION_ZSTD, "printf '(\\265/\\375!\\7\\1\\11\\0\\0z'"},
        {COMPRESSION_XZ, "xz -c --x86 --lzma2=preset=0 $F"},
    };
    struct fenced plain = sample_make(1);
    for (size_t t = 0; t < sizeof unsupported / sizeof *unsupported; t++) {
        struct fenced packed = compress_with(unsupported[t].command, plain);
        assert_int_equal(decode(unsupported[t].format, packed, plain, plain.size, LARGE),
                         UNSPOOL_ERROR_UNSUPPORTED);
        fenced_free(packed);
    }
    fenced_free(plain);
}

/* A part of an xz file that has a CRC of its own. */
struct guarded {
    size_t start;
    size_t size;
    size_t crc;
};

static void crc_repair(struct fenced packed, struct guarded part)
{
    uint32_t crc = crc32_update(0, packed.bytes + part.start, part.size);
    memcpy(packed.bytes + part.crc, &crc, sizeof crc);
}

static void xz_fields_that_disagree_are_refused_as_xz_refuses_them(void **unused)
{
    (void)unused;
    struct fenced plain = sample_make(400);
    struct fenced packed = compress_with("xz -0c -T2 $F", plain); /* Threads state both sizes. */
    size_t header_size = 4 * (size_t)packed.bytes[12];
    size_t footer = packed.size - 12;
    size_t index_size = 4 * (size_t)packed.bytes[footer + 4];
    const struct guarded parts[] = {
        {6, 2, 8},
        {12, header_size, 12 + header_size},
        {footer - 4 - index_size, index_size, footer - 4},
        {footer + 4, 6, footer},
    };
    for (size_t p = 0; p < sizeof parts / sizeof *parts; p++) {
        for (size_t i = 0; i < 2 * parts[p].size; i++) {
            uint8_t *byte = packed.bytes + parts[p].start + i / 2;
            uint8_t flip = i % 2 ? 0x80 : 1;
            *byte ^= flip;
            crc_repair(packed, parts[p]);
            struct fenced status = compress_with("xz -tqq $F; echo $?", packed);
            int error = decode(COMPRESSION_XZ, packed, plain, plain.size, LARGE);
            if ((error == 0) != (status.bytes[0] == '0'))
                fail_msg("byte %zu of part %zu, changed by %#x, gives %d", i / 2, p, flip, error);
            fenced_free(status);
            *byte ^= flip;
            crc_repair(packed, parts[p]);
        }
    }
    fenced_free(packed);
    fenced_free(plain);
}

/* Decodes a frame of one compressed block, which is to give `size` bytes of 1. */
static int decode_zstd_block(const uint8_t *block, size_t block_size, size_t size)
{
    uint8_t frame[32] = {0x28, 0xb5, 0x2f, 0xfd, 0, 0x40, (uint8_t)(block_size << 3 | 5), 0, 0};
    memcpy(frame + 9, block, block_size);
    struct fenced plain = fenced_make(NULL, size);
    memset(plain.bytes, 1, size);
    int error =
        decode(COMPRESSION_ZSTD, (struct fenced){frame, 9 + block_size}, plain, size, LARGE);
    fenced_free(plain);
    return error;
}

static void zstd_blocks_that_the_format_forbids_are_refused(void **unused)
{
    (void)unused;
    /* One literal, and one match of 65539 + 0xfffc bytes, with each table a single symbol. */
    uint8_t run[] = {0x08, 1, 1, 0x54, 1, 0, 52, 0xfc, 0xff, 1};
    assert_int_equal(decode_zstd_block(run, sizeof run, LONGEST_BLOCK), 0);
    run[3] |= 1; /* A reserved bit among the modes. */
    assert_int_equal(decode_zstd_block(run, sizeof run, LONGEST_BLOCK), UNSPOOL_ERROR_BAD_DATA);
    run[3] &= 0xfe;
    run[7]++;
    assert_int_equal(decode_zstd_block(run, sizeof run, LONGEST_BLOCK + 1), UNSPOOL_ERROR_BAD_DATA);

    /* One literal from a tree of two symbols, and no sequences. */
    uint8_t coded[] = {0x12, 0xc0, 0, 0x80, 0x10, 3, 0};
    assert_int_equal(decode_zstd_block(coded, sizeof coded, 1), 0);
    coded[4] = 0x20; /* No weight is 1. */
    assert_int_equal(decode_zstd_block(coded, sizeof coded, 1), UNSPOOL_ERROR_BAD_DATA);
}

static void crc32_gives_the_standard_check_value_in_any_pieces(void **unused)
{
    (void)unused;
    const uint8_t digits[] = "123456789";
    for (size_t cut = 0; cut <= 9; cut++)
        assert_int_equal(crc32_update(crc32_update(0, digits, cut), digits + cut, 9 - cut),
                         0xcbf43926);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_setting_of_the_real_tools_decodes),
        cmocka_unit_test(each_texture_alone_decodes),
        cmocka_unit_test(a_stream_slides_its_window_and_gives_what_precedes_a_cut),
        cmocka_unit_test(a_stream_refuses_a_window_that_is_too_wide),
        cmocka_unit_test(damage_never_gives_wrong_output),
        cmocka_unit_test(truncation_and_a_wrong_size_are_refused),
        cmocka_unit_test(dictionaries_and_filters_are_unsupported),
        cmocka_unit_test(xz_fields_that_disagree_are_refused_as_xz_refuses_them),
        cmocka_unit_test(zstd_blocks_that_the_format_forbids_are_refused),
        cmocka_unit_test(crc32_gives_the_standard_check_value_in_any_pieces),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
