/* Sums up the events of a log. */
#include "cli/report/profile.h"

#include <stdlib.h>
#include <string.h>

enum {
    NANOSECONDS_PER_SECOND = 1000000000
};

void profile_init(struct profile *profile, const char *path)
{
    *profile = (struct profile){.path = path, .command_time = UINT64_MAX};
    strings_init(&profile->strings);
    array_add(&profile->frames)->is_visited = true;
    array_add(&profile->modules)->is_prepared = true;
    array_add(&profile->functions)->has_frames = true;
    array_add(&profile->locations)->count = 0;
    array_add(&profile->nodes)->depth = 0;
}

void profile_free(struct profile *profile)
{
    for (uint32_t i = 0; i < profile->modules.count; i++)
        unspool_space_close(profile->modules.items[i].file);
    strings_free(&profile->strings);
    free(profile->frames.items);
    free(profile->modules.items);
    free(profile->codes.items);
    free(profile->functions.items);
    free(profile->lines.items);
    free(profile->locations.items);
    free(profile->nodes.items);
    table_free(&profile->frame_numbers);
    table_free(&profile->module_numbers);
    table_free(&profile->type_names);
    table_free(&profile->type_fields);
    table_free(&profile->threads);
}

/* A frame or a module gets its index when it is first mentioned, which may be before its event. */
static uint32_t frame_index(struct profile *profile, uint64_t number)
{
    uint32_t *index = table_slot(&profile->frame_numbers, number, 0);
    if (!*index) {
        *index = profile->frames.count;
        array_add(&profile->frames)->is_defined = false;
    }
    return *index;
}

static uint32_t module_index(struct profile *profile, uint64_t number)
{
    uint32_t *index = table_slot(&profile->module_numbers, number, 0);
    if (!*index) {
        *index = profile->modules.count;
        array_add(&profile->modules)->is_defined = false;
    }
    return *index;
}

static void take_frame(struct profile *profile, const unspool_event *event)
{
    uint32_t index = frame_index(profile, event->values[0]);
    if (profile->frames.items[index].is_defined)
        return;
    uint32_t caller = event->values[1] ? frame_index(profile, event->values[1]) : 0;
    struct frame *frame = &profile->frames.items[index];
    frame->caller = caller;
    frame->module = event->values[2] ? module_index(profile, event->values[2]) : 0;
    frame->offset = event->values[3];
    frame->time = event->time;
    frame->pid = event->pid;
    frame->is_defined = true;
}

static void take_module(struct profile *profile, const unspool_event *event)
{
    size_t id_size = (size_t)event->values[4];
    uint32_t index = module_index(profile, event->values[0]);
    struct module *module = &profile->modules.items[index];
    if (module->is_defined || id_size > UNSPOOL_BUILD_ID_MAX || id_size > event->text_size)
        return;
    module->is_defined = true;
    module->path =
        strings_number(&profile->strings, event->text + id_size, event->text_size - id_size);
    const char *path = profile_string(profile, module->path);
    module->name = strings_number(&profile->strings, basename(path), strlen(basename(path)));
    module->module = (unspool_module){.path = path,
                                      .bias = event->values[1],
                                      .start = event->values[2],
                                      .end = event->values[3],
                                      .build_id_size = id_size};
    memcpy(module->module.build_id, event->text, id_size);
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    while (b != 0) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* Returns 1 if the pair is new to the set, else 0. */
static uint32_t add_to_set(struct table *set, uint64_t first, uint64_t second)
{
    uint32_t *is_member = table_slot(set, first, second);
    uint32_t was_member = *is_member;
    *is_member = 1;
    return 1 - was_member;
}

static void take_sample(struct profile *profile, const unspool_event *event)
{
    uint64_t weight = event->values[0];
    if (weight == 0 || weight > INT64_MAX - profile->weight)
        return;
    uint32_t index = frame_index(profile, event->stack);
    profile->frames.items[index].weight += weight;
    profile->samples++;
    profile->weight += weight;
    profile->period = common_divisor(common_divisor(weight, event->values[2]), profile->period);
    profile->stop_weights[(uint8_t)-event->stop] += weight;
    profile->clock = event->values[1] ? UNSPOOL_CLOCK_WALL : UNSPOOL_CLOCK_CPU;
    if (add_to_set(&profile->threads, event->pid, event->tid)) {
        profile->thread_count++;
        profile->process_count += add_to_set(&profile->threads, event->pid, 0);
    }
}

static void take_type(struct profile *profile, const unspool_event *event)
{
    size_t name_size = strnlen(event->text, event->text_size);
    size_t skip = name_size + (name_size < event->text_size);
    *table_slot(&profile->type_names, event->pid, event->values[0]) =
        1 + strings_number(&profile->strings, event->text, name_size);
    *table_slot(&profile->type_fields, event->pid, event->values[0]) =
        1 + strings_number(&profile->strings, event->text + skip, event->text_size - skip);
}

char *event_command(const unspool_event *arguments)
{
    char *text = must_have(calloc(1, arguments->text_size + 1));
    memcpy(text, arguments->text, arguments->text_size);
    for (size_t i = 0; i + 1 < arguments->text_size; i++) {
        if (text[i] == '\0' || text[i] == '\n')
            text[i] = ' ';
    }
    return text;
}

static void take_arguments(struct profile *profile, const unspool_event *event)
{
    if (event->time >= profile->command_time)
        return;
    char *command = event_command(event);
    profile->command = strings_number(&profile->strings, command, event->text_size);
    profile->command_time = event->time;
    free(command);
}

static void take_code(struct profile *profile, const unspool_event *event)
{
    *array_add(&profile->codes) =
        (struct code){.start = event->values[0],
                      .end = event->values[0] + event->values[1],
                      .time = event->time,
                      .pid = event->pid,
                      .name = strings_number(&profile->strings, event->text, event->text_size)};
}

static void take_event(struct profile *profile, const unspool_event *event)
{
    if (event->time > profile->duration)
        profile->duration = event->time;
    switch (event->type) {
    case UNSPOOL_EVENT_FRAME:
        take_frame(profile, event);
        return;
    case UNSPOOL_EVENT_MODULE:
        take_module(profile, event);
        return;
    case UNSPOOL_EVENT_SAMPLE:
        take_sample(profile, event);
        return;
    case UNSPOOL_EVENT_TYPE:
        take_type(profile, event);
        return;
    case UNSPOOL_EVENT_JIT_ADD:
    case UNSPOOL_EVENT_JIT_REMOVE:
        take_code(profile, event);
        break;
    case UNSPOOL_EVENT_ARGUMENTS:
        take_arguments(profile, event);
        break;
    case UNSPOOL_EVENT_WALL_CLOCK:
        profile->start_of_day =
            event->values[1] * NANOSECONDS_PER_SECOND + event->values[2] - event->time;
        break;
    default:
        break;
    }
    profile->other_events++;
    if (event->stack)
        frame_index(profile, event->stack);
}

int profile_read(struct profile *profile, unspool_log *log, uint64_t size)
{
    unspool_event event;
    int result;
    do {
        result = unspool_log_next(log, &event);
        if (result > 0)
            take_event(profile, &event);
        unspool_log_get_status(log, &profile->status);
        progress_show("reading", profile->status.position, size);
    } while (result > 0);
    return result;
}
