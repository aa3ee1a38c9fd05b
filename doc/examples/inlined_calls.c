/* Prints its own stack with files, lines and inlined calls. Build it with -g to see them:
 *
 *   cc -O2 -g inlined_calls.c $(pkg-config --cflags --libs unspool) */
#include <stdio.h>

#include <unspool.h>
#include <unspool/symbol.h>

static int print_stack(unspool_symbolizer *symbolizer)
{
    unspool_cursor cursor;
    unspool_cursor_init(&cursor);
    int stepped;
    do {
        unspool_frame frame;
        unspool_cursor_frame(&cursor, &frame);
        const unspool_location *chain;
        int count = unspool_symbolize(symbolizer, frame.lookup_address, &chain);
        if (count <= 0)
            puts("???");
        for (int i = 0; i < count; i++) {
            const unspool_location *call = &chain[i];
            printf("%s", call->function ? call->function : "???");
            if (call->file)
                printf(" (%s:%u)", call->file, (unsigned)call->line);
            puts(call->inlined ? " [inlined]" : "");
        }
    } while ((stepped = unspool_step(&cursor)) > 0);
    return stepped;
}

int main(void)
{
    unspool_symbolizer *symbolizer;
    int error = unspool_symbolizer_open(unspool_space_local(), NULL, &symbolizer);
    if (!error)
        error = print_stack(symbolizer);
    unspool_symbolizer_close(symbolizer);
    if (error)
        fprintf(stderr, "%s\n", unspool_error_text(error));
    return error != 0;
}
