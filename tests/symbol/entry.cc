// The second unit, which link-time optimization inlines the first into.
#include "shapes.h"

#define TEN(statement)                                                                             \
    statement statement statement statement statement statement statement statement statement      \
        statement

extern "C" int plain(int value);

#ifdef DISCARDED
// The linker drops this and leaves its ranges at 0, from where they reach over all the real code.
int discarded(const geometry::box &shape)
{
    TEN(TEN(TEN(sink = shape.area(); sink = 1;)))
    return 0;
}
#endif

extern "C" int entry()
{
    const geometry::box shape{sink, sink};
    return plain(shape.perimeter()) + geometry::measure(twice(shape).area());
}
