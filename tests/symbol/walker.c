/* Prints how many frames a walk finds by their tables, and how much stack that takes. Built with
 * DEBUG_PATH, it first opens a symbolizer for that folder. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "unspool.h"

enum {
    STACK_SIZE = 256 << 10,
    PAINT = 0xa5
};

int call_back(int (*callback)(void));

static _Alignas(64) unsigned char stack[STACK_SIZE];
static const unsigned char *walk_top;
static size_t stack_used;

static int walk(void)
{
    unspool_cursor cursor;
    unspool_cursor_init(&cursor);
    unspool_cursor_set_fallbacks(&cursor, 0);
    walk_top = (const unsigned char *)&cursor;
    int steps = 0;
    while (unspool_step(&cursor) > 0)
        steps++;
    const unsigned char *deepest = stack;
    while (*deepest == PAINT)
        deepest++;
    stack_used = (size_t)(walk_top - deepest);
    return steps;
}

static void *thread_main(void *steps)
{
    *(int *)steps = call_back(walk);
    return NULL;
}

int main(void)
{
#ifdef DEBUG_PATH
    const unspool_symbolizer_options options = {.size = sizeof options, .debug_path = DEBUG_PATH};
    unspool_symbolizer *symbolizer;
    if (unspool_symbolizer_open(unspool_space_local(), &options, &symbolizer) != 0)
        return 1;
#endif
    pthread_attr_t attributes;
    pthread_t thread;
    int steps = 0;
    memset(stack, PAINT, sizeof stack);
    if (pthread_attr_init(&attributes) || pthread_attr_setstack(&attributes, stack, sizeof stack) ||
        pthread_create(&thread, &attributes, thread_main, &steps) || pthread_join(thread, NULL))
        return 1;
    printf("%d %zu\n", steps, stack_used);
    return 0;
}
