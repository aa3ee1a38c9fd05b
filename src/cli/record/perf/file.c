/* Reads the records of perf.data, and delivers them in order of time. perf writes each CPU's
 * records in turn, so they are out of order by up to one round of that. They wait in a queue until
 * perf marks the end of the next round. */
#include "cli/record/perf/file.h"

#include "base/container/sort.h"
#include "base/number.h"
#include "cli/cli.h"
#include "cli/record/perf/header.h"
#include "compress/stream.h"
#include "os/file.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define PERF_MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2", where it is little-endian. */

enum {
    READ_SIZE = 128 << 10,
    MAPPED_READ_SIZE = 4 << 20,
    KEPT_MAPPING_SIZE = 64 << 20,
    /* Past this, the older half of the queue goes out, whether or not a round has ended. */
    QUEUE_SIZE_LIMIT = 256 << 20
};

/* Cuts bytes that come in any pieces into records. */
struct record_framer {
    uint64_t skipped; /* What is left of a payload that lies outside its record. */
    size_t size;      /* Of the start of a record that `partial` holds. */
    uint8_t partial[PERF_RECORD_SIZE_MAX];
};

/* A walk touches a small part of each sample's stack, so a file is mapped and not copied. */
struct file_view {
    uint8_t *bytes; /* NULL for a pipe, or if the file cannot be mapped. */
    size_t size;
    size_t position;
};

struct queued_record {
    const struct perf_event *event;
    const uint8_t *bytes; /* In the file's mapping, or else `copy`. */
    size_t size;
    uint8_t copy[];
};

struct perf_reader {
    struct recording recording;
    struct perf_header header;
    struct file_view view;
    struct record_framer plain;
    struct record_framer decoded; /* For the records within compressed ones. */
    struct decoder_stream decoder;
    bool has_decoder;
    struct vector queue;   /* Of struct pair: a time, and a struct queued_record. */
    struct vector scratch; /* For sorting it. */
    size_t queue_size;
    uint64_t latest_time;
    uint64_t round_time; /* The latest as of the last round's end. */
    bool has_begun;
    uint64_t malformed;
    uint64_t other_samples;
    uint8_t buffer[READ_SIZE];
};

static enum byte_order order_of(const uint8_t head[PERF_FILE_HEAD_SIZE])
{
    return head[0] == (uint8_t)PERF_MAGIC ? ORDER_LITTLE : ORDER_BIG;
}

enum perf_file_kind perf_file_kind(const uint8_t head[PERF_FILE_HEAD_SIZE])
{
    struct reader in = reader_over(head, PERF_FILE_HEAD_SIZE, order_of(head));
    if (read_u64(&in) != PERF_MAGIC)
        return PERF_FILE_NONE;
    return read_u64(&in) == PERF_FILE_HEAD_SIZE ? PERF_FILE_STREAM : PERF_FILE_SEEKABLE;
}

/* Only cpu-clock and task-clock count time. Any other event gives a profile of counts. */
static void choose_clock(struct recording *recording, const struct perf_event *event)
{
    const struct perf_event_attr *attributes = &event->attributes;
    const bool is_time =
        attributes->type == PERF_TYPE_SOFTWARE && attributes->config <= PERF_COUNT_SW_TASK_CLOCK;
    recording->clock = is_time ? UNSPOOL_CLOCK_CPU : UNSPOOL_CLOCK_EVENTS;
    if (attributes->flags & perf_flag(event->order, PERF_FREQ))
        recording->period = SECOND / max_u64(attributes->sample_period, 1);
    else
        recording->period = is_time ? attributes->sample_period : MILLISECOND;
}

/* The log's time starts at the first record that has a time. */
static void deliver(struct perf_reader *reader, const struct queued_record *queued, uint64_t time)
{
    struct recording *recording = &reader->recording;
    const struct perf_header *header = &reader->header;
    const struct reader record = reader_over(queued->bytes, queued->size, header->order);
    struct reader in = record;
    if (recording->epoch == 0)
        recording->epoch = time;
    if (read_u32(&in) == PERF_RECORD_SAMPLE && !reader->has_begun) {
        reader->has_begun = true;
        choose_clock(recording, queued->event);
        if (header->arguments_size > 0)
            recording_log_arguments(recording, 0, header->arguments, header->arguments_size);
    }
    reader->malformed += !perf_record_take(recording, queued->event, record);
}

/* Delivers the records up to `time`, and then more until at most `size` bytes are left. */
static void flush_queue(struct perf_reader *reader, uint64_t time, size_t size)
{
    struct pair *queue = reader->queue.items;
    const size_t count = reader->queue.count;
    if (count == 0)
        return;
    must_succeed(vector_reserve(&reader->scratch, count, sizeof *queue, &reader->header.arena));
    pairs_sort(queue, count, reader->scratch.items);
    size_t done = 0;
    for (; done < count && (queue[done].key <= time || reader->queue_size > size); done++) {
        struct queued_record *queued = pointer_to(queue[done].value);
        deliver(reader, queued, queue[done].key);
        reader->queue_size -= queued->size;
        free(queued);
    }
    memmove(queue, queue + done, (reader->queue.count -= done) * sizeof *queue);
    recording_end_round(&reader->recording);
}

