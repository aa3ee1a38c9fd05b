/* Lists CPython's threads, with their names and the holder of the GIL. */
#include "script/python/threads.h"

#include "base/container/sort.h"
#include "unspool/base.h"

/* Clears an error that says the target is damaged, and returns whether there was one. One that says
 * the memory was not copied must stay, so that the reader is run again while the target is stopped.
 */
static bool forgive_damage(struct python_target *target)
{
    bool is_damage = target->error && target->error != UNSPOOL_ERROR_END_OF_SNAPSHOT;
    if (is_damage)
        target->error = 0;
    return is_damage;
}

static uint64_t find_gil_holder(struct python_target *target, uint64_t interpreter)
{
    const uint32_t *offsets = target->layout.offsets;
    uint64_t gil = offsets[PYTHON_RUNTIME_GIL]
                       ? target->runtime + offsets[PYTHON_RUNTIME_GIL]
                       : python_field(target, interpreter, PYTHON_INTERPRETER_GIL);
    if (gil == 0 || python_number(target, gil + offsets[PYTHON_GIL_LOCKED], sizeof(uint32_t)) != 1)
        return 0;
    return python_field(target, gil, PYTHON_GIL_HOLDER);
}

/* Returns `sys.modules["threading"]._active`, which maps each thread's ident to its Thread, or 0.
 */
static uint64_t find_active_threads(struct python_target *target, uint64_t interpreter)
{
    uint64_t modules = python_field(target, interpreter, PYTHON_INTERPRETER_MODULES);
    uint64_t module = python_find_item(target, python_dict_items(target, modules), "threading");
    if (module == 0)
        return 0;
    uint64_t globals = python_word(target, python_body(target, module, 0));
    return python_find_item(target, python_dict_items(target, globals), "_active");
}

static void read_name(struct python_target *target, uint64_t object, struct python_thread *thread)
{
    struct text name = text_over(thread->name, sizeof thread->name);
    python_add_string(target, python_find_item(target, python_attributes(target, object), "_name"),
                      &name);
    if (forgive_damage(target))
        thread->name[0] = '\0';
}

static void name_threads(struct python_target *target, uint64_t interpreter,
                         struct python_thread *threads, size_t count, struct arena *arena)
{
    uint64_t active = find_active_threads(target, interpreter);
    struct pair *by_ident =
        active ? arena_allocate_array(arena, 2 * count, sizeof *by_ident) : NULL;
    if (!by_ident)
        return;
    for (size_t i = 0; i < count; i++)
        by_ident[i] = (struct pair){threads[i].ident, i};
    pairs_sort(by_ident, count, by_ident + count);
    struct python_items items = python_dict_items(target, active);
    for (uint64_t key, object; python_next_item(target, &items, &key, &object);) {
        uint64_t ident = python_integer(target, key);
        size_t rank = pairs_rank(by_ident, count, ident);
        if (rank != 0 && by_ident[rank - 1].key == ident && !target->error)
            read_name(target, object, &threads[by_ident[rank - 1].value]);
    }
}

static void list_interpreter(struct python_target *target, uint64_t interpreter,
                             struct vector *threads, struct arena *arena)
{
    size_t first = threads->count;
    uint64_t holder = find_gil_holder(target, interpreter);
    uint64_t state = python_field(target, interpreter, PYTHON_INTERPRETER_THREADS);
    /* The list is linked both ways, which shows a stray pointer or a circle at once. */
    for (uint64_t previous = 0; state != 0;
         previous = state, state = python_field(target, state, PYTHON_THREAD_NEXT)) {
        struct python_thread found = {.state = state,
                                      .ident = python_field(target, state, PYTHON_THREAD_IDENT),
                                      .native_id =
                                          python_field(target, state, PYTHON_THREAD_NATIVE_ID),
                                      .holds_gil = state == holder};
        uint64_t link = python_field(target, state, PYTHON_THREAD_FRAME);
        if (!python_expect(target, (previous == 0 || python_word(target, state) == previous) &&
                                       threads->count < PYTHON_THREADS_LIMIT))
            return;
        found.marker = python_find_activation(target, link).marker;
        found.is_damaged = forgive_damage(target);
        struct python_thread *thread = vector_add(threads, sizeof *thread, arena);
        if (!thread) {
            target->error = UNSPOOL_ERROR_NO_MEMORY;
            return;
        }
        *thread = found;
    }
    if (target->error || threads->count == first)
        return;
    name_threads(target, interpreter, (struct python_thread *)threads->items + first,
                 threads->count - first, arena);
    forgive_damage(target);
}

void python_list_threads(struct python_target *target, struct vector *threads, struct arena *arena)
{
    uint64_t interpreter = python_field(target, target->runtime, PYTHON_RUNTIME_INTERPRETERS);
    for (unsigned i = 0; interpreter != 0 && python_expect(target, i < PYTHON_INTERPRETERS_LIMIT);
         i++) {
        list_interpreter(target, interpreter, threads, arena);
        interpreter = python_field(target, interpreter, PYTHON_INTERPRETER_NEXT);
    }
}
