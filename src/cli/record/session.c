/* Starts, runs and stops the samplers. Everything happens in one loop, which sleeps in sigtimedwait
 * until a sampler is due. */
#include "cli/record/session.h"

#include "base/number.h"
#include "cli/cli.h"
#include "cli/launch.h"
#include "cli/record/accounting.h"
#include "cli/record/child.h"
#include "cli/record/poller.h"
#include "os/clock.h"
#include "os/proc/procfs.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* How often the log is written out, and a process that is not our child is checked for its end. */
#define UPKEEP_INTERVAL (100 * MILLISECOND)

struct session {
    struct recording *recording;
    int pid;
    bool is_child;
    bool has_ended;
    int status; /* Of a child that has ended. */
    sigset_t watched;
    struct perf_sampler *perf; /* NULL if perf events are refused. */
    struct poller poller;      /* Zeroed if it is not needed. */
    struct cpu_account account;
};

static void block_signals(struct session *session, sigset_t *inherited)
{
    static const int watched[] = {SIGCHLD, SIGHUP,  SIGINT,  SIGIO,
                                  SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigemptyset(&session->watched);
    for (size_t i = 0; i < sizeof watched / sizeof *watched; i++)
        sigaddset(&session->watched, watched[i]);
    sigprocmask(SIG_BLOCK, &session->watched, inherited);
}

static const char *perf_remedy(int error)
{
    if (error == EACCES || error == EPERM || error == ENOSYS)
        return "'sysctl kernel.perf_event_paranoid=2' allows them, or CAP_PERFMON in a container";
    if (error == ENOMEM)
        return "raise 'ulimit -l' or kernel.perf_event_mlock_kb";
    return error == EMFILE ? "raise 'ulimit -Hn'" : "they need Linux 4.1, with CONFIG_PERF_EVENTS";
}

static int explain_refusal(const struct session *session, int perf_error, int ptrace_error)
{
    const char *remedy = "'sysctl kernel.yama.ptrace_scope=0' allows it on your own processes, or "
                         "CAP_SYS_PTRACE on any and in a container";
    if (ptrace_error == UNSPOOL_ERROR_NO_PROCESS)
        return cli_error("cannot record %d: no such process", session->pid);
    struct task_status status;
    if (geteuid() != 0 && procfs_read_status(session->pid, &status) == 0 &&
        status.user != geteuid())
        return cli_error("cannot record %d: it belongs to user %u; run as that user or as root",
                         session->pid, status.user);
    if (ptrace_error == UNSPOOL_ERROR_BUSY)
        remedy = "detach its other tracer";
    else if (ptrace_error == UNSPOOL_ERROR_UNSUPPORTED)
        remedy = "it needs a kernel with CONFIG_SCHED_INFO";
    if (!perf_error)
        return cli_error("cannot sample %s: ptrace is refused (%s); %s",
                         session->recording->wants_ptrace ? "as asked" : "waiting threads",
                         unspool_error_text(ptrace_error), remedy);
    cli_error("cannot sample by perf events (%s); %s", strerror(perf_error),
              perf_remedy(perf_error));
    return cli_error("cannot sample by ptrace either (%s); %s", unspool_error_text(ptrace_error),
                     remedy);
}

/* The child has been forked by now, so it inherits none of these changes. */
static int start_samplers(struct session *session)
{
    struct recording *recording = session->recording;
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN); /* A message that nobody reads must not cost the log its end. */

    const bool is_wall = recording->clock == UNSPOOL_CLOCK_WALL;
    recording->only_notes_stacks = is_wall;
    int perf_error = recording->wants_ptrace ? 0
                                             : perf_sampler_open(recording, session->pid,
                                                                 session->is_child, &session->perf);
    const bool has_perf = !recording->wants_ptrace && !perf_error;
    recording->only_notes_stacks &= has_perf;
    int error = !has_perf || is_wall ? poller_open(&session->poller, recording, session->pid) : 0;
    if (error) {
        perf_sampler_close(session->perf);
        poller_close(&session->poller);
        return explain_refusal(session, perf_error, error);
    }
    if (perf_error)
        cli_error("perf events are refused (%s), so sampling by ptrace, which costs more; %s",
                  strerror(perf_error), perf_remedy(perf_error));
    /* A daemon would otherwise slip away between two searches for children. */
    if (!has_perf)
        prctl(PR_SET_CHILD_SUBREAPER, (unsigned long)session->is_child, 0UL, 0UL, 0UL);
    session->account = (struct cpu_account){.start = accounting_read_usage(recording),
                                            .is_attached = !session->is_child};
    recording_log_date(recording, session->pid,
                       clock_time(CLOCK_REALTIME) - (monotonic_time() - recording->epoch));
    return 0;
}

static void reap_children(struct session *session)
{
    for (int pid, status; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (pid == session->pid) {
            session->has_ended = true;
            session->status = status;
        }
    }
}

