/* What becomes of the log's file: names, fork, sharing, kills, full disks and damage. */
#include "base/path.h"
#include "trace/support.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "trace/log/sink.h"

static const char *name_with_pid(int pid, const char *ending)
{
    static char name[64];
    snprintf(name, sizeof name, "log.%d%s", pid, ending);
    return name;
}

static void assert_only_message(const char *path, const char *text)
{
    const struct contents *log = read_log(path);
    assert_true(log->status.ended);
    assert_int_equal(count_events(log, UNSPOOL_EVENT_MESSAGE), 1);
    assert_string_equal(find_event(log, UNSPOOL_EVENT_MESSAGE, 0)->text, text);
}

static void a_log_never_replaces_another(void **state)
{
    (void)state;
    const char *texts[] = {"first", "second", "third"};
    for (size_t i = 0; i < 3; i++) {
        start_log(UNSPOOL_TRACE_USER, 0);
        unspool_trace_message(texts[i]);
        assert_int_equal(unspool_trace_stop(), 0);
    }
    assert_only_message("log", "first");
    assert_only_message(name_with_pid(getpid(), ""), "second");
    assert_only_message(name_with_pid(getpid(), ".2"), "third");
    assert_string_equal(path_last_name(unspool_trace_path()), name_with_pid(getpid(), ".2"));
}

static void a_path_may_hold_the_pid_and_may_be_refused(void **state)
{
    (void)state;
    unspool_trace_options options = {.size = sizeof options, .path = "missing/log"};
    assert_int_equal(unspool_trace_start(&options), UNSPOOL_ERROR_NOT_FOUND);
    assert_false(unspool_trace_enabled(UNSPOOL_TRACE_ALL));
    options.path = "log.%p%%p";
    assert_int_equal(unspool_trace_start(&options), 0);
    assert_int_equal(access(name_with_pid(getpid(), "%p"), F_OK), 0);
}

static void say_child(void)
{
    if (chdir("/") == 0)
        unspool_trace_message("child");
}

static void only_exec(void)
{
    execlp("true", "true", NULL);
}

static void a_child_starts_a_log_of_its_own(void **state)
{
    (void)state;
    int status;
    start_log(UNSPOOL_TRACE_USER | UNSPOOL_TRACE_PROCESS, UNSPOOL_TRACE_USER);
    unspool_trace_message("parent");
    int child = run_child(say_child, &status);
    assert_int_equal(access(name_with_pid(run_child(only_exec, &status), ""), F_OK), -1);
    assert_int_equal(unspool_trace_stop(), 0);
    assert_only_message("log", "parent");
    assert_only_message(name_with_pid(child, ""), "child");

    const struct contents *log = read_log(name_with_pid(child, ""));
    assert_int_equal(find_event(log, UNSPOOL_EVENT_PID, 0)->values[1], child);
    assert_int_equal(find_event(log, UNSPOOL_EVENT_MESSAGE, 0)->tid, child);
    /* Though the parent logged the same outer frames, the child's log has them too. */
    assert_int_equal(find_event(log, UNSPOOL_EVENT_FRAME, 0)->values[1], 0);
}

static void a_shared_log_takes_children_until_it_stops(void **state)
{
    (void)state;
    int status;
    unspool_trace_options options = {sizeof options, "log", UNSPOOL_TRACE_USER, 0,
                                     UNSPOOL_TRACE_SHARE};
    assert_int_equal(unspool_trace_start(&options), 0);
    int first = run_child(say_child, &status);
    run_child(say_child, &status);
    const struct contents *log = stop_and_read_log();
    assert_int_equal(log->count, 2);
    assert_int_equal(log->events[0].pid, first);
    options.flags = UNSPOOL_TRACE_JOIN;
    assert_int_equal(unspool_trace_start(&options), UNSPOOL_ERROR_NO_PROCESS);
    options.path = "/proc/self/exe";
    assert_true(unspool_trace_start(&options) < 0);
}

static void take_over_every_descriptor(void)
{
    start_log(UNSPOOL_TRACE_USER, 0);
    int own = open("own", O_WRONLY | O_CREAT, 0600);
    for (int i = 3; i < 1024; i++)
        dup2(own, i);
    close(3);
    unspool_trace_message("safe");
}

