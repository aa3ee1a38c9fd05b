/* Walks samples, and logs their new frames and modules. A frame's number is a hash of its place and
 * its caller's number, so a stack that has been seen before costs one look-up, and a new one only
 * its inner frames. */
#include "cli/record/recording/stacks.h"

#include "base/hash.h"
#include "cli/cli.h"
#include "cli/record/recording/deep_stack.h"
#include "cli/record/recording/frame_chain.h"
#include "cli/record/recording/generated.h"
#include "cli/record/recording/late_frames.h"
#include "cli/record/recording/mappings.h"

#include <stdlib.h>

enum {
    /* A stack too deep for the log keeps both its ends, with a placeholder between them. */
    INNER_FRAMES = UNSPOOL_TRACE_FRAMES_MAX / 2,
    OUTER_FRAMES = UNSPOOL_TRACE_FRAMES_MAX - INNER_FRAMES - 1,
    /* With this many, the table of what is logged starts afresh, which bounds it at 16 MiB. */
    LOGGED_LIMIT = 3 << 17,
    PREFETCHED_SIZE = 8 << 10,
    SITE_FRAMES = 2, /* Of those at the end of a copy, how many tell its site from others. */
    /* Above the DWARF number of every register that a call keeps, on every port. */
    REGISTER_NUMBERS = 128
};

struct frame_place {
    uint64_t number;
    uint64_t module; /* 0 if there is none, and the offset is an address. */
    uint64_t offset;
    uint64_t since; /* For generated code, the time that tells which code it was. Otherwise 0. */
    uint8_t method;
    uint8_t flags;
};

struct stack_log {
    struct arena arena;
    struct map logged; /* The numbers of frames and modules. */
    struct frame_place places[UNSPOOL_TRACE_FRAMES_MAX];
    struct frame_place outer[OUTER_FRAMES]; /* A ring of the latest frames past INNER_FRAMES. */
};

struct stack_walk {
    struct recording *recording;
    struct recorded_thread *thread;
    unspool_space *space;
    uint64_t time;
    size_t depth;
    struct stack_copy copy; /* Of size 0 if the cursor reads the stack through its space. */
    unspool_module module;  /* That of the last frame, which the next is likely to share. */
    uint64_t module_number;
    bool is_doubtful; /* Doubt that an earlier cursor of this walk had. */
};

struct stack_log *stack_log_open(void)
{
    return must_have(calloc(1, sizeof(struct stack_log)));
}

void stack_log_close(struct stack_log *log)
{
    arena_release(&log->arena);
    free(log);
}

static void mark_logged(struct stack_log *log, uint64_t number)
{
    if (log->logged.count >= LOGGED_LIMIT - 1) {
        arena_release(&log->arena);
        log->logged = (struct map){0};
    }
    must_succeed(map_put(&log->logged, number, log, &log->arena));
}

static unspool_event walk_event(const struct stack_walk *walk, unspool_event_type type)
{
    return (unspool_event){.type = type,
                           .pid = (uint32_t)walk->thread->process->pid,
                           .tid = (uint32_t)walk->thread->tid,
                           .time = walk->time};
}

static void log_segment(const struct stack_walk *walk, uint64_t address)
{
    struct recorded_process *process = walk->thread->process;
    if (walk->space == process->live)
        mappings_read(walk->recording, process, walk->thread->tid);
    const struct code_mapping *code = mappings_find(process, address);
    if (!code)
        return;
    unspool_event event = walk_event(walk, UNSPOOL_EVENT_SEGMENT);
    event.values[0] = walk->module_number;
    event.values[1] = code->start - walk->module.bias;
    event.values[2] = code->end - walk->module.bias;
    event.values[3] = code->offset;
    recording_write(walk->recording, &event);
}

