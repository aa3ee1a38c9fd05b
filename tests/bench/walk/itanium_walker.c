/* _Unwind_Backtrace, from libgcc or from LLVM's libunwind, whichever this is linked with. It calls
 * back for each frame, so it stands for the cursor too. */
#include <unwind.h>

#include "walker.h"

struct trace {
    void **pcs;
    int capacity;
    int count;
};

static _Unwind_Reason_Code collect(struct _Unwind_Context *context, void *data)
{
    struct trace *trace = data;
    trace->pcs[trace->count++] = (void *)_Unwind_GetIP(context);
    return trace->count < trace->capacity ? _URC_NO_REASON : _URC_END_OF_STACK;
}

int walker_backtrace(void **pcs, int capacity)
{
    struct trace trace = {pcs, capacity, 0};
    _Unwind_Backtrace(collect, &trace);
    return trace.count;
}

walker walker_step __attribute__((alias("walker_backtrace")));
