/* Learns the bounds of the thread's own stack once. glibc's pthread_getattr_np would allocate. */
#include "local/stack/own.h"

#include "os/safe_read.h"
#include "os/system.h"
#include "os/valgrind.h"
#include "unspool/backtrace.h"

#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/resource.h>

enum {
    /* The kernel maps this much below the arguments at exec, so nothing else can be there. */
    FIRST_STACK_SIZE = 128 << 10,
    LARGEST_ROOM = 1 << 30,
    DESCRIPTOR_SEARCH_WORDS = 256,
    LARGEST_DESCRIPTOR_GAP = 1 << 20, /* Thread-local storage may lie above the descriptor. */
};

THREAD_LOCAL volatile struct local_thread local_thread;

void unspool_declare_stack(const void *base, size_t size)
{
    /* Frames are at the top, so that is the part to keep of a huge stack. */
    size_t kept = min_size(size, LARGEST_ROOM);
    local_thread.declared_size = 0;
    local_thread.declared_base = (uintptr_t)base + (size - kept);
    local_thread.declared_size = (uint32_t)kept;
}

static bool is_stack_block(uintptr_t start, uintptr_t size, uintptr_t descriptor)
{
    /* A small number beside a pointer to near the descriptor passes every other test, and glibc
     * keeps the thread's ID just so. No true size comes that close to the descriptor's address. */
    if (size > descriptor - descriptor / 4)
        return false;
    return start >= SMALLEST_PAGE_SIZE && start % sizeof(uintptr_t) == 0 && start < descriptor &&
           descriptor - start >= SMALLEST_PAGE_SIZE && descriptor - start < size &&
           size - (descriptor - start) <= LARGEST_DESCRIPTOR_GAP;
}

/* The search may run past the end of the descriptor, which memcheck would report. */
UNCHECKED static uintptr_t load_descriptor_word(uintptr_t address)
{
    uintptr_t word = 0;
    if (valgrind_tool() != VALGRIND_MEMCHECK)
        return *(const volatile uintptr_t *)pointer_to(address);
    safe_read(address, &word, sizeof word);
    return word;
}

/* glibc and musl put a thread's descriptor at the top of its stack's block, and keep the block's
 * address and size side by side in it. Where differs by version, so this looks for two such words.
 * Without exact bounds, a fiber's stack mapped just below could pass for the thread's own. Returns
 * the block's start, or 0, as for the main thread. */
static uintptr_t find_stack_block(uintptr_t descriptor)
{
    uintptr_t previous = load_descriptor_word(descriptor);
    for (size_t i = 1; i < DESCRIPTOR_SEARCH_WORDS; i++) {
        uintptr_t at = descriptor + i * sizeof previous;
        if (at % SMALLEST_PAGE_SIZE == 0 && safe_probe(at) < 0)
            break;
        uintptr_t word = load_descriptor_word(at);
        if (is_stack_block(previous, word, descriptor))
            return previous;
        previous = word;
    }
    return 0;
}

#ifdef __GLIBC__
static uintptr_t find_thread_stack(uintptr_t *top)
{
    *top = (uintptr_t)pthread_self();
    return find_stack_block(*top);
}
#else
/* musl keeps the descriptor apart from most stacks that a program supplies. But it answers with no
 * lock, memory or system call for any thread but the first, which has the process's ID. So has the
 * child of a fork. */
static uintptr_t find_thread_stack(uintptr_t *top)
{
    *top = (uintptr_t)pthread_self();
    if (system_thread_id() == system_process_id())
        return find_stack_block(*top);
    pthread_attr_t attributes;
    void *base = NULL;
    size_t size = 0;
    int saved = errno;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0)
        pthread_attr_getstack(&attributes, &base, &size);
    errno = saved;
    *top = (uintptr_t)base + size;
    return (uintptr_t)base;
}
#endif

static uintptr_t main_stack_top(void)
{
    return (uintptr_t)align_down(system_auxiliary(AT_EXECFN), sizeof(uintptr_t));
}

static NOINLINE void find_own_stack(void)
{
    uintptr_t running = (uintptr_t)__builtin_frame_address(0);
    uintptr_t top = main_stack_top();
    uintptr_t room = FIRST_STACK_SIZE;
    uintptr_t block_top;
    uintptr_t block = top - running < FIRST_STACK_SIZE ? 0 : find_thread_stack(&block_top);
    if (block) {
        top = block_top;
        room = min_size(top - block, LARGEST_ROOM);
    }
    local_thread.room = (uint32_t)min_size(room, top);
    local_thread.top = top;
}

/* A program may raise the limit as it runs, so this asks again whenever the room is not enough. */
static void update_main_room(void)
{
    uint64_t limits[2] = {0, 0};
    system_call(SYS_prlimit64, 0, RLIMIT_STACK, NULL, limits);
    uint64_t room = min_u64(min_u64(limits[0], LARGEST_ROOM), local_thread.top);
    local_thread.room = (uint32_t)max_u64(room, local_thread.room);
}

bool stack_is_own(uintptr_t address)
{
    if (local_thread.top == 0)
        find_own_stack();
    return local_thread.top - 1 - address < local_thread.room;
}

/* If a sandbox refuses every test, the chain of calls is all that there is to go by. */
bool stack_deepen(uintptr_t address, struct window *window)
{
    if (!stack_is_own(address) && local_thread.top == main_stack_top() &&
        local_thread.top - 1 - address < LARGEST_ROOM)
        update_main_room();
    if (!stack_is_own(address))
        return false;
    uintptr_t running = (uintptr_t)__builtin_frame_address(0);
    uintptr_t top = local_thread.top;
    for (uintptr_t low; (low = top - local_thread.depth) > address;) {
        uintptr_t page = (uintptr_t)align_down(low - 1, SMALLEST_PAGE_SIZE);
        if (running - page >= SMALLEST_PAGE_SIZE && safe_probe(page) == UNSPOOL_ERROR_UNREADABLE)
            return false;
        local_thread.depth = (uint32_t)min_size(top - page, local_thread.room);
    }
    return stack_find_known(address, window);
}
