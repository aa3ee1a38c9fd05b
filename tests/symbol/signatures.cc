// Functions whose parameters are of every kind of type, for the formats that spell them from types.
namespace shop
{
struct cart;
union price;
enum class size {
    small
};
} // namespace shop

extern volatile int sink;

#define DEFINE(name, ...)                                                                          \
    void name(__VA_ARGS__)                                                                         \
    {                                                                                              \
        sink = __LINE__;                                                                           \
    }

DEFINE(nothing, void)
DEFINE(numbers, bool, char, signed char, unsigned char, short, unsigned, long, unsigned long long)
DEFINE(letters, float, double, wchar_t, char16_t, decltype(nullptr))
DEFINE(pointers, void *, const char *, char *const *, volatile int &, int &&, int *const)
DEFINE(records, shop::cart *, const shop::price &, shop::size)
DEFINE(callbacks, int (*)(const char *, ...), int shop::cart::*, void (shop::cart::*)(int))