static void log_module(struct stack_walk *walk, uint64_t address)
{
    const unspool_module *module = &walk->module;
    size_t length = strlen(module->path);
    const uint64_t identity =
        module->build_id_size
            ? hash_bytes(0, module->build_id, module->build_id_size)
            : mappings_checksum(walk->recording, walk->thread->process, module, address);
    walk->module_number = hash_bytes(identity, module->path, length) | 1;
    if (map_get(&walk->recording->stacks->logged, walk->module_number))
        return;
    mark_logged(walk->recording->stacks, walk->module_number);

    char *text = must_have(malloc(module->build_id_size + length + 1));
    memcpy(text, module->build_id, module->build_id_size);
    memcpy(text + module->build_id_size, module->path, length);
    unspool_event event = walk_event(walk, UNSPOOL_EVENT_MODULE);
    const uint64_t values[] = {walk->module_number, module->bias, module->start, module->end,
                               module->build_id_size};
    memcpy(event.values, values, sizeof values);
    event.text = text;
    event.text_size = module->build_id_size + length;
    recording_write(walk->recording, &event);
    free(text);
    log_segment(walk, address);
    if (module->build_id_size == 0) {
        event = walk_event(walk, UNSPOOL_EVENT_CHECKSUM);
        event.values[0] = walk->module_number;
        event.values[1] = identity;
        recording_write(walk->recording, &event);
    }
}

/* A JIT's shared memory passes for a module whose file cannot be opened. */
static bool find_module(struct stack_walk *walk, uint64_t address)
{
    static const char memory_file[] = "/memfd:";
    unspool_module *module = &walk->module;
    if (range_holds(module->start, module->end, address))
        return true;
    /* A snapshot's mappings are as of the sample, so what is known of one holds for all of it. */
    struct recorded_process *process = walk->thread->process;
    struct code_mapping *code =
        walk->space != process->live ? mappings_find(process, address) : NULL;
    if (code && code->module_number) {
        module->start = code->start;
        module->end = code->end;
        module->bias = code->bias;
        walk->module_number = code->module_number;
        return true;
    }
    if ((code && !code->file) || unspool_space_module(walk->space, address, module) != 0 ||
        (!module->build_id_size && !strncmp(module->path, memory_file, sizeof memory_file - 1))) {
        module->start = module->end = 0;
        return false;
    }
    log_module(walk, address);
    if (code) {
        code->module_number = walk->module_number;
        code->bias = module->bias;
    }
    return true;
}

/* Returns whether the frame is in generated code that the process has given rules for. */
static bool add_frame(struct stack_walk *walk, const unspool_frame *frame)
{
    struct stack_log *log = walk->recording->stacks;
    size_t depth = walk->depth++;
    struct frame_place *place = depth < INNER_FRAMES
                                    ? &log->places[depth]
                                    : &log->outer[(depth - INNER_FRAMES) % OUTER_FRAMES];
    *place = (struct frame_place){
        .offset = frame->lookup_address,
        .method = (uint8_t)frame->method,
        .flags = frame->doubtful || walk->is_doubtful ? UNSPOOL_LOG_FRAME_DOUBTFUL : 0};
    if (find_module(walk, frame->lookup_address)) {
        place->module = walk->module_number;
        place->offset -= walk->module.bias;
        return false;
    }
    const struct code_site *site =
        generated_site(walk->recording, walk->thread->process, frame->lookup_address, walk->time);
    place->since = site->since;
    return site->has_rules;
}

/* Puts the ring of outer frames in order behind the inner ones. Returns how many there are in all.
 */
static size_t gather_places(struct stack_log *log, size_t depth)
{
    size_t count = min_size(depth, INNER_FRAMES), first = 0;
    if (depth > INNER_FRAMES + OUTER_FRAMES) {
        log->places[count++] = (struct frame_place){.offset = UNSPOOL_FRAME_LEFT_OUT};
        first = depth - INNER_FRAMES - OUTER_FRAMES;
    }
    for (size_t i = first; INNER_FRAMES + i < depth; i++)
        log->places[count++] = log->outer[i % OUTER_FRAMES];
    return count;
}

