/* Logs a few events and reads them back, then shows the ring of last calls. */
#include <stdio.h>
#include <unistd.h>

#include <unspool/log.h>
#include <unspool/probe.h>
#include <unspool/ring.h>

static int collect_event;

static void collect(unsigned generation)
{
    unspool_ring_note(__func__);
    unspool_trace_event(collect_event, generation, 4096U << generation, 0, 0);
}

static int print_collections(const char *path)
{
    unspool_log *log;
    unspool_event event;
    int result = unspool_log_open(path, &log);
    if (result < 0)
        return result;
    while ((result = unspool_log_next(log, &event)) > 0) {
        if (event.type == UNSPOOL_EVENT_DECLARED && event.values[0] == (uint64_t)collect_event)
            printf("%6.1f us: generation %u freed %u bytes\n", (double)event.time / 1e3,
                   (unsigned)event.values[1], (unsigned)event.values[2]);
    }
    unspool_log_close(log);
    return result;
}

int main(void)
{
    /* UNSPOOL_TRACE=user UNSPOOL_RING=8 in the environment would do as well as these two calls. */
    unspool_trace_options options = {.size = sizeof options, .classes = UNSPOOL_TRACE_USER};
    int error = unspool_trace_start(&options);
    unspool_ring_enable(8);

    collect_event = unspool_trace_declare("collect", "generation,bytes", true);
    unspool_trace_marker("ready");
    for (unsigned generation = 0; generation < 3; generation++)
        collect(generation);

    if (error || (error = unspool_trace_stop()) ||
        (error = print_collections(unspool_trace_path()))) {
        fprintf(stderr, "tracing: %s\n", unspool_error_text(error));
        return 1;
    }
    unlink(unspool_trace_path());
    puts("Last calls, newest first:");
    fflush(stdout);
    return unspool_ring_print(STDOUT_FILENO, 0) != 0;
}
