/* Shared by the units of a small program that needs no library, so it builds for any target. */
#ifndef SHAPES_H
#define SHAPES_H
#ifdef __cplusplus

extern volatile int sink;

namespace geometry
{
struct box {
    int width;
    int height;

    __attribute__((always_inline)) int area() const
    {
        sink = width;
        return width * height;
    }
    int perimeter() const;
};

template <typename T> __attribute__((always_inline)) inline T twice(const T &shape)
{
    sink = shape.area();
    return T{shape.width * 2, shape.height * 2};
}

int measure(int size);
} // namespace geometry

#endif
#endif
