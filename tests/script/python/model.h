/* A small but whole CPython interpreter in a buffer, for tests to change. */
#ifndef UNSPOOL_TESTS_SCRIPT_PYTHON_MODEL_H
#define UNSPOOL_TESTS_SCRIPT_PYTHON_MODEL_H

#include "script/python/threads.h"

#ifndef MEMORY_SIZE
#define MEMORY_SIZE (16 << 10)
#endif

enum {
    WORD = 8,
    HEADER = 16,
    IDENT = 77,
    INTACT = 3, /* Two frames, and the name of a thread. */
};

static uint8_t memory[MEMORY_SIZE];
static size_t used;
static struct python_layout layout;

static inline void put(uint64_t address, uint64_t value)
{
    store_number(memory + address, WORD, ORDER_LITTLE, value);
}

static inline void set(uint64_t base, enum python_field field, uint64_t value)
{
    put(base + layout.offsets[field], value);
}

static inline uint64_t allocate(size_t size)
{
    used += size;
    return used - size;
}

static inline uint64_t make_type(const char *name, uint64_t flags)
{
    uint64_t type = allocate(192);
    memcpy(memory + type + 176, name, strlen(name) + 1);
    put(type + HEADER + WORD, type + 176);
    set(type, PYTHON_TYPE_FLAGS, flags);
    return type;
}

static inline uint64_t make_object(uint64_t type, size_t size, uint64_t length)
{
    uint64_t object = allocate(size);
    set(object, PYTHON_OBJECT_TYPE, type);
    put(object + HEADER, length);
    return object;
}

static inline uint64_t make_string(const char *text)
{
    uint64_t string = make_object(make_type("str", 1 << 28), 64, strlen(text));
    memory[string + HEADER + 2 * WORD] = 0x64; /* Compact, ASCII and a byte for each character. */
    memcpy(memory + string + layout.offsets[PYTHON_STRING_ASCII_DATA], text, strlen(text) + 1);
    return string;
}

static inline uint64_t make_dict(uint64_t key, uint64_t value)
{
    uint64_t keys = allocate(64);
    memory[keys + WORD + 1] = 3; /* An index of 8 bytes, and one entry. */
    put(keys + 24, 1);
    put(keys + 48, key);
    put(keys + 56, value);
    uint64_t dict = make_object(make_type("dict", 1 << 29), 48, 1);
    set(dict, PYTHON_DICT_KEYS, keys);
    return dict;
}

static inline uint64_t make_modules(void)
{
    uint64_t ident = make_object(make_type("int", 1 << 24), 32, layout.minor == 11 ? 1 : 8);
    put(ident + HEADER + WORD, IDENT);
    uint64_t type = make_type("Thread", 1 << 4);
    uint64_t attributes = make_dict(make_string("_name"), make_string("worker"));
    put(allocate(4 * WORD) + WORD, attributes);
    uint64_t active = make_dict(ident, make_object(type, 32, 0));
    uint64_t module = make_object(0, 32, make_dict(make_string("_active"), active));
    return make_dict(make_string("threading"), module);
}

static inline uint64_t make_frame(uint64_t previous)
{
    /* Two instructions on the first line, one 3 lines on, and one on the line after. */
    static const uint8_t locations[] = {0x81, 0, 0xe8, 6, 0xd8, 0, 0};
    uint64_t lines = make_object(make_type("bytes", 0), 48, sizeof locations);
    memcpy(memory + lines + HEADER + 2 * WORD, locations, sizeof locations);
    uint64_t code = make_object(make_type("code", 0), 208, 4);
    set(code, PYTHON_CODE_FIRST_LINE, 10);
    set(code, PYTHON_CODE_NAME, make_string("f"));
    set(code, PYTHON_CODE_FILE, make_string("f.py"));
    set(code, PYTHON_CODE_LINES, lines);
    uint64_t frame = allocate(80);
    set(frame, PYTHON_FRAME_CODE, code);
    set(frame, PYTHON_FRAME_PREVIOUS, previous);
    set(frame, PYTHON_FRAME_INSTRUCTION, code + layout.offsets[PYTHON_CODE_INSTRUCTIONS] + 6);
    return frame;
}

/* Returns the link to one activation with two frames. */
static inline uint64_t make_activation(void)
{
    uint64_t marker = allocate(80);
    if (layout.offsets[PYTHON_CFRAME_PREVIOUS] == 0) {
        set(marker, PYTHON_FRAME_OWNER, 3);
        return make_frame(make_frame(marker));
    }
    set(marker, PYTHON_CFRAME_PREVIOUS, allocate(24));
    set(marker, PYTHON_CFRAME_FRAME, make_frame(make_frame(0)));
    return marker;
}

/* Later releases declare their offsets, so those of 3.12 serve for them as well as any. */
static inline void make_interpreter(struct python_target *target, unsigned minor)
{
    memset(memory, 0, sizeof memory);
    used = WORD;
    python_choose_layout(target, minor == 11 ? 0x030b00f0 : 0x030c00f0);
    target->layout.minor = minor;
    if (minor >= 13)
        target->layout.offsets[PYTHON_CFRAME_PREVIOUS] = 0;
    layout = target->layout;
    target->runtime = allocate(1024);
    uint64_t interpreter = allocate(1024);
    uint64_t thread = allocate(176);
    set(target->runtime, PYTHON_RUNTIME_INTERPRETERS, interpreter);
    set(interpreter, PYTHON_INTERPRETER_THREADS, thread);
    set(interpreter, PYTHON_INTERPRETER_MODULES, make_modules());
    set(thread, PYTHON_THREAD_IDENT, IDENT);
    set(thread, PYTHON_THREAD_FRAME, make_activation());
}

/* Returns how many frames and names are as they were made. */
static inline unsigned read_interpreter(struct python_target *target)
{
    struct arena arena = {0};
    struct vector threads = {0};
    unsigned intact = 0;
    python_list_threads(target, &threads, &arena);
    for (size_t i = 0; i < min_size(threads.count, 4); i++) {
        const struct python_thread *thread = (struct python_thread *)threads.items + i;
        intact += strcmp(thread->name, "worker") == 0;
        struct python_activation activation = python_find_activation(
            target, python_field(target, thread->state, PYTHON_THREAD_FRAME));
        for (uint64_t frame = activation.first; activation.count-- > 0;
             frame = python_field(target, frame, PYTHON_FRAME_PREVIOUS)) {
            char function[16], file[300];
            struct text texts[] = {text_over(function, sizeof function),
                                   text_over(file, sizeof file)};
            uint32_t line;
            if (python_describe_frame(target, frame, &texts[0], &texts[1], &line))
                intact += strcmp(function, "f") == 0 && strcmp(file, "f.py") == 0 && line == 14;
        }
    }
    arena_release(&arena);
    return intact;
}

#endif