static struct logged_stack log_frames(const struct stack_walk *walk, int stop)
{
    struct stack_log *log = walk->recording->stacks;
    struct frame_place *places = log->places;
    const size_t count = gather_places(log, walk->depth);
    const uint64_t pid = (uint32_t)walk->thread->process->pid;
    uint64_t number = 0;
    for (struct frame_place *place = places + count; place-- > places;) {
        uint64_t origin = place->since ? hash_word(pid, place->since) : place->module;
        number = hash_word(number, origin ^ ((uint64_t)place->method << 8 | place->flags));
        place->number = number = hash_word(number, place->offset) | 1;
    }
    /* A frame is logged only after its caller, so the search for new ones ends at an old one. */
    size_t fresh = 0;
    while (fresh < count && !map_get(&log->logged, places[fresh].number))
        fresh++;
    while (fresh-- > 0) {
        const struct frame_place *place = &places[fresh];
        unspool_event event = walk_event(walk, UNSPOOL_EVENT_FRAME);
        const uint64_t values[] = {place->number, fresh + 1 < count ? place[1].number : 0,
                                   place->module, place->offset,
                                   place->method, place->flags};
        memcpy(event.values, values, sizeof values);
        recording_write(walk->recording, &event);
        mark_logged(log, place->number);
    }
    return (struct logged_stack){places[0].number, stop};
}

/* Starts the cursor again at the same frame, in another space. Returns as unspool_step does. */
static int move_cursor(struct stack_walk *walk, unspool_cursor *cursor, unspool_space *space,
                       bool keeps_copy)
{
    unspool_frame frame;
    unspool_cursor_frame(cursor, &frame);
    unspool_register registers[REGISTER_NUMBERS + 2];
    size_t count = 0;
    for (int number = 0; number < REGISTER_NUMBERS; number++) {
        registers[count].number = number;
        count += unspool_cursor_get_register(cursor, number, &registers[count].value) == 0;
    }
    registers[count++] = (unspool_register){UNSPOOL_REGISTER_PC, frame.pc};
    registers[count++] = (unspool_register){UNSPOOL_REGISTER_SP, frame.sp};
    walk->is_doubtful |= frame.doubtful;
    int error = unspool_cursor_init_registers(cursor, space, registers, count,
                                              frame.interrupted ? 0 : UNSPOOL_START_SUSPENDED);
    if (error)
        return error;
    if (keeps_copy)
        unspool_cursor_set_stack(cursor, walk->copy.address, walk->copy.bytes, walk->copy.size);
    if (space == walk->space)
        unspool_cursor_set_argument(cursor, walk->recording);
    return 1;
}

/* Moves to the caller and describes it. Only the live space knows the rules of registered code. */
static int step(struct stack_walk *walk, unspool_cursor *cursor, bool is_registered,
                unspool_frame *frame)
{
    unspool_space *live = walk->thread->process->live;
    if (is_registered && walk->space != live) {
        unspool_cursor visitor = *cursor;
        if (move_cursor(walk, &visitor, live, true) > 0 && unspool_step(&visitor) > 0) {
            unspool_cursor_frame(&visitor, frame);
            *cursor = visitor;
            return move_cursor(walk, cursor, walk->space, true);
        }
    }
    int result = unspool_step(cursor);
    unspool_cursor_frame(cursor, frame);
    return result;
}

/* Adds the cursor's callers. `first` replaces the method of the nearest, unless it is START. */
static int add_callers(struct stack_walk *walk, unspool_cursor *cursor, bool is_registered,
                       unspool_method first)
{
    unspool_frame frame;
    int result;
    while ((result = step(walk, cursor, is_registered, &frame)) > 0) {
        if (first != UNSPOOL_METHOD_START)
            frame.method = first;
        first = UNSPOOL_METHOD_START;
        is_registered = add_frame(walk, &frame);
    }
    return result;
}

static int add_frames(struct stack_walk *walk, unspool_cursor *cursor)
{
    unspool_frame frame;
    unspool_cursor_frame(cursor, &frame);
    return add_callers(walk, cursor, add_frame(walk, &frame), UNSPOOL_METHOD_START);
}

/* The answer is kept among what is logged, under a key for each shape. */
static enum frame_shape shape_at(struct stack_walk *walk, uint64_t address)
{
    struct stack_log *log = walk->recording->stacks;
    if (!find_module(walk, address))
        return SHAPE_OTHER;
    uint64_t key = hash_word(hash_word(0, walk->module_number), address - walk->module.bias);
    for (unsigned shape = SHAPE_OTHER; shape <= SHAPE_OUTERMOST; shape++)
        if (map_get(&log->logged, hash_word(key, shape) | 1))
            return (enum frame_shape)shape;
    enum frame_shape shape = frame_shape_at(walk->space, address);
    mark_logged(log, hash_word(key, shape) | 1);
    return shape;
}

