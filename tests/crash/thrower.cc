/* A C++ program, or plugin, that knows nothing of unspool and lets an exception escape. */
#include <cstdlib>
#include <cstring>
#include <exception>
#include <pthread.h>
#include <stdexcept>

namespace shop
{
int alive;

struct Error : std::exception {
    Error() noexcept
    {
        alive++;
    }
    Error(const Error &other) noexcept : std::exception(other)
    {
        alive++;
    }
    ~Error() override
    {
        alive--;
    }
};

struct Till {
    __attribute__((noinline)) static void open()
    {
        throw Error(); /* @first */
    }
};

__attribute__((noinline)) void distract(int count)
{
    for (int i = 0; i < count; i++) {
        try {
            throw i; /* @distraction */
        } catch (int caught) {
            if (caught != i)
                std::abort();
        }
    }
}

void *capture(void *pointer)
{
    try {
        Till::open(); /* @capture */
    } catch (...) {
        *static_cast<std::exception_ptr *>(pointer) = std::current_exception();
    }
    return nullptr;
}
} // namespace shop

/* NOLINTNEXTLINE(bugprone-exception-escape): that is its job. */
int main(int argc, char **argv)
{
    const char *way = argv[argc - 1];
    if (std::strcmp(way, "direct") == 0)
        shop::Till::open();
    if (std::strcmp(way, "rethrow") == 0) {
        try {
            shop::Till::open();
        } catch (const shop::Error &) {
            shop::distract(1);
            throw;
        }
    }

    std::exception_ptr pointer;
    pthread_t thread;
    pthread_create(&thread, nullptr, shop::capture, &pointer);
    pthread_join(thread, nullptr);
    shop::distract(std::strcmp(way, "other_thread") == 0 ? 20000 : 1);
    if (std::strcmp(way, "made") == 0)
        pointer = std::make_exception_ptr(std::range_error("made")); /* @made */
    if (std::strcmp(way, "abort") == 0)
        std::abort();
    if (std::strcmp(way, "caught") != 0)
        std::rethrow_exception(pointer); /* @rethrow */
    pointer = nullptr;
    return shop::alive;
}
