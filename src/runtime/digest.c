/* Folds recursion as the frames arrive, so that a stack that has overflowed needs no more memory
 * than any other. */
#include "runtime/digest.h"

#include <string.h>

_Static_assert(4 * DIGEST_PERIOD <= DIGEST_FRAMES / 2, "a cut must leave three periods after it");

static bool extend_fold(struct digest *digest, uint64_t address)
{
    if (digest->count == 0)
        return false;
    struct digest_frame *last = &digest->frames[digest->count - 1];
    if (last->period == 0 ||
        digest->frames[digest->count - last->period + last->folded % last->period].address !=
            address)
        return false;
    last->folded++;
    return true;
}

/* Starts a fold if the last frames have gone round a cycle three times. */
static void start_fold(struct digest *digest)
{
    const struct digest_frame *last = &digest->frames[digest->count - 1];
    for (size_t period = 1; period <= DIGEST_PERIOD && period < digest->count; period++) {
        const struct digest_frame *earlier = last - period;
        bool repeats =
            earlier->address == last->address && earlier->number + period == last->number;
        size_t run = repeats ? digest->runs[period - 1] + 1U : 0;
        digest->runs[period - 1] = (uint8_t)run;
        if (run >= 2 * period && run >= DIGEST_REPEATS) {
            digest->count -= run;
            digest->frames[digest->count - 1].period = (uint8_t)period;
            digest->frames[digest->count - 1].folded = run;
            memset(digest->runs, 0, sizeof digest->runs);
            return;
        }
    }
}

/* Makes room in the middle: the two ends say where it went wrong and how it got there. */
static void cut_middle(struct digest *digest)
{
    struct digest_frame *middle = &digest->frames[DIGEST_FRAMES / 2];
    memmove(middle, middle + DIGEST_PERIOD, (DIGEST_FRAMES / 2 - DIGEST_PERIOD) * sizeof *middle);
    digest->count -= DIGEST_PERIOD;
}

void digest_add(struct digest *digest, const unspool_frame *frame)
{
    uint64_t number = digest->depth++;
    if (extend_fold(digest, frame->lookup_address))
        return;
    if (digest->count == DIGEST_FRAMES)
        cut_middle(digest);
    digest->frames[digest->count++] = (struct digest_frame){
        .address = frame->lookup_address, .number = number, .method = (uint8_t)frame->method};
    start_fold(digest);
}

void digest_walk(struct digest *digest, unspool_cursor *cursor)
{
    do {
        unspool_frame frame;
        unspool_cursor_frame(cursor, &frame);
        digest_add(digest, &frame);
        digest->stop = unspool_step(cursor);
    } while (digest->stop > 0);
}

static struct text begin_range(struct printer *printer, uint64_t first, uint64_t last)
{
    struct text line = printer_begin(printer);
    text_add(&line, "... #");
    text_add_decimal(&line, first, 2);
    text_add(&line, " to #");
    text_add_decimal(&line, last, 2);
    return line;
}

void digest_print_frame(const struct digest *digest, size_t index, struct printer *printer)
{
    const struct digest_frame *frame = &digest->frames[index];
    uint64_t next = frame->number + frame->folded + 1;
    printer_frame(printer, frame->number, frame->address, frame->method);
    if (frame->folded > 0) {
        struct text line = begin_range(printer, frame->number + 1, next - 1);
        text_add(&line, " repeat the ");
        if (frame->period > 1)
            text_add_decimal(&line, frame->period, 0);
        text_add(&line, frame->period > 1 ? " frames above" : "frame above");
        printer_end(printer, &line);
    }
    if (index + 1 == digest->count) {
        printer_stop(printer, digest->stop);
    } else if (frame[1].number > next) {
        struct text line = begin_range(printer, next, frame[1].number - 1);
        text_add(&line, " are left out");
        printer_end(printer, &line);
    }
}