/* Waits at most so long, and acts on the signal that comes, if one does. Returns whether it says
 * that there is a sample to take in. */
static bool take_signal(struct session *session, uint64_t longest)
{
    const struct timespec timeout = {(time_t)(longest / SECOND), (long)(longest % SECOND)};
    siginfo_t info;
    int number = sigtimedwait(&session->watched, &info, &timeout);
    if (number == SIGCHLD && session->is_child)
        reap_children(session);
    if (number < 0 || number == SIGCHLD || number == SIGIO)
        return number == SIGIO;
    if (!session->is_child)
        session->has_ended = true;
    /* What the terminal sends has reached the child too. */
    else if (info.si_code != SI_KERNEL && info.si_pid != session->pid)
        kill(session->pid, number);
    return false;
}

static void run_samplers(struct session *session, uint64_t duration)
{
    struct recording *recording = session->recording;
    uint64_t now = monotonic_time(), next_poll = now, next_upkeep = now;
    const uint64_t deadline = duration ? now + duration : UINT64_MAX;
    while (!session->has_ended && now < deadline) {
        uint64_t due = min_u64(deadline, now + UPKEEP_INTERVAL);
        if (session->perf)
            due = min_u64(due, now + perf_sampler_drain(session->perf));
        if (session->poller.recording) {
            if (now >= next_poll) {
                uint64_t rest = poller_poll(&session->poller);
                next_poll = monotonic_time() + rest;
            }
            due = min_u64(due, next_poll);
        }
        recording_end_round(recording);
        if (now >= next_upkeep) {
            next_upkeep = now + UPKEEP_INTERVAL;
            if (!session->is_child)
                accounting_update(&session->account, recording);
            unspool_log_writer_flush(recording->log);
            session->has_ended = !session->is_child && !process_is_running(session->pid);
        }
        while (!session->has_ended && (now = monotonic_time()) < due)
            if (take_signal(session, due - now))
                due = 0;
        /* A sampler that is always late must not keep signals waiting. */
        if (!session->has_ended && due != 0 && now - due > MILLISECOND)
            take_signal(session, 0);
    }
}

static void stop_samplers(struct session *session)
{
    struct recording *recording = session->recording;
    if (session->perf)
        perf_sampler_drain(session->perf);
    if (session->poller.recording)
        poller_search(&session->poller);
    /* The second charges the threads that have just ended for their last moments. */
    recording_end_round(recording);
    recording_end_round(recording);
    accounting_update(&session->account, recording);
    accounting_note_shortfall(recording, session->perf, &session->account);
    if (session->is_child && session->has_ended)
        accounting_note_survivors(recording);
    perf_sampler_close(session->perf);
    poller_close(&session->poller);
}

static void log_command(struct recording *recording, int pid, char **argv)
{
    char text[UNSPOOL_TRACE_TEXT_MAX];
    size_t size = 0;
    for (; *argv; argv++) {
        size_t length = min_size(strlen(*argv) + 1, sizeof text - size);
        memcpy(text + size, *argv, length);
        size += length;
    }
    recording_log_arguments(recording, pid, text, size);
}

int session_record_command(struct recording *recording, char **argv, uint64_t duration, int *status)
{
    struct session session = {.recording = recording, .is_child = true};
    struct child child;
    sigset_t inherited;
    block_signals(&session, &inherited);
    int error = child_fork(&child, argv, &inherited);
    if (error)
        return launch_cannot_run(argv[0], error);
    session.pid = child.pid;
    int code = start_samplers(&session);
    if (code) {
        child_cancel(&child);
        return code;
    }
    log_command(recording, child.pid, argv);
    error = child_release(&child);
    if (!error)
        run_samplers(&session, duration);
    stop_samplers(&session);
    while (!error && !session.has_ended)
        take_signal(&session, SECOND);
    *status = session.status;
    return error ? launch_cannot_run(argv[0], error) : 0;
}

int session_record_process(struct recording *recording, int pid, uint64_t duration)
{
    struct task_status status;
    if (procfs_read_status(pid, &status) != 0 || !process_is_running(status.process))
        return cli_error("cannot record %d: no such process", pid);
    struct session session = {.recording = recording, .pid = status.process};
    block_signals(&session, NULL);
    int code = start_samplers(&session);
    if (code)
        return code;
    char text[UNSPOOL_TRACE_TEXT_MAX];
    long size = procfs_read(pid, "cmdline", text, sizeof text);
    recording_log_arguments(recording, session.pid, text, size > 0 ? (size_t)size : 0);
    if (!duration && isatty(STDERR_FILENO))
        cli_error("recording %d until it ends; press Ctrl-C to stop", session.pid);
    run_samplers(&session, duration);
    stop_samplers(&session);
    return 0;
}
