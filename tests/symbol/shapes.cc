// The first unit: methods, templates, lambdas and cold code, inlined in one another.
#include "shapes.h"

volatile int sink;

namespace
{
__attribute__((noinline, cold)) void complain(int size)
{
    sink = -size;
}
} // namespace

int geometry::box::perimeter() const
{
    sink = height;
    return 2 * (width + height);
}

__attribute__((noinline)) int geometry::measure(int size)
{
    auto grow = [](const box &shape) __attribute__((noinline))
    {
        return twice(shape).area();
    };
    int total = 0;
    for (int i = 0; i < size; i++) {
        if (sink < 0)
            complain(i);
        total += twice(box{i, size}).area() + grow(box{size, i});
    }
    return total;
}