static size_t count_sure_frames(const struct stack_walk *walk)
{
    size_t sure = 0;
    while (sure < min_size(walk->depth, INNER_FRAMES) &&
           !walk->recording->stacks->places[sure].flags)
        sure++;
    return sure;
}

/* Replaces the doubtful frames, or adds the missing ones, if the kernel's chain goes on from the
 * last sure frame and the tables confirm it all the way to a root. `cursor` is at the first frame.
 */
static bool finish_by_chain(struct stack_walk *walk, unspool_cursor start, int stop)
{
    unspool_cursor *cursor = &start;
    const uint64_t *chain = walk->copy.chain;
    size_t size = walk->copy.chain_size, sure = count_sure_frames(walk);
    uint64_t record, fp;
    bool is_whole = sure == walk->depth && stop != UNSPOOL_ERROR_END_OF_SNAPSHOT;
    size_t first = is_whole ? 0 : frame_chain_exit(cursor, &walk->copy, &record);
    if (first == 0 || sure == INNER_FRAMES)
        return false;
    for (size_t i = size; i-- > first;) {
        enum frame_shape shape = shape_at(walk, chain[i] - 1);
        if (shape == SHAPE_OTHER || (shape == SHAPE_OUTERMOST) != (i + 1 == size))
            return false;
    }
    for (size_t i = 1; i < sure; i++)
        unspool_step(cursor);
    if (unspool_cursor_get_register(cursor, UNSPOOL_REGISTER_FP, &fp) != 0 || fp != record)
        return false;

    unspool_frame frame;
    unspool_cursor_frame(cursor, &frame);
    enum frame_shape shape = shape_at(walk, frame.lookup_address);
    if (shape != SHAPE_RECORD && shape != SHAPE_BARE)
        return false;
    walk->depth = sure;
    walk->is_doubtful = false;
    frame = (unspool_frame){.method = UNSPOOL_METHOD_FRAME_POINTER};
    for (size_t i = first; i < size; i++) {
        if (shape == SHAPE_BARE) {
            frame.lookup_address =
                i == first ? frame_chain_skipped(cursor, record, chain[i], i + 1 == size)
                           : frame_chain_callee(walk->space, chain[i]);
            frame.doubtful |= frame.lookup_address == 0;
            if (frame.lookup_address != 0)
                add_frame(walk, &frame);
        }
        frame.lookup_address = chain[i] - 1;
        add_frame(walk, &frame);
        shape = shape_at(walk, frame.lookup_address);
    }
    return true;
}

/* Replaces what follows the last sure frame, if that is where the walk left its copy and the
 * process still has the rest. Those frames are of a moment later, so they are doubtful. `cursor` is
 * at the first frame. */
static bool finish_from_process(struct stack_walk *walk, unspool_cursor cursor, int stop,
                                bool is_past_end)
{
    const struct frame_place *places = walk->recording->stacks->places;
    size_t sure = count_sure_frames(walk);
    /* A frame that a table has found is doubtful only if it is on another stack. */
    bool has_left_copy = sure == walk->depth ? stop == UNSPOOL_ERROR_END_OF_SNAPSHOT
                                             : places[sure].method == UNSPOOL_METHOD_CFI;
    if (!has_left_copy || sure == 0 || sure == INNER_FRAMES)
        return false;
    for (size_t i = 1; i < sure; i++)
        if (unspool_step(&cursor) <= 0)
            return false;
    /* A switch of stack needs the copy to find the other. The rest of one stack does not. */
    if (is_past_end && sure == walk->depth && move_cursor(walk, &cursor, walk->space, false) <= 0)
        return false;
    struct late_sample sample = {&cursor, (uint32_t)walk->thread->process->pid, walk->time};
    for (size_t i = sure - min_size(sure - 1, SITE_FRAMES); i < sure; i++)
        sample.site = hash_word(sample.site, places[i].offset);
    if (is_past_end)
        sample.site = hash_word(sample.site, unspool_cursor_sp(&cursor));
    struct late_frames late;
    if (!late_frames_read(walk->recording, &sample, &late))
        return false;
    walk->depth = sure;
    for (size_t i = 0; i < late.count; i++)
        add_frame(walk, &(unspool_frame){.lookup_address = late.addresses[i],
                                         .method = UNSPOOL_METHOD_INFERRED,
                                         .doubtful = true});
    return true;
}

