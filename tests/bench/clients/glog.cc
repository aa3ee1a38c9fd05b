/* Takes the stacks that glog prints for a failed check. */
#include "descend.h"

/* The library exports this, but installs no header for it. */
namespace google
{
int GetStackTrace(void **pcs, int capacity, int skipped);
}

static int take_stack()
{
    const int capacity = 64;
    void *pcs[capacity];
    return google::GetStackTrace(pcs, capacity, 0);
}

int main()
{
    descend(20, take_stack);
}
