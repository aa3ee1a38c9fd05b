/* Implements support.h. */
#include "trace/support.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "trace/log/buffer.h"

static char scratch[64];
static struct contents contents;

static void forget_log(void)
{
    for (size_t i = 0; i < contents.count; i++)
        free((void *)contents.events[i].text);
    free(contents.events);
    contents = (struct contents){0};
}

int enter_scratch(void **state)
{
    (void)state;
    snprintf(scratch, sizeof scratch, "/tmp/unspool-trace-XXXXXX");
    return mkdtemp(scratch) ? chdir(scratch) : -1;
}

int leave_scratch(void **state)
{
    (void)state;
    unspool_trace_stop();
    forget_log();
    DIR *folder = opendir(scratch);
    if (!folder)
        return -1;
    for (struct dirent *entry; (entry = readdir(folder));)
        unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
    return chdir("/") || rmdir(scratch);
}

void start_log(unsigned classes, unsigned stack_classes)
{
    unspool_trace_options options = {sizeof options, "log", classes, stack_classes, 0};
    assert_int_equal(unspool_trace_start(&options), 0);
    atomic_store(&log_pool.next_flush, UINT64_MAX);
}

const struct contents *read_log(const char *path)
{
    unspool_log *log;
    unspool_event event;
    forget_log();
    assert_int_equal(unspool_log_open(path, &log), 0);
    while (unspool_log_next(log, &event) > 0) {
        if ((contents.count & (contents.count - 1)) == 0)
            contents.events = reallocarray(contents.events, 2 * contents.count + 1, sizeof event);
        char *text = calloc(1, event.text_size + 1);
        if (!contents.events || !text)
            abort();
        event.text = memcpy(text, event.text, event.text_size);
        contents.events[contents.count++] = event;
    }
    unspool_log_get_status(log, &contents.status);
    unspool_log_close(log);
    return &contents;
}

const struct contents *stop_and_read_log(void)
{
    assert_int_equal(unspool_trace_stop(), 0);
    read_log("log");
    assert_true(contents.status.ended);
    assert_int_equal(contents.status.skipped, 0);
    return &contents;
}

size_t count_events(const struct contents *log, unspool_event_type type)
{
    size_t count = 0;
    for (size_t i = 0; i < log->count; i++)
        count += log->events[i].type == type;
    return count;
}

const unspool_event *find_event(const struct contents *log, unspool_event_type type, size_t index)
{
    for (size_t i = 0; i < log->count; i++) {
        if (log->events[i].type == type && index-- == 0)
            return &log->events[i];
    }
    fail_msg("too few events of type %d", (int)type);
    abort();
}

int run_child(void (*body)(void), int *status)
{
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        body();
        exit(0);
    }
    assert_int_equal(waitpid(child, status, 0), child);
    return child;
}
