/* Prints every thread's stack as JSON, with a line for each thread and for each call. */
#include "print/threads.h"

/* Room for an object's keys, numbers and build ID. */
enum {
    JSON_FRAME_SIZE = 512
};

/* These add a member that is not its object's first. An unknown string is left out. */
static void add_key(struct text *line, const char *key)
{
    text_add(line, ", \"");
    text_add(line, key);
    text_add(line, "\": ");
}

static void add_string(struct text *line, const char *key, const char *value)
{
    if (!value || !value[0])
        return;
    add_key(line, key);
    text_add_json(line, value);
}

static void add_number(struct text *line, const char *key, uint64_t value)
{
    add_key(line, key);
    text_add_decimal(line, value, 0);
}

static void add_boolean(struct text *line, const char *key, bool value)
{
    add_key(line, key);
    text_add(line, value ? "true" : "false");
}

static void add_address(struct text *line, uint64_t address)
{
    text_add(line, "\"0x");
    text_add_hex(line, address, 0);
    text_add(line, "\"");
}

/* One call in a frame. */
struct json_call {
    unspool_frame frame;
    const unspool_module *module;     /* Or NULL. */
    const unspool_location *location; /* Or NULL. */
    const char *language;
    bool is_last;
};

static void add_native_place(struct text *line, const struct json_call *call)
{
    text_add(line, "\"pc\": ");
    add_address(line, call->frame.pc);
    if (call->module) {
        add_string(line, "module", call->module->path);
        if (call->module->build_id_size > 0) {
            add_key(line, "build_id");
            text_add(line, "\"");
            text_add_hex_bytes(line, call->module->build_id, call->module->build_id_size);
            text_add(line, "\"");
        }
        add_key(line, "offset");
        add_address(line, call->frame.lookup_address - call->module->bias);
    }
    text_add(line, ", ");
}

static void add_call(struct text *line, const struct json_call *call)
{
    text_add(line, "    {");
    if (call->frame.method != UNSPOOL_METHOD_SCRIPT)
        add_native_place(line, call);
    text_add(line, "\"method\": ");
    text_add_json(line, unspool_method_name(call->frame.method));
    add_string(line, "language", call->language);
    if (call->frame.doubtful)
        add_boolean(line, "doubtful", true);
    if (call->frame.plumbing)
        add_boolean(line, "plumbing", true);
    if (call->location) {
        add_string(line, "function", call->location->function);
        add_string(line, "file", call->location->file);
        if (call->location->line)
            add_number(line, "line", call->location->line);
        add_boolean(line, "inlined", call->location->inlined);
    }
    text_add(line, call->is_last ? "}" : "},");
}

static void keep_line(struct thread_listing *listing, struct vector *kept, const struct text *line)
{
    char **copy = (char **)vector_add(kept, sizeof *copy, &listing->arena);
    if (!copy || !(*copy = arena_copy_string(&listing->arena, line->bytes, line->length)))
        listing->printer.error = UNSPOOL_ERROR_NO_MEMORY;
}

static void print_call(struct thread_listing *listing, struct shared_stack *stack,
                       const struct json_call *call)
{
    struct text line = thread_listing_begin(listing, JSON_FRAME_SIZE);
    add_call(&line, call);
    if (text_is_truncated(&line)) {
        line = thread_listing_begin(listing, line.length + 1);
        add_call(&line, call);
    }
    printer_end(&listing->printer, &line);
    if (listing->printer.error == 0 && stack->first_thread->next)
        keep_line(listing, &stack->json, &line);
}

/* Prints one object for each call in the frame's chain, or one alone if it has no name. */
static void print_frame(struct thread_listing *listing, struct shared_stack *stack, size_t index)
{
    struct printer *printer = &listing->printer;
    struct json_call call = {.frame = frame_restore(&stack->frames[index])};
    unspool_module module;
    unspool_location script;
    const unspool_location *chain = NULL;
    if (call.frame.method == UNSPOOL_METHOD_SCRIPT)
        unspool_script_location(printer->space, &call.frame, &script, &call.language);
    else if (unspool_space_module(printer->space, call.frame.lookup_address, &module) == 0)
        call.module = &module;
    int length = printer_name_frame(printer, &call.frame, &script, &chain);
    for (int i = 0; i == 0 || i < length; i++) {
        call.location = i < length ? &chain[i] : NULL;
        call.is_last = index + 1 == stack->frame_count && i + 1 >= length;
        print_call(listing, stack, &call);
    }
}

/* A stack that threads share is named once. */
static void print_frames(struct thread_listing *listing, const struct listed_thread *thread)
{
    struct shared_stack *stack = thread->stack;
    bool is_first = thread == stack->first_thread;
    size_t count = is_first ? stack->frame_count : stack->json.count;
    for (size_t i = 0; listing->printer.error == 0 && i < count; i++) {
        if (is_first)
            print_frame(listing, stack, i);
        else
            printer_say(&listing->printer, ((char **)stack->json.items)[i]);
    }
}

/* After a guess a real frame may be missing, even if the walk then reached the outermost one. */
static bool is_complete(const struct shared_stack *stack)
{
    for (size_t i = 0; i < stack->frame_count; i++) {
        if (stack->frames[i].flags & STORED_DOUBTFUL)
            return false;
    }
    return stack->stop == 0;
}

static void print_thread_start(struct thread_listing *listing, const struct listed_thread *thread)
{
    const unspool_thread *description = thread->description;
    struct text line = thread_listing_begin(
        listing, JSON_FRAME_SIZE + ESCAPE_GROWTH * (sizeof *description + sizeof thread->script));
    text_add(&line, "  {\"tid\": ");
    text_add_decimal(&line, (uint64_t)description->tid, 0);
    add_string(&line, "name", description->name);
    add_string(&line, "script_name", thread->script.name);
    add_string(&line, "script_status", thread->script.status);
    add_string(&line, "note", thread->script.note);
    if (description->signal)
        add_number(&line, "signal", (uint64_t)description->signal);
    add_string(&line, "stop", unspool_stop_text(thread->stack->stop));
    add_boolean(&line, "complete", is_complete(thread->stack));
    text_add(&line, ", \"frames\": [");
    printer_end(&listing->printer, &line);
}

void thread_listing_print_json(struct thread_listing *listing)
{
    printer_say(&listing->printer, "{\"threads\": [");
    for (size_t i = 0; i < listing->thread_count; i++) {
        print_thread_start(listing, &listing->threads[i]);
        print_frames(listing, &listing->threads[i]);
        printer_say(&listing->printer, i + 1 < listing->thread_count ? "  ]}," : "  ]}");
    }
    printer_say(&listing->printer, "]}");
}
