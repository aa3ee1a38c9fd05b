/* The layouts of CPython's releases. Up to 3.12 they come from its internal headers. Later ones
 * start _PyRuntime with a table of offsets, `_Py_DebugOffsets`, which is fixed within a release. */
#include "script/python/object.h"

enum {
    FIRST_MINOR = 11,
    FIRST_DECLARED_MINOR = 13,
    LAST_MINOR = 15,
};

/* For every target with 64-bit words. */
static const uint16_t fixed_offsets[PYTHON_FIELDS][FIRST_DECLARED_MINOR - FIRST_MINOR] = {
    [PYTHON_RUNTIME_INTERPRETERS] = {40, 40},
    [PYTHON_RUNTIME_GIL] = {360, 0},
    [PYTHON_INTERPRETER_NEXT] = {0, 0},
    [PYTHON_INTERPRETER_THREADS] = {16, 72},
    [PYTHON_INTERPRETER_MODULES] = {888, 944},
    [PYTHON_INTERPRETER_GIL] = {0, 384},
    [PYTHON_GIL_LOCKED] = {16, 16},
    [PYTHON_GIL_HOLDER] = {8, 8},
    [PYTHON_THREAD_NEXT] = {8, 8},
    [PYTHON_THREAD_FRAME] = {56, 56},
    [PYTHON_THREAD_IDENT] = {152, 136},
    [PYTHON_THREAD_NATIVE_ID] = {160, 144},
    [PYTHON_CFRAME_FRAME] = {8, 0},
    [PYTHON_CFRAME_PREVIOUS] = {16, 8},
    [PYTHON_FRAME_PREVIOUS] = {48, 8},
    [PYTHON_FRAME_CODE] = {32, 0},
    [PYTHON_FRAME_INSTRUCTION] = {56, 56},
    [PYTHON_FRAME_OWNER] = {69, 70},
    [PYTHON_CODE_FILE] = {112, 112},
    [PYTHON_CODE_NAME] = {120, 120},
    [PYTHON_CODE_LINES] = {136, 136},
    [PYTHON_CODE_FIRST_LINE] = {72, 68},
    [PYTHON_CODE_INSTRUCTIONS] = {184, 192},
    [PYTHON_OBJECT_TYPE] = {8, 8},
    [PYTHON_TYPE_SIZE] = {408, 416},
    [PYTHON_TYPE_FLAGS] = {168, 168},
    [PYTHON_DICT_KEYS] = {32, 32},
    [PYTHON_STRING_ASCII_DATA] = {48, 40},
};

/* The table's entries have 8 bytes on every target. */
enum {
    ENTRY_COOKIE,
    ENTRY_VERSION,
    ENTRY_FREE_THREADED,
};

/* Which entry has each offset, or 0 if none has. */
static const uint8_t entries[PYTHON_FIELDS][LAST_MINOR - FIRST_DECLARED_MINOR + 1] = {
    [PYTHON_RUNTIME_INTERPRETERS] = {5, 5, 5}, [PYTHON_INTERPRETER_NEXT] = {8, 8, 8},
    [PYTHON_INTERPRETER_THREADS] = {9, 9, 9},  [PYTHON_INTERPRETER_MODULES] = {11, 12, 12},
    [PYTHON_INTERPRETER_GIL] = {14, 15, 15},   [PYTHON_GIL_LOCKED] = {17, 18, 18},
    [PYTHON_GIL_HOLDER] = {18, 19, 19},        [PYTHON_THREAD_NEXT] = {21, 24, 24},
    [PYTHON_THREAD_FRAME] = {23, 26, 26},      [PYTHON_THREAD_IDENT] = {24, 27, 30},
    [PYTHON_THREAD_NATIVE_ID] = {25, 28, 31},  [PYTHON_FRAME_PREVIOUS] = {29, 32, 40},
    [PYTHON_FRAME_CODE] = {30, 33, 41},        [PYTHON_FRAME_INSTRUCTION] = {31, 34, 42},
    [PYTHON_FRAME_OWNER] = {33, 36, 44},       [PYTHON_FRAME_COPY_INDEX] = {0, 38, 46},
    [PYTHON_CODE_FILE] = {35, 40, 48},         [PYTHON_CODE_NAME] = {36, 41, 49},
    [PYTHON_CODE_LINES] = {38, 43, 51},        [PYTHON_CODE_FIRST_LINE] = {39, 44, 52},
    [PYTHON_CODE_INSTRUCTIONS] = {43, 48, 56}, [PYTHON_CODE_COPIES] = {0, 49, 57},
    [PYTHON_OBJECT_TYPE] = {45, 51, 59},       [PYTHON_TYPE_SIZE] = {46, 52, 60},
    [PYTHON_TYPE_FLAGS] = {49, 55, 63},        [PYTHON_DICT_KEYS] = {57, 67, 79},
    [PYTHON_STRING_ASCII_DATA] = {70, 80, 92},
};

static uint64_t read_entry(struct python_target *target, unsigned entry)
{
    return python_number(target, target->runtime + entry * sizeof(uint64_t), sizeof(uint64_t));
}

uint32_t python_declared_version(struct python_target *target)
{
    char cookie[sizeof(uint64_t)];
    if (!python_read(target, target->runtime, cookie, sizeof cookie) ||
        memcmp(cookie, "xdebugpy", sizeof cookie) != 0)
        return 0;
    return (uint32_t)read_entry(target, ENTRY_VERSION);
}

static void read_declared_offsets(struct python_target *target)
{
    struct python_layout *layout = &target->layout;
    unsigned release = layout->minor - FIRST_DECLARED_MINOR;
    layout->is_free_threaded = read_entry(target, ENTRY_FREE_THREADED) != 0;
    for (unsigned field = 0; field < PYTHON_FIELDS; field++)
        if (entries[field][release] != 0)
            layout->offsets[field] = (uint32_t)read_entry(target, entries[field][release]);
    /* The table gives these two from the start of the interpreter, as members of its own GIL, whose
     * offset is two entries earlier. An interpreter may use another's GIL, so they are made
     * relative to the GIL itself. */
    uint32_t own_gil = (uint32_t)read_entry(target, entries[PYTHON_GIL_LOCKED][release] - 2U);
    layout->offsets[PYTHON_GIL_LOCKED] -= own_gil;
    layout->offsets[PYTHON_GIL_HOLDER] -= own_gil;
}

bool python_choose_layout(struct python_target *target, uint32_t version)
{
    enum {
        RELEASE_CANDIDATE = 0xc /* Structures still change in alphas and betas. */
    };
    struct python_layout *layout = &target->layout;
    *layout = (struct python_layout){.minor = version >> 16 & 0xff};
    if (version >> 24 != 3 || layout->minor < FIRST_MINOR || layout->minor > LAST_MINOR ||
        (version >> 4 & 0xf) < RELEASE_CANDIDATE)
        return false;
    if (layout->minor >= FIRST_DECLARED_MINOR) {
        read_declared_offsets(target);
        return true;
    }
    for (unsigned field = 0; field < PYTHON_FIELDS; field++)
        layout->offsets[field] = fixed_offsets[field][layout->minor - FIRST_MINOR];
    return target->word_size == sizeof(uint64_t);
}
