/* Where each release of CPython keeps what a stack needs. */
#ifndef UNSPOOL_SCRIPT_PYTHON_LAYOUT_H
#define UNSPOOL_SCRIPT_PYTHON_LAYOUT_H

#include "base/source.h"

/* Offsets in bytes, each in the structure that its name starts with. */
enum python_field {
    PYTHON_RUNTIME_INTERPRETERS,
    PYTHON_RUNTIME_GIL, /* Only where all interpreters share one. */
    PYTHON_INTERPRETER_NEXT,
    PYTHON_INTERPRETER_THREADS,
    PYTHON_INTERPRETER_MODULES,
    PYTHON_INTERPRETER_GIL,
    PYTHON_GIL_LOCKED,
    PYTHON_GIL_HOLDER,
    PYTHON_THREAD_NEXT,
    PYTHON_THREAD_FRAME, /* Its innermost `_PyCFrame` or, where there are none, frame. */
    PYTHON_THREAD_IDENT,
    PYTHON_THREAD_NATIVE_ID,
    PYTHON_CFRAME_FRAME,
    PYTHON_CFRAME_PREVIOUS, /* 0 where there are none. */
    PYTHON_FRAME_PREVIOUS,
    PYTHON_FRAME_CODE,
    PYTHON_FRAME_INSTRUCTION,
    PYTHON_FRAME_OWNER,
    PYTHON_FRAME_COPY_INDEX,
    PYTHON_CODE_FILE,
    PYTHON_CODE_NAME,
    PYTHON_CODE_LINES,
    PYTHON_CODE_FIRST_LINE,
    PYTHON_CODE_INSTRUCTIONS,
    PYTHON_CODE_COPIES, /* Where threads have their own copies of the instructions, or 0. */
    PYTHON_OBJECT_TYPE, /* The last field of every object's header. */
    PYTHON_TYPE_SIZE,   /* Of a PyTypeObject. */
    PYTHON_TYPE_FLAGS,
    PYTHON_DICT_KEYS,
    PYTHON_STRING_ASCII_DATA,
    PYTHON_FIELDS
};

struct python_layout {
    unsigned minor; /* 11 for 3.11. */
    bool is_free_threaded;
    uint32_t offsets[PYTHON_FIELDS];
};

/* The memory of a process that runs CPython. The first failure stays in `error`, and later reads
 * give 0, so a caller reads a whole structure and checks once. */
struct python_target {
    const struct source *memory;
    uint8_t word_size;
    enum byte_order order;
    int error;
    uint64_t runtime; /* The address of _PyRuntime. */
    struct python_layout layout;
};

/* Returns the PY_VERSION_HEX with which the runtime describes itself from 3.13 on, or 0. */
uint32_t python_declared_version(struct python_target *target);

/* Fills the target's layout. Returns false if the version is not one that we know. */
bool python_choose_layout(struct python_target *target, uint32_t version);

#endif
