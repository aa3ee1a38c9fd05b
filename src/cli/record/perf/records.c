/* Parses records as perf_event_open(2) lays them out. */
#include "cli/record/perf/records.h"

#include "base/number.h"
#include "cli/record/perf/registers.h"
#include "cli/record/recording/mappings.h"
#include "cli/record/recording/stacks.h"

enum {
    WORD = sizeof(uint64_t),
    BRANCH_SIZE = 3 * WORD,
    CHAIN_LIMIT = 1024
};

struct perf_sample {
    int pid;
    int tid;
    uint64_t pc;
    uint64_t period;
    struct reader chain;
    unspool_arch arch;
    struct perf_registers registers;
    struct stack_copy stack;
    size_t stack_limit;
};

static uint64_t read_field(struct reader *in, uint64_t present, enum perf_sample_field field)
{
    return present & field ? read_u64(in) : 0;
}

uint64_t perf_record_time(const struct perf_event *event, struct reader record)
{
    const uint64_t fields = event->attributes.sample_type;
    if (!(fields & PERF_SAMPLE_TIME))
        return 0;
    const size_t size = reader_left(&record);
    if (read_u32(&record) == PERF_RECORD_SAMPLE) {
        const uint64_t before = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
        reader_seek(&record, PERF_RECORD_HEADER_SIZE + perf_fields_size(fields, before));
    } else if (event->attributes.flags & perf_flag(event->order, PERF_SAMPLE_ID_ALL)) {
        const uint64_t last = PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                              PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
        reader_seek(&record, (uint64_t)size - perf_fields_size(fields, last));
    } else {
        return 0;
    }
    return read_u64(&record);
}

static struct reader read_array(struct reader *in, uint64_t count, size_t item_size)
{
    return read_block(in, count <= PERF_RECORD_SIZE_MAX ? count * item_size : UINT64_MAX);
}

static void skip_counts(struct reader *in, uint64_t format)
{
    uint64_t count = format & PERF_FORMAT_GROUP ? read_u64(in) : 1;
    read_bytes(in, perf_fields_size(format, PERF_FORMAT_TOTAL_TIME_ENABLED |
                                                PERF_FORMAT_TOTAL_TIME_RUNNING));
    read_array(in, count, WORD + perf_fields_size(format, PERF_FORMAT_ID | PERF_FORMAT_LOST));
}

static void skip_branches(struct reader *in, uint64_t kinds)
{
    uint64_t count = read_u64(in);
    read_bytes(in, perf_fields_size(kinds, PERF_SAMPLE_BRANCH_HW_INDEX));
    read_array(in, count, BRANCH_SIZE + perf_fields_size(kinds, PERF_SAMPLE_BRANCH_COUNTERS));
}

static void read_user_state(struct reader *in, const struct perf_event *event,
                            struct perf_sample *sample)
{
    const uint64_t fields = event->attributes.sample_type;
    const uint64_t abi = read_field(in, fields, PERF_SAMPLE_REGS_USER);
    sample->arch =
        abi ? perf_process_arch(event->machine, abi == PERF_SAMPLE_REGS_ABI_32) : event->machine;
    perf_registers_read(in, sample->arch, abi ? event->attributes.sample_regs_user : 0,
                        &sample->registers);
    const uint64_t limit = read_field(in, fields, PERF_SAMPLE_STACK_USER);
    sample->stack.address = sample->registers.sp;
    sample->stack.bytes = read_bytes(in, limit);
    sample->stack.size = limit ? (size_t)min_u64(read_u64(in), limit) : 0;
    sample->stack_limit = (size_t)limit;
}

static void read_sample(struct reader *in, const struct perf_event *event,
                        struct perf_sample *sample)
{
    const struct perf_event_attr *attributes = &event->attributes;
    const uint64_t fields = attributes->sample_type;
    read_field(in, fields, PERF_SAMPLE_IDENTIFIER);
    sample->pc = read_field(in, fields, PERF_SAMPLE_IP);
    sample->pid = fields & PERF_SAMPLE_TID ? (int)read_u32(in) : 0;
    sample->tid = fields & PERF_SAMPLE_TID ? (int)read_u32(in) : 0;
    sample->stack.time = read_field(in, fields, PERF_SAMPLE_TIME);
    read_bytes(in, perf_fields_size(fields, PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
                                                PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU));
    sample->period = read_field(in, fields, PERF_SAMPLE_PERIOD);
    if (fields & PERF_SAMPLE_READ)
        skip_counts(in, attributes->read_format);
    sample->chain = read_array(in, read_field(in, fields, PERF_SAMPLE_CALLCHAIN), WORD);
    if (fields & PERF_SAMPLE_RAW)
        read_bytes(in, read_u32(in));
    if (fields & PERF_SAMPLE_BRANCH_STACK)
        skip_branches(in, attributes->branch_sample_type);
    read_user_state(in, event, sample);
}

/* Returns how many of the chain's addresses are the process's own. */
static size_t read_user_chain(struct reader chain, uint64_t pcs[CHAIN_LIMIT])
{
    size_t count = 0;
    for (bool is_user = false; reader_left(&chain) > 0 && count < CHAIN_LIMIT;) {
        uint64_t entry = read_u64(&chain);
        if (entry >= PERF_CONTEXT_MAX)
            is_user = entry == PERF_CONTEXT_USER;
        else if (is_user)
            pcs[count++] = entry;
    }
    return count;
}