static void enqueue(struct perf_reader *reader, unsigned type, struct reader record)
{
    const struct perf_event *event = perf_header_find_event(&reader->header, record);
    if (!event || !record.start || reader->header.is_machine_unknown)
        return;
    if (type == PERF_RECORD_SAMPLE && !perf_header_is_sampled(&reader->header, event)) {
        reader->other_samples++;
        return;
    }
    const size_t size = reader_left(&record);
    const bool is_mapped =
        (uintptr_t)record.start - (uintptr_t)reader->view.bytes < reader->view.size;
    struct queued_record *queued = must_have(malloc(sizeof *queued + (is_mapped ? 0 : size)));
    *queued = (struct queued_record){event, record.start, size};
    if (!is_mapped)
        queued->bytes = memcpy(queued->copy, record.start, size);
    struct pair *entry =
        must_have(vector_add(&reader->queue, sizeof *entry, &reader->header.arena));
    *entry = (struct pair){perf_record_time(event, record), (uintptr_t)queued};
    reader->latest_time = max_u64(reader->latest_time, entry->key);
    if ((reader->queue_size += size) > QUEUE_SIZE_LIMIT)
        flush_queue(reader, 0, QUEUE_SIZE_LIMIT / 2);
}

static int feed_decoded(void *data, const uint8_t *bytes, size_t size);

/* All the compressed records are one Zstandard frame. */
static int decompress(struct perf_reader *reader, struct reader in)
{
    if (!reader->has_decoder) {
        reader->has_decoder = true;
        must_succeed(
            decoder_stream_open(&reader->decoder, COMPRESSION_ZSTD, feed_decoded, reader) == 0);
    }
    return in.overrun ? UNSPOOL_ERROR_BAD_DATA
                      : decoder_stream_feed(&reader->decoder, in.at, reader_left(&in));
}

/* Returns 0, or a negative unspool_error if the records after this one cannot be found. */
static int take_record(struct perf_reader *reader, struct record_framer *framer,
                       const uint8_t *bytes, size_t size)
{
    const struct reader record = reader_over(bytes, size, reader->header.order);
    struct reader in = record;
    const unsigned type = read_u32(&in), misc = read_u16(&in);
    read_u16(&in);
    if (type < PERF_RECORD_HEADER_ATTR) {
        enqueue(reader, type, record);
    } else if (type == PERF_RECORD_FINISHED_ROUND) {
        flush_queue(reader, reader->round_time, SIZE_MAX);
        reader->round_time = reader->latest_time;
    } else if (type == PERF_RECORD_COMPRESSED || type == PERF_RECORD_COMPRESSED2) {
        if (framer != &reader->plain)
            return UNSPOOL_ERROR_BAD_DATA;
        return decompress(reader,
                          type == PERF_RECORD_COMPRESSED ? in : read_block(&in, read_u64(&in)));
    } else if (type == PERF_RECORD_HEADER_TRACING_DATA) {
        framer->skipped = read_u32(&in);
    } else if (type == PERF_RECORD_AUXTRACE) {
        framer->skipped = read_u64(&in);
    } else {
        perf_header_take(&reader->header, type, misc, in);
    }
    return 0;
}

/* Returns the size of the record that starts `size` bytes, or of its header if they have less. */
static size_t record_size(const struct perf_reader *reader, const uint8_t *bytes, size_t size)
{
    struct reader in = reader_over(bytes, size, reader->header.order);
    read_bytes(&in, PERF_RECORD_HEADER_SIZE - sizeof(uint16_t));
    const size_t stated = read_u16(&in);
    return in.overrun ? PERF_RECORD_HEADER_SIZE : stated;
}

static int feed(struct perf_reader *reader, struct record_framer *framer, const uint8_t *bytes,
                size_t size)
{
    int error = 0;
    for (size_t count; bytes && size > 0 && !error; bytes += count, size -= count) {
        const bool is_partial = framer->size > 0;
        const size_t whole = is_partial ? record_size(reader, framer->partial, framer->size)
                                        : record_size(reader, bytes, size);
        if (framer->skipped > 0) {
            count = (size_t)min_u64(framer->skipped, size);
            framer->skipped -= count;
        } else if (whole < PERF_RECORD_HEADER_SIZE) {
            return UNSPOOL_ERROR_BAD_DATA;
        } else if (!is_partial && whole <= size) {
            error = take_record(reader, framer, bytes, count = whole);
        } else {
            count = min_size(whole - framer->size, size);
            memcpy(framer->partial + framer->size, bytes, count);
            const size_t held = framer->size += count;
            if (held == record_size(reader, framer->partial, held)) {
                framer->size = 0;
                error = take_record(reader, framer, framer->partial, held);
            }
        }
    }
    return error;
}

