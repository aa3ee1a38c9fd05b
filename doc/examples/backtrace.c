/* Three ways to see the stack: as addresses, frame by frame, and as finished text. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>
#include <unspool.h>

static int show_stack(void)
{
    /* The fastest: return addresses alone. */
    void *pcs[64];
    int stop;
    size_t count = unspool_backtrace(pcs, 64, 0, &stop);
    printf("%zu frames, then: %s\n\n", count, unspool_stop_text(stop));

    /* A cursor also gives each frame's registers, and says how it was found. */
    unspool_cursor cursor;
    unspool_cursor_init(&cursor);
    do {
        unspool_frame frame;
        char name[128] = "?";
        unspool_cursor_frame(&cursor, &frame);
        unspool_function_name(unspool_space_local(), frame.lookup_address, name, sizeof name, NULL);
        printf("pc %#" PRIx64 "  sp %#" PRIx64 "  %-6s %s\n", frame.pc, frame.sp,
               unspool_method_name(frame.method), name);
    } while (unspool_step(&cursor) > 0);
    putchar('\n');
    fflush(stdout);

    /* With -g, this has source lines and inlined calls. */
    return unspool_print_stack(STDOUT_FILENO, 0);
}

int main(void)
{
    return show_stack() < 0;
}