static struct logged_stack log_stack(struct recording *recording, struct recorded_thread *thread,
                                     const struct perf_sample *sample, bool is_in_kernel)
{
    const struct perf_registers *registers = &sample->registers;
    unspool_space *space = process_snapshot_space(recording, thread->process, sample->arch);
    unspool_cursor cursor;
    /* Inside exec, the registers are still those of the program that has gone. */
    bool has_stack =
        sample->stack_limit > 0 && space &&
        (!is_in_kernel || mappings_find(thread->process, registers->pc)) &&
        unspool_cursor_init_registers(&cursor, space, registers->all, registers->count, 0) == 0;
    uint64_t pcs[CHAIN_LIMIT];
    size_t count = read_user_chain(sample->chain, pcs);
    struct stack_copy copy = sample->stack;
    copy.chain = pcs;
    copy.chain_size = count;
    if (has_stack)
        return stack_log_copy(recording, thread, &cursor, &copy, sample->stack_limit);
    if (count == 0 && !is_in_kernel)
        pcs[count++] = sample->pc;
    return count > 0 && space ? stack_log_chain(recording, thread, pcs, count, sample->stack.time)
                              : stack_log_placeholder(recording, thread, UNSPOOL_FRAME_KERNEL);
}

static void take_sample(struct recording *recording, const struct perf_event *event,
                        struct reader *in, unsigned misc)
{
    struct perf_sample sample;
    read_sample(in, event, &sample);
    if (in->overrun)
        return;
    struct recorded_thread *thread = recording_thread(recording, sample.pid, sample.tid);
    bool is_in_kernel = (misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER;
    thread->last_stack = log_stack(recording, thread, &sample, is_in_kernel);
    const uint64_t usual = recording->clock == UNSPOOL_CLOCK_EVENTS ? 1 : recording->period;
    if (!recording->only_notes_stacks)
        recording_add_sample(recording, thread, thread->last_stack, sample.stack.time,
                             sample.period ? sample.period : usual);
}

static struct recorded_thread *read_thread(struct recording *recording, struct reader *in)
{
    int pid = (int)read_u32(in);
    return recording_thread(recording, pid, (int)read_u32(in));
}

static void take_mapping(struct recording *recording, const struct perf_event *event,
                         struct reader *in, unsigned type, unsigned misc)
{
    if ((misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER ||
        (misc & PERF_RECORD_MISC_MMAP_DATA))
        return;
    struct recorded_process *process = read_thread(recording, in)->process;
    unspool_mapping mapping = {.start = read_u64(in)};
    mapping.end = mapping.start + read_u64(in);
    mapping.offset = read_u64(in);
    uint64_t inode = 0;
    if (type == PERF_RECORD_MMAP2) {
        struct reader identity = read_block(in, 3 * WORD);
        if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
            mapping.build_id_size = min_size(read_u8(&identity), PERF_BUILD_ID_SIZE);
            read_bytes(&identity, 3);
            mapping.build_id = identity.at;
        } else {
            read_u64(&identity); /* The device. */
            inode = read_u64(&identity);
        }
        read_u64(in); /* The protection and the flags. */
    }
    mapping.path = read_string(in);
    if (!mapping.build_id_size && event->find_build_id)
        event->find_build_id(event->data, &mapping);
    if (!in->overrun)
        mappings_add(recording, process, &mapping, inode);
}

static void take_name(struct recording *recording, struct reader *in, unsigned misc)
{
    struct recorded_thread *thread = read_thread(recording, in);
    const char *name = read_string(in);
    if (misc & PERF_RECORD_MISC_COMM_EXEC)
        recording_exec(recording, thread, name);
    thread_set_name(thread, name);
    if (!thread->process->program[0])
        process_set_program(thread->process, name, "");
}

static void take_task(struct recording *recording, struct reader *in, unsigned type, unsigned misc)
{
    const int pid = (int)read_u32(in), parent_pid = (int)read_u32(in);
    const int tid = (int)read_u32(in), parent_tid = (int)read_u32(in);
    if (type == PERF_RECORD_EXIT)
        recording_end_thread(recording, recording_thread(recording, pid, tid));
    /* perf makes up records with that flag for the processes that were there before it. */
    else if (!(misc & PERF_RECORD_MISC_FORK_EXEC))
        recording_fork(recording, recording_thread(recording, parent_pid, parent_tid), pid, tid);
}

/* A thread that ends gives its time on each CPU, where it has had a timer each. */
static void take_count(struct recording *recording, struct reader *in)
{
    read_u32(in);
    struct recorded_thread *thread = map_get(&recording->threads, read_u32(in));
    uint64_t time = read_u64(in);
    if (!thread || !recording->is_live)
        return;
    thread->counted_time += time;
    thread->longest_tail += min_u64(time, recording->period);
}

static void take_loss(struct recording *recording, struct reader *in)
{
    read_u64(in); /* The event. */
    unspool_event event = {
        .type = UNSPOOL_EVENT_DROPPED, .time = recording->now, .values = {read_u64(in)}};
    recording->lost_samples += event.values[0];
    recording_write(recording, &event);
}

bool perf_record_take(struct recording *recording, const struct perf_event *event,
                      struct reader record)
{
    recording->now = max_u64(recording->now, perf_record_time(event, record));
    const unsigned type = read_u32(&record), misc = read_u16(&record);
    read_u16(&record);
    if (type == PERF_RECORD_SAMPLE)
        take_sample(recording, event, &record, misc);
    else if (type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2)
        take_mapping(recording, event, &record, type, misc);
    else if (type == PERF_RECORD_COMM)
        take_name(recording, &record, misc);
    else if (type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT)
        take_task(recording, &record, type, misc);
    else if (type == PERF_RECORD_READ)
        take_count(recording, &record);
    else if (type == PERF_RECORD_LOST)
        take_loss(recording, &record);
    return !record.overrun;
}
