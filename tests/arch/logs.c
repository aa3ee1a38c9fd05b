/* Writes and lists event logs, so that one host's can be held to another's.
 *
 * Usage: logs trace|copy|list FILE. A copy goes to standard output. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "support/live.h"

static void trace(const char *path)
{
    const unspool_trace_options options = {.size = sizeof options, .path = path};
    CHECK_EQUAL(unspool_trace_start(&options), 0);
    int type = unspool_trace_declare("collect", "generation,bytes", true);
    unspool_trace_marker("a marker of some length");
    unspool_trace_event(type, 1, 0x0102030405060708, 0, 0);
    CHECK_EQUAL(unspool_trace_stop(), 0);
}

static void list(const unspool_event *event)
{
    printf("%d %" PRIu32 " %" PRIu64 " %" PRIu64, event->type, event->tid, event->time,
           event->stack);
    for (size_t i = 0; i < LENGTH(event->values); i++)
        printf(" %" PRIx64, event->values[i]);
    putchar(' ');
    fwrite(event->text ? event->text : "", 1, event->text_size, stdout);
    putchar('\n');
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    if (strcmp(argv[1], "trace") == 0) {
        trace(argv[2]);
        return 0;
    }
    unspool_log *log;
    unspool_log_writer *writer = NULL;
    unspool_event event;
    int result;
    CHECK_EQUAL(unspool_log_open(argv[2], &log), 0);
    if (strcmp(argv[1], "copy") == 0)
        CHECK_EQUAL(unspool_log_writer_open(STDOUT_FILENO, 1, &writer), 0);
    while ((result = unspool_log_next(log, &event)) > 0) {
        if (writer)
            CHECK_EQUAL(unspool_log_write(writer, &event), 0);
        else
            list(&event);
    }
    unspool_log_close(log);
    return result < 0 || (writer && unspool_log_writer_close(writer) < 0);
}
