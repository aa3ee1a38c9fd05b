// A C++ program whose threads wait in the ways that such programs do. Prints "ready" after them.
#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <functional>
#include <mutex>
#include <thread>
#include <unistd.h>
#include <vector>

namespace office
{

std::mutex held;

struct Guard {
    ~Guard()
    {
        std::this_thread::sleep_for(std::chrono::minutes(2));
    }
};

__attribute__((noinline)) void wait_for_lock()
{
    std::lock_guard<std::mutex> lock(held);
}

__attribute__((noinline)) void wait_while_sorting()
{
    std::mutex mutex;
    std::condition_variable never;
    std::vector<int> numbers{3, 1, 2};
    std::sort(numbers.begin(), numbers.end(), [&](int a, int b) {
        std::unique_lock<std::mutex> lock(mutex);
        never.wait(lock);
        return a < b;
    });
}

__attribute__((noinline)) void wait_while_unwinding()
{
    try {
        Guard guard;
        throw 1;
    } catch (int) {
    }
}

} // namespace office

int main()
{
    alarm(120);
    office::held.lock();
    std::thread(office::wait_for_lock).detach();
    std::thread(office::wait_while_sorting).detach();
    std::thread last(std::function<void()>{office::wait_while_unwinding});
    dprintf(STDOUT_FILENO, "ready\n");
    last.join();
}