static void a_reused_descriptor_is_left_alone(void **state)
{
    (void)state;
    int status;
    struct stat own;
    run_child(take_over_every_descriptor, &status);
    assert_int_equal(stat("own", &own), 0);
    assert_int_equal(own.st_size, 0);
    assert_only_message("log", "safe");
}

/* File systems such as ext4 give a new file the inode that was freed last. */
static void replace_log_by_data(void)
{
    start_log(UNSPOOL_TRACE_USER, 0);
    for (int descriptor = 3; descriptor < 1024; descriptor++)
        close(descriptor);
    struct stat log, data;
    stat("log", &log);
    unlink("log");
    int file = open("data", O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK, 0600);
    for (int descriptor = file + 1; descriptor < 1024; descriptor++)
        dup2(file, descriptor);
    unspool_trace_message("an event");
    unspool_trace_stop();
    _exit(fstat(900, &data) != 0 || data.st_ino == log.st_ino || data.st_size != 0);
}

static void a_deleted_logs_inode_cannot_pass_to_another_file(void **state)
{
    (void)state;
    int status;
    run_child(replace_log_by_data, &status);
    assert_int_equal(status, 0);
}

static void read_own_log_under_its_number(void)
{
    start_log(UNSPOOL_TRACE_USER, 0);
    int reader = dup2(open("log", O_RDONLY), 900);
    unspool_trace_message("kept");
    _exit(unspool_trace_stop() != 0 || fcntl(reader, F_GETFD) < 0);
}

static void the_programs_own_descriptor_of_the_log_is_left_open(void **state)
{
    (void)state;
    int status;
    run_child(read_own_log_under_its_number, &status);
    assert_int_equal(status, 0);
    assert_only_message("log", "kept");
}

static void a_log_is_for_its_owner_alone(void **state)
{
    (void)state;
    mode_t mask = umask(0);
    start_log(UNSPOOL_TRACE_USER, 0);
    umask(mask);
    assert_int_equal(unspool_trace_stop(), 0);
    struct stat status;
    assert_int_equal(stat("log", &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
}

static void count_up(uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        unspool_trace_thread_create(i);
}

/* Returns how many events there are. */
static size_t assert_cut_but_in_order(void)
{
    const struct contents *log = read_log("log");
    assert_false(log->status.ended);
    for (size_t i = 0; i < log->count; i++)
        assert_int_equal(log->events[i].values[0], i);
    return log->count;
}

static void be_killed(void)
{
    start_log(UNSPOOL_TRACE_THREAD, 0);
    count_up(20000);
    raise(SIGKILL);
}

static void a_killed_process_leaves_its_whole_blocks(void **state)
{
    (void)state;
    int status;
    run_child(be_killed, &status);
    assert_in_range(assert_cut_but_in_order(), 15000, 20000);
}

static void an_event_writes_out_the_buffers_once_a_second_has_passed(void **state)
{
    (void)state;
    const unspool_trace_options options = {sizeof options, "log", UNSPOOL_TRACE_THREAD, 0, 0};
    assert_int_equal(unspool_trace_start(&options), 0);
    for (uint32_t second = 0; second < 3; second++) {
        unspool_trace_thread_create(2 * second);
        atomic_fetch_sub(&sink_epoch, NANOSECONDS_PER_SECOND);
        unspool_trace_thread_create(2 * second + 1);
        assert_int_equal(assert_cut_but_in_order(), 2 * second + 2);
    }
}

static void fill_the_disk(void)
{
    start_log(UNSPOOL_TRACE_THREAD, 0);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){200000, 200000});
    count_up(20000);
    exit(unspool_trace_stop() != UNSPOOL_ERROR_IO);
}

static void start_on_a_full_disk(void)
{
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0});
    const unspool_trace_options options = {.size = sizeof options, .path = "unborn"};
    exit(unspool_trace_start(&options) != UNSPOOL_ERROR_IO || access("unborn", F_OK) == 0);
}

