/* Knows the waits by their numbers and arguments, as /proc shows them. A stop disturbs three kinds.
 *
 * - A transfer returns a short count.
 * - A wait with a time-out that Linux does not restart (signal(7)) can only be restarted in full,
 *   since the kernel does not say how much of the time was left.
 * - A sleep goes on through restart_syscall, which the thread's seccomp filter may forbid. */
#include "os/proc/waits.h"

#include "os/system.h"

#include <limits.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>

enum {
    RING_HAS_TIMEOUT = 1 << 3 /* IORING_ENTER_EXT_ARG */
};

static uint64_t number_of(const struct task_wait *wait)
{
    return wait->is_in_call ? wait->number : UINT64_MAX;
}

bool wait_is_transfer(const struct task_wait *wait)
{
    switch (number_of(wait)) {
    case SYS_write:
    case SYS_sendto:
        return wait->arguments[2] > PIPE_BUF;
    case SYS_recvfrom:
        return wait->arguments[3] & MSG_WAITALL;
    case SYS_recvmsg:
        return wait->arguments[2] & MSG_WAITALL;
#ifdef SYS_socketcall
    case SYS_socketcall:
#endif
#ifdef SYS_sendfile64
    case SYS_sendfile64:
#endif
#ifdef SYS_recvmmsg_time64
    case SYS_recvmmsg_time64:
#endif
    case SYS_writev:
    case SYS_pwritev2:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_recvmmsg:
    case SYS_sendfile:
    case SYS_splice:
    case SYS_vmsplice:
        return true;
    default:
        return false;
    }
}

/* A socket or a terminal may have a time-out of its own, which /proc does not show. */
static bool may_time_out(int id, uint64_t descriptor)
{
    struct stat status;
    return system_status(procfs_descriptor_path(id, descriptor).text, -1, 0, &status) != 0 ||
           S_ISSOCK(status.st_mode) || S_ISCHR(status.st_mode);
}

static bool has_timeout(int id, const struct task_wait *wait)
{
    switch (number_of(wait)) {
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
        return (int32_t)wait->arguments[3] > 0;
#ifdef SYS_epoll_pwait2
    case SYS_epoll_pwait2:
#endif
#ifdef SYS_semtimedop
    case SYS_semtimedop:
#endif
#ifdef SYS_semtimedop_time64
    case SYS_semtimedop_time64:
#endif
        return wait->arguments[3] != 0;
#ifdef SYS_rt_sigtimedwait_time64
    case SYS_rt_sigtimedwait_time64:
#endif
    case SYS_rt_sigtimedwait:
        return wait->arguments[2] != 0;
#ifdef SYS_io_pgetevents
    case SYS_io_pgetevents:
#endif
    case SYS_io_getevents:
        return wait->arguments[4] != 0;
#ifdef SYS_io_uring_enter
    case SYS_io_uring_enter:
        return wait->arguments[3] & RING_HAS_TIMEOUT;
#endif
#ifdef SYS_ipc
    case SYS_ipc:
        return true;
#endif
#ifdef SYS_accept
    case SYS_accept:
#endif
#ifdef SYS_recv
    case SYS_recv:
    case SYS_send:
#endif
    case SYS_accept4:
    case SYS_connect:
    case SYS_read:
    case SYS_readv:
    case SYS_preadv2:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_write:
    case SYS_sendto:
        return may_time_out(id, wait->arguments[0]);
    default:
        return false;
    }
}

static bool goes_on_by_restart_call(const struct task_wait *wait)
{
    switch (number_of(wait)) {
#ifdef SYS_poll
    case SYS_poll:
#endif
    case SYS_nanosleep:
        return true;
#ifdef SYS_clock_nanosleep_time64
    case SYS_clock_nanosleep_time64:
#endif
    case SYS_clock_nanosleep:
        return !(wait->arguments[1] & TIMER_ABSTIME);
#ifdef SYS_futex_time64
    case SYS_futex_time64:
#endif
    case SYS_futex:
        return wait->arguments[3] != 0;
    default:
        return false;
    }
}

/* A filter that we have too is a container's, and those allow the call. */
static bool has_own_filter(const struct task_status *status)
{
    struct task_status ours;
    return status->seccomp_filters > 0 && procfs_read_status(system_thread_id(), &ours) == 0 &&
           status->seccomp_filters > ours.seccomp_filters;
}

static uint64_t mark_of(const struct task_status *status)
{
    return status->sleep_count + status->preemption_count + 1;
}

uint64_t wait_find_fragile(int id, bool is_foreign, struct task_wait *wait)
{
    if (procfs_read_wait(id, wait) != 0 || !wait->is_in_call)
        return 0;
    const bool is_fragile = is_foreign || wait_is_transfer(wait) || has_timeout(id, wait);
    struct task_status status;
    if (!(is_fragile || goes_on_by_restart_call(wait)) || procfs_read_status(id, &status) != 0 ||
        !(is_fragile || has_own_filter(&status)) || status.is_stopped || status.tracer)
        return 0;
    /* The mark vouches only for what is read after it. A thread that has woken meanwhile is still
     * spared, and gets a mark that will not match. */
    return procfs_read_wait(id, wait) == 0 ? mark_of(&status) : UINT64_MAX;
}

/* The kernel gives a thread's wait only once it is off its CPU, and has counted that switch. */
uint64_t wait_mark(int id)
{
    struct task_wait wait;
    struct task_status status;
    const bool sleeps = procfs_read_wait(id, &wait) == 0 && procfs_read_status(id, &status) == 0;
    return sleeps ? mark_of(&status) : 0;
}