struct logged_stack stack_log_cursor(struct recording *recording, struct recorded_thread *thread,
                                     unspool_cursor *cursor, uint64_t time)
{
    struct stack_walk walk = {.recording = recording,
                              .thread = thread,
                              .space = unspool_cursor_space(cursor),
                              .time = time};
    int stop = add_frames(&walk, cursor);
    return log_frames(&walk, stop);
}

struct logged_stack stack_log_copy(struct recording *recording, struct recorded_thread *thread,
                                   unspool_cursor *cursor, const struct stack_copy *copy,
                                   size_t limit)
{
    struct stack_walk walk = {.recording = recording,
                              .thread = thread,
                              .space = unspool_cursor_space(cursor),
                              .time = copy->time,
                              .copy = *copy};
    /* The copy is in no cache of this CPU, and a walk would wait for its lines one by one. */
    for (size_t offset = 0; offset < min_size(copy->size, PREFETCHED_SIZE);
         offset += CACHE_LINE_SIZE)
        __builtin_prefetch(copy->bytes + offset);
    unspool_cursor_set_argument(cursor, recording);
    unspool_cursor_set_stack(cursor, copy->address, copy->bytes, copy->size);
    const unspool_cursor start = *cursor;
    int stop = add_frames(&walk, cursor);
    if (finish_by_chain(&walk, start, stop))
        return log_frames(&walk, 0);
    if (stop == UNSPOOL_ERROR_END_OF_SNAPSHOT)
        deep_stack_fill_holes(recording, thread, copy, unspool_cursor_fault_address(cursor), limit);
    /* A fallback that finds nothing may also have needed more than the copy has. */
    bool is_cut = stop < 0 && copy->size == limit;
    if (is_cut && deep_stack_extend(thread, &walk.copy)) {
        unspool_cursor_set_stack(cursor, walk.copy.address, walk.copy.bytes, walk.copy.size);
        stop = add_callers(&walk, cursor, false, UNSPOOL_METHOD_INFERRED);
    }
    bool is_past_end = unspool_cursor_fault_address(cursor) >= copy->address + copy->size;
    if (walk.copy.size == copy->size && finish_from_process(&walk, start, stop, is_past_end))
        stop = 0;
    if (is_cut && (stop == 0 || stop == UNSPOOL_ERROR_END_OF_SNAPSHOT))
        deep_stack_note_cut(recording, thread, copy, stop != 0 && walk.copy.size > limit);
    else
        deep_stack_note_whole(thread, copy, stop ? 0 : unspool_cursor_sp(cursor), limit);
    return log_frames(&walk, stop);
}

struct logged_stack stack_log_chain(struct recording *recording, struct recorded_thread *thread,
                                    const uint64_t *pcs, size_t count, uint64_t time)
{
    struct stack_walk walk = {
        .recording = recording, .thread = thread, .space = thread->process->snapshot, .time = time};
    for (size_t i = 0; i < count; i++) {
        const unspool_frame frame = {.lookup_address = pcs[i] - (i > 0),
                                     .method = i > 0 ? UNSPOOL_METHOD_FRAME_POINTER
                                                     : UNSPOOL_METHOD_START,
                                     .doubtful = i > 0};
        add_frame(&walk, &frame);
    }
    return log_frames(&walk, count > 1 ? 0 : UNSPOOL_ERROR_END_OF_SNAPSHOT);
}

struct logged_stack stack_log_placeholder(struct recording *recording,
                                          struct recorded_thread *thread, uint64_t placeholder)
{
    const struct stack_walk walk = {
        .recording = recording, .thread = thread, .time = recording->now, .depth = 1};
    recording->stacks->places[0] = (struct frame_place){.offset = placeholder};
    return log_frames(&walk, 0);
}
