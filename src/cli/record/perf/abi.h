/* The part of perf_event_open(2) that we use. Not every C library comes with the kernel's header.
 */
#ifndef UNSPOOL_CLI_RECORD_PERF_ABI_H
#define UNSPOOL_CLI_RECORD_PERF_ABI_H

#include <stdint.h>

enum {
    PERF_TYPE_SOFTWARE = 1,
    PERF_COUNT_SW_CPU_CLOCK = 0,
    PERF_COUNT_SW_TASK_CLOCK = 1,
    PERF_COUNT_SW_DUMMY = 9,
    PERF_FLAG_FD_CLOEXEC = 8,
    PERF_SAMPLE_REGS_ABI_32 = 1
};

enum perf_sample_field {
    PERF_SAMPLE_IP = 1 << 0,
    PERF_SAMPLE_TID = 1 << 1,
    PERF_SAMPLE_TIME = 1 << 2,
    PERF_SAMPLE_ADDR = 1 << 3,
    PERF_SAMPLE_READ = 1 << 4,
    PERF_SAMPLE_CALLCHAIN = 1 << 5,
    PERF_SAMPLE_ID = 1 << 6,
    PERF_SAMPLE_CPU = 1 << 7,
    PERF_SAMPLE_PERIOD = 1 << 8,
    PERF_SAMPLE_STREAM_ID = 1 << 9,
    PERF_SAMPLE_RAW = 1 << 10,
    PERF_SAMPLE_BRANCH_STACK = 1 << 11,
    PERF_SAMPLE_REGS_USER = 1 << 12,
    PERF_SAMPLE_STACK_USER = 1 << 13,
    PERF_SAMPLE_IDENTIFIER = 1 << 16
};

enum {
    PERF_FORMAT_TOTAL_TIME_ENABLED = 1 << 0,
    PERF_FORMAT_TOTAL_TIME_RUNNING = 1 << 1,
    PERF_FORMAT_ID = 1 << 2,
    PERF_FORMAT_GROUP = 1 << 3,
    PERF_FORMAT_LOST = 1 << 4,
    PERF_SAMPLE_BRANCH_HW_INDEX = 1 << 17,
    PERF_SAMPLE_BRANCH_COUNTERS = 1 << 19
};

enum perf_record_type {
    PERF_RECORD_MMAP = 1,
    PERF_RECORD_LOST = 2,
    PERF_RECORD_COMM = 3,
    PERF_RECORD_EXIT = 4,
    PERF_RECORD_FORK = 7,
    PERF_RECORD_READ = 8,
    PERF_RECORD_SAMPLE = 9,
    PERF_RECORD_MMAP2 = 10
};

/* In a record's header. Bit 13 and bit 14 mean something else for each type. */
enum {
    PERF_RECORD_MISC_CPUMODE_MASK = 7,
    PERF_RECORD_MISC_KERNEL = 1,
    PERF_RECORD_MISC_USER = 2,
    PERF_RECORD_MISC_MMAP_DATA = 1 << 13,
    PERF_RECORD_MISC_COMM_EXEC = 1 << 13,
    PERF_RECORD_MISC_FORK_EXEC = 1 << 13,
    PERF_RECORD_MISC_MMAP_BUILD_ID = 1 << 14
};

enum {
    PERF_RECORD_HEADER_SIZE = 8, /* u32 type, u16 misc, u16 size with the header. */
    PERF_RECORD_SIZE_MAX = 0xffff,
    PERF_BUILD_ID_SIZE = 20
};

/* Markers in a call chain. */
#define PERF_CONTEXT_USER UINT64_C(0xfffffffffffffe00)
#define PERF_CONTEXT_MAX UINT64_C(0xfffffffffffff001)

/* The bit fields of an event's attributes, by their place in the declaration. */
enum perf_attribute_flag {
    PERF_DISABLED = 0,
    PERF_INHERIT = 1,
    PERF_EXCLUDE_KERNEL = 5,
    PERF_EXCLUDE_HV = 6,
    PERF_MMAP = 8,
    PERF_COMM = 9,
    PERF_FREQ = 10,
    PERF_INHERIT_STAT = 11,
    PERF_ENABLE_ON_EXEC = 12,
    PERF_TASK = 13,
    PERF_SAMPLE_ID_ALL = 18,
    PERF_EXCLUDE_CALLCHAIN_KERNEL = 21,
    PERF_MMAP2 = 23,
    PERF_COMM_EXEC = 24,
    PERF_USE_CLOCKID = 25,
    PERF_BUILD_ID = 34
};

/* PERF_ATTR_SIZE_VER3. */
struct perf_event_attr {
    uint32_t type;
    uint32_t size;
    uint64_t config;
    uint64_t sample_period; /* With PERF_FREQ, samples a second. */
    uint64_t sample_type;
    uint64_t read_format;
    uint64_t flags;
    uint32_t wakeup_events;
    uint32_t bp_type;
    uint64_t config1;
    uint64_t config2;
    uint64_t branch_sample_type;
    uint64_t sample_regs_user;
    uint32_t sample_stack_user;
    int32_t clockid;
};

/* The page before a ring's data. */
struct perf_event_mmap_page {
    uint8_t unused[1024];
    _Alignas(8) _Atomic uint64_t data_head;
    _Atomic uint64_t data_tail;
};

#endif