static void a_full_disk_cuts_the_log_and_spares_the_program(void **state)
{
    (void)state;
    int status;
    run_child(fill_the_disk, &status);
    assert_int_equal(status, 0);
    assert_in_range(assert_cut_but_in_order(), 1, 200000 / 14);
    run_child(start_on_a_full_disk, &status);
    assert_int_equal(status, 0);
}

enum {
    BLOCKS = 3,
    EVENTS_IN_BLOCK = 4,
    BLOCK_SIZE = 24 + 18 + EVENTS_IN_BLOCK * 14
};

static uint8_t bytes[4096];

/* Returns the size of a log of BLOCKS blocks, which it puts in `bytes`. */
static size_t make_small_log(void)
{
    start_log(UNSPOOL_TRACE_THREAD, 0);
    for (int i = 0; i < BLOCKS; i++) {
        count_up(EVENTS_IN_BLOCK);
        unspool_trace_flush();
    }
    unspool_trace_stop();
    int descriptor = open("log", O_RDONLY);
    size_t size = (size_t)read(descriptor, bytes, sizeof bytes);
    close(descriptor);
    unlink("log");
    return size;
}

/* Returns the number of events, or an error. */
static int count_in_memory(size_t size, unspool_log_status *status)
{
    unspool_log *log;
    unspool_event event;
    int count = unspool_log_open_memory(bytes, size, &log);
    if (count < 0)
        return count;
    while (unspool_log_next(log, &event) > 0)
        count++;
    unspool_log_get_status(log, status);
    unspool_log_close(log);
    return count;
}

static void a_log_cut_anywhere_opens_up_to_its_last_whole_block(void **state)
{
    (void)state;
    size_t size = make_small_log();
    size_t header = size - 2 - BLOCKS * BLOCK_SIZE;
    for (size_t cut = 0; cut <= size; cut++) {
        unspool_log_status status = {0};
        int count = count_in_memory(cut, &status);
        assert_int_equal(count, cut < header
                                    ? UNSPOOL_ERROR_BAD_DATA
                                    : (int)((cut - header) / BLOCK_SIZE) * EVENTS_IN_BLOCK);
        assert_int_equal(status.ended, cut == size);
    }
}

static void reading_goes_on_behind_part_of_a_block(void **state)
{
    (void)state;
    for (size_t missing = 1; missing < BLOCK_SIZE; missing++) {
        unspool_log_status status = {0};
        size_t size = make_small_log();
        size_t third = size - 2 - BLOCK_SIZE;
        memmove(bytes + third - missing, bytes + third, size - third);
        assert_int_equal(count_in_memory(size - missing, &status), 2 * EVENTS_IN_BLOCK);
        assert_int_equal(status.skipped, BLOCK_SIZE - missing);
        assert_true(status.ended);
    }
}

static void zeros_behind_a_whole_block_do_not_spoil_it(void **state)
{
    (void)state;
    unspool_log_status status = {0};
    size_t size = make_small_log();
    memset(bytes + size - 2, 0, 100);
    assert_int_equal(count_in_memory(size + 98, &status), BLOCKS * EVENTS_IN_BLOCK);
    assert_false(status.ended);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TRACE_TEST(a_log_never_replaces_another),
        TRACE_TEST(a_path_may_hold_the_pid_and_may_be_refused),
        TRACE_TEST(a_child_starts_a_log_of_its_own),
        TRACE_TEST(a_shared_log_takes_children_until_it_stops),
        TRACE_TEST(a_reused_descriptor_is_left_alone),
        TRACE_TEST(a_deleted_logs_inode_cannot_pass_to_another_file),
        TRACE_TEST(the_programs_own_descriptor_of_the_log_is_left_open),
        TRACE_TEST(a_log_is_for_its_owner_alone),
        TRACE_TEST(a_killed_process_leaves_its_whole_blocks),
        TRACE_TEST(an_event_writes_out_the_buffers_once_a_second_has_passed),
        TRACE_TEST(a_full_disk_cuts_the_log_and_spares_the_program),
        TRACE_TEST(a_log_cut_anywhere_opens_up_to_its_last_whole_block),
        TRACE_TEST(reading_goes_on_behind_part_of_a_block),
        TRACE_TEST(zeros_behind_a_whole_block_do_not_spoil_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