static int feed_decoded(void *data, const uint8_t *bytes, size_t size)
{
    struct perf_reader *reader = data;
    return feed(reader, &reader->decoded, bytes, size);
}

static void report_truncation(int number)
{
    static const char text[] = "unspool: a file was cut short while it was being read; try again\n";
    (void)number;
    (void)!write(STDERR_FILENO, text, sizeof text - 1);
    _exit(CLI_EXIT_FAILURE);
}

static void map_file(struct file_view *view, FILE *file, uint64_t size)
{
    const off_t position = ftello(file);
    if (position < 0 || (uint64_t)position > size || size > PTRDIFF_MAX / 2 ||
        !(view->bytes = pages_map_file(fileno(file), (size_t)size)))
        return;
    view->size = (size_t)size;
    view->position = (size_t)position;
    signal(SIGBUS, report_truncation);
}

/* Gives the next bytes, at most `size` of them. Returns how many there are. */
static size_t read_more(struct perf_reader *reader, FILE *file, size_t size, const uint8_t **bytes)
{
    struct file_view *view = &reader->view;
    if (!view->bytes) {
        *bytes = reader->buffer;
        return fread(reader->buffer, 1, min_size(size, READ_SIZE), file);
    }
    /* Pages that the queue is done with would count as our memory. */
    if (view->position >= KEPT_MAPPING_SIZE + MAPPED_READ_SIZE)
        pages_discard(view->bytes + view->position - KEPT_MAPPING_SIZE - MAPPED_READ_SIZE,
                      MAPPED_READ_SIZE);
    size = min_size(min_size(size, MAPPED_READ_SIZE), view->size - view->position);
    *bytes = view->bytes + view->position;
    view->position += size;
    return size;
}

/* Reads `size` bytes of records or, if that is 0, all that there are. */
static void read_records(struct perf_reader *reader, FILE *file, uint64_t size, bool is_stream,
                         void (*progress)(uint64_t done, uint64_t total))
{
    struct recording *recording = &reader->recording;
    uint64_t done = 0;
    int error = 0;
    for (size_t count = 1; count > 0 && !error; done += count) {
        const uint8_t *bytes;
        count = read_more(reader, file, (size_t)min_u64(size ? size - done : SIZE_MAX, SIZE_MAX),
                          &bytes);
        error = feed(reader, &reader->plain, bytes, count);
        if (progress)
            progress(done, size);
    }
    flush_queue(reader, UINT64_MAX, 0);
    if (error)
        recording_note(recording, "perf's file is damaged, and is read up to there");
    else if (reader->plain.size > 0 || reader->decoded.size > 0 || done < size ||
             (!is_stream && size == 0))
        recording_note(recording, "perf's file was cut short, and is read up to its last record");
    if (reader->malformed > 0)
        recording_note(recording, "%" PRIu64 " of perf's records are malformed", reader->malformed);
    if (reader->other_samples > 0)
        recording_note(recording, "%" PRIu64 " samples of other events than the first are left out",
                       reader->other_samples);
    const struct perf_event *sampled = reader->header.sampled;
    if (sampled && !(sampled->attributes.sample_type & PERF_SAMPLE_STACK_USER))
        recording_note(recording, "perf copied no stacks; record with --call-graph dwarf");
}

static const char *find_problem(const struct perf_header *header)
{
    if (header->is_in_folder)
        return "its records are in other files; record without --threads";
    if (header->is_machine_unknown)
        return "it is from a CPU that unspool has no port to";
    return header->first ? NULL : "its header is damaged or cut short; record again";
}

int perf_file_convert(FILE *file, const uint8_t head[PERF_FILE_HEAD_SIZE], int log,
                      void (*progress)(uint64_t done, uint64_t total), const char **problem)
{
    struct perf_reader *reader = must_have(calloc(1, sizeof *reader));
    struct perf_header *header = &reader->header;
    const bool is_stream = perf_file_kind(head) == PERF_FILE_STREAM;
    uint64_t size = 0;
    header->order = order_of(head);
    if (!is_stream && !perf_header_read(header, file, &size))
        header->first = NULL;
    int error = recording_open(&reader->recording, log, 0);
    if (!error) {
        struct file_stamp stamp;
        if (file_stamp_descriptor(fileno(file), &stamp) == 0) {
            reader->recording.end_date = stamp.modified;
            map_file(&reader->view, file, stamp.size);
        }
        if (is_stream || !find_problem(header))
            read_records(reader, file, size, is_stream, progress);
        error = recording_close(&reader->recording);
        if ((*problem = find_problem(header)))
            error = UNSPOOL_ERROR_BAD_DATA;
    }
    if (reader->view.bytes)
        pages_unmap(reader->view.bytes, reader->view.size);
    if (reader->has_decoder)
        decoder_stream_close(&reader->decoder);
    arena_release(&header->arena);
    free(reader);
    return error;
}
