/* Logs the facts of this process, as GHC does: as those of a capability set. */
#include "trace/log/events.h"

#include "base/number.h"
#include "base/text.h"
#include "os/system.h"
#include "trace/log/sink.h"
#include "trace/log/writer.h"
#include "unspool/probe.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

/* With the pid, it makes a set that is neither a runtime's nor another process's. */
#define PROCESS_SET_BASE UINT32_C(0x80000000)

static void add_fact(struct writer *writer, unsigned type, uint64_t first, uint64_t second)
{
    const uint64_t values[EVENT_VALUES_MAX] = {PROCESS_SET_BASE | sink_process(), first, second};
    writer_add(writer, type, values, 0);
}

/* Adds an event whose text is in the scratch space. */
static void add_text_fact(struct writer *writer, unsigned type, size_t size)
{
    const uint64_t values[EVENT_VALUES_MAX] = {PROCESS_SET_BASE | sink_process()};
    size = min_size(size, UNSPOOL_TRACE_TEXT_MAX);
    uint8_t *at = writer_add(writer, type, values, size);
    if (at)
        format_mend_text(memcpy(at, writer->scratch, size), size);
}

static void add_identity(struct writer *writer)
{
    add_fact(writer, UNSPOOL_EVENT_PID, sink_process(), 0);
    add_fact(writer, UNSPOOL_EVENT_PARENT, (uint64_t)system_call(SYS_getppid), 0);

    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    add_fact(writer, UNSPOOL_EVENT_WALL_CLOCK, (uint64_t)now.tv_sec, (uint64_t)now.tv_nsec);

    struct text name = text_over(writer->scratch, UNSPOOL_TRACE_TEXT_MAX);
    text_add(&name, "unspool-");
    text_add(&name, unspool_version());
    add_text_fact(writer, UNSPOOL_EVENT_RUNTIME, name.length);
}

static void add_arguments(struct writer *writer)
{
    int descriptor = system_open("/proc/self/cmdline", O_RDONLY, 0);
    if (descriptor < 0)
        return;
    long size = system_read_at(descriptor, 0, writer->scratch, UNSPOOL_TRACE_TEXT_MAX);
    system_close(descriptor);
    if (size > 0)
        add_text_fact(writer, UNSPOOL_EVENT_ARGUMENTS, (size_t)size);
}

static void add_environment(struct writer *writer)
{
    struct text all = text_over(writer->scratch, UNSPOOL_TRACE_TEXT_MAX + 1);
    for (char **variable = environ; variable && *variable; variable++)
        text_add_bytes(&all, *variable, strlen(*variable) + 1);
    add_text_fact(writer, UNSPOOL_EVENT_ENVIRONMENT, all.length);
}

/* Tells whether this is the first time in the writer's session that `last` is asked. */
static bool is_first(_Atomic uint32_t *last, const struct writer *writer)
{
    return atomic_exchange(last, writer->session) != writer->session;
}

void process_log_facts(unsigned classes)
{
    static _Atomic uint32_t set_logged, identity_logged, environment_logged;
    struct writer writer;
    if (!(classes & (UNSPOOL_TRACE_PROCESS | UNSPOOL_TRACE_ENVIRONMENT)) || !writer_begin(&writer))
        return;
    if (is_first(&set_logged, &writer))
        add_fact(&writer, UNSPOOL_EVENT_CAPSET_CREATE, UNSPOOL_CAPSET_PROCESS, 0);
    if ((classes & UNSPOOL_TRACE_PROCESS) && is_first(&identity_logged, &writer)) {
        add_identity(&writer);
        add_arguments(&writer);
    }
    if ((classes & UNSPOOL_TRACE_ENVIRONMENT) && is_first(&environment_logged, &writer))
        add_environment(&writer);
    /* However long that took, a child of fork that logs nothing else is to get no file. */
    writer_release(&writer);
}
