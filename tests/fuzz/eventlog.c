/* Reads arbitrary bytes as an event log, and writes every view of it. */
#include <stdlib.h>

#include "cli/report/views.h"
#include "trace/log/format.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void report(const uint8_t *data, size_t size)
{
    static FILE *out;
    unspool_log *log;
    struct profile profile;
    struct namer namer;
    if ((!out && !(out = fopen("/dev/null", "w"))) ||
        unspool_log_open_memory(data, size, &log) != 0)
        return;
    profile_init(&profile, "fuzz", &(struct filter){0});
    if (profile_read(&profile, log, 0) != 0 || profile.status.position != size)
        abort();
    unspool_log_close(log);
    namer_init(&namer, &profile, NULL, false);
    profile_build_tree(&namer);
    if (profile.root.total != profile.weight)
        abort();

    view_text(out, &profile, &(struct text_options){.shows_callers = true, .shows_lines = true});
    view_folded(out, &profile);
    view_svg(out, &profile);
    view_pprof(out, &profile);
    if (unspool_log_open_memory(data, size, &log) == 0) {
        view_chrome(out, &namer, log);
        unspool_log_close(log);
    }
    profile_free(&profile);
}

/* Turns the input into well-framed events, each from a type, a length and that many bytes, so that
 * the fuzzer reaches the views with no seed. */
static void report_as_events(const uint8_t *data, size_t size)
{
    static uint8_t log[FORMAT_HEADER_MAX + BLOCK_SIZE_MAX];
    uint8_t *block = log + format_put_header(log, 0);
    uint8_t *at = format_open_block(block, 0, 0, 1, 1);
    for (size_t i = 0; size - i >= 3 + EVENT_VALUES_MAX && at - block < BLOCK_SIZE_MAX - 512;) {
        unsigned index = data[i] % LAYOUT_COUNT;
        unsigned type =
            index < LAYOUT_GHC_COUNT ? index : index - LAYOUT_GHC_COUNT + FIRST_OWN_EVENT;
        const struct event_layout *layout = format_find_layout(type);
        uint64_t time = data[i + 1];
        size_t length = layout && layout->varies ? data[i + 2] : 0;
        uint64_t values[EVENT_VALUES_MAX];
        for (size_t j = 0; j < EVENT_VALUES_MAX; j++)
            values[j] = (uint64_t)(int64_t)(int8_t)data[i + 3 + j];
        i += 3 + EVENT_VALUES_MAX;
        length = length < size - i ? length : size - i;
        if (layout) {
            at = format_put_event(at, type, time, layout, values, length);
            at = (uint8_t *)memcpy(at, data + i, length) + length;
        }
        i += length;
    }
    format_close_block(block, (size_t)(at - block), 0);
    report(log, (size_t)(at - log));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    report(data, size);
    report_as_events(data, size);
    return 0;
}
