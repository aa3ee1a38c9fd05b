/* Folds recursion as the frames arrive, so that a stack that has overflowed needs no more memory
 * than any other. */
#include "print/fold.h"

#include "print/print.h"

_Static_assert(4 * FOLD_PERIOD <= FOLD_FRAMES / 2, "a cut must leave three periods after it");

void fold_clear(struct fold *fold)
{
    memset(fold, 0, offsetof(struct fold, frames));
}

static bool extend_fold(struct fold *fold, const struct stored_frame *frame)
{
    if (fold->count == 0)
        return false;
    struct fold_frame *last = &fold->frames[fold->count - 1];
    if (last->period == 0 ||
        !frames_look_alike(&last[1 + (int)(last->folded % last->period) - last->period].frame,
                           frame))
        return false;
    last->folded++;
    return true;
}

/* Starts a fold if the last frames have gone round a cycle three times. */
static void start_fold(struct fold *fold)
{
    const struct fold_frame *last = &fold->frames[fold->count - 1];
    for (size_t period = 1; period <= FOLD_PERIOD && period < fold->count; period++) {
        const struct fold_frame *earlier = last - period;
        bool repeats = frames_look_alike(&earlier->frame, &last->frame) &&
                       earlier->number + period == last->number;
        size_t run = repeats ? fold->runs[period - 1] + 1U : 0;
        fold->runs[period - 1] = (uint8_t)run;
        if (run >= 2 * period && run >= FOLD_REPEATS) {
            fold->count -= run;
            fold->frames[fold->count - 1].period = (uint8_t)period;
            fold->frames[fold->count - 1].folded = run;
            memset(fold->runs, 0, sizeof fold->runs);
            return;
        }
    }
}

/* Makes room in the middle: the two ends say where it went wrong and how it got there. */
static void cut_middle(struct fold *fold)
{
    struct fold_frame *middle = &fold->frames[FOLD_FRAMES / 2];
    memmove(middle, middle + FOLD_PERIOD, (FOLD_FRAMES / 2 - FOLD_PERIOD) * sizeof *middle);
    fold->count -= FOLD_PERIOD;
}

void fold_add(struct fold *fold, const unspool_frame *frame)
{
    uint64_t number = fold->depth++;
    const struct stored_frame stored = frame_store(frame);
    if (extend_fold(fold, &stored))
        return;
    if (fold->count == FOLD_FRAMES)
        cut_middle(fold);
    fold->frames[fold->count++] = (struct fold_frame){.frame = stored, .number = number};
    start_fold(fold);
}

static int add_unless_plumbing(void *fold, const unspool_frame *frame)
{
    if (!frame->plumbing)
        fold_add(fold, frame);
    return 0;
}

static int add_any(void *fold, const unspool_frame *frame)
{
    fold_add(fold, frame);
    return 0;
}

void fold_walk(struct fold *fold, unspool_cursor *cursor, int tid, bool keeps_plumbing)
{
    fold->stop = unspool_walk(cursor, tid, keeps_plumbing ? add_any : add_unless_plumbing, fold);
}

void fold_print_modules(const struct fold *fold, struct printer *printer)
{
    for (size_t i = 0; i < fold->count; i++) {
        unspool_frame frame = frame_restore(&fold->frames[i].frame);
        printer_module(printer, &frame);
    }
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

void fold_print_frame(const struct fold *fold, size_t index, struct printer *printer)
{
    const struct fold_frame *frame = &fold->frames[index];
    uint64_t next = frame->number + frame->folded + 1;
    unspool_frame restored = frame_restore(&frame->frame);
    printer_frame(printer, frame->number, &restored);
    if (frame->folded > 0) {
        struct text line = begin_range(printer, frame->number + 1, next - 1);
        text_add(&line, " repeat the ");
        if (frame->period > 1)
            text_add_decimal(&line, frame->period, 0);
        text_add(&line, frame->period > 1 ? " frames above" : "frame above");
        printer_end(printer, &line);
    }
    if (index + 1 == fold->count) {
        printer_stop(printer, fold->stop);
    } else if (frame[1].number > next) {
        struct text line = begin_range(printer, next, frame[1].number - 1);
        text_add(&line, " are left out");
        printer_end(printer, &line);
    }
}
