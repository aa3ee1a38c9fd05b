/* Fails each system call and each allocation of a job in turn, by tracing a child that runs it. The
 * job must give an error or the right answer, leak nothing, and give the right answer once the
 * failures stop. */
#ifndef UNSPOOL_TESTS_INJECTOR_H
#define UNSPOOL_TESTS_INJECTOR_H

#include <stdbool.h>

struct job {
    void (*prepare)(void); /* May be NULL. */
    bool (*run)(void);     /* Returns whether it claims to have the whole answer. */
    /* May be NULL. Called after each run with its result, and with no failures. */
    void (*check)(bool is_whole);
    /* It keeps pages for later runs. It may then keep as many as if nothing had failed, and
     * `spare_pages` more. */
    bool keeps_memory;
    long spare_pages;
    /* It cannot close a descriptor that it cannot examine, and leaves that to its next run. */
    bool defers_closing;
    /* It tells a child of fork by getpid, which the kernel never fails, so that call is spared. */
    bool needs_its_pid;
};

/* Fails each call alone, and then each with all that follow it. */
void fail_in_turn(const struct job *job);

/* Fails every call that names a file in /proc, which must cost the job nothing. Returns how many
 * there were. */
long fail_calls_on_proc(const struct job *job);

#endif
