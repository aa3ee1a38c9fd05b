/* Learns the bounds of the thread's own stack once. glibc's pthread_getattr_np would allocate. */
#include "local/stack.h"

#include "base/peek.h"
#include "base/system.h"
#include "unspool/backtrace.h"

#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/resource.h>

enum {
    /* The kernel maps this much below the arguments at exec, so nothing else can be there. */
    FIRST_STACK_SIZE = 128 << 10,
    LARGEST_ROOM = 1 << 30,
    DESCRIPTOR_SEARCH_SIZE = 2560,
    LARGEST_DESCRIPTOR_GAP = 1 << 20, /* Thread-local storage may lie above the descriptor. */
    LARGEST_PROBE = 256 << 10,        /* Beyond this, to copy a frame's words is cheaper. */
};

THREAD_LOCAL volatile struct thread_state thread_state;

void unspool_declare_stack(const void *base, size_t size)
{
    /* Frames are at the top, so that is the part to keep of a huge stack. */
    size_t kept = min_size(size, LARGEST_ROOM);
    thread_state.declared_size = 0;
    thread_state.declared_base = (uintptr_t)base + (size - kept);
    thread_state.declared_size = (uint32_t)kept;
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

/* glibc and musl put a thread's descriptor at the top of its stack's block, and keep the block's
 * address and size side by side in it. Where differs by version, so this looks for two such words.
 * Without exact bounds, a fiber's stack mapped just below could pass for the thread's own. Returns
 * the block's start, or 0, as for the main thread. */
static NOINLINE uintptr_t find_stack_block(uintptr_t descriptor)
{
    uintptr_t words[32];
    uintptr_t previous = 0;
    uintptr_t end = descriptor + DESCRIPTOR_SEARCH_SIZE;
    for (uintptr_t at = (uintptr_t)align_down(descriptor, sizeof words);
         at < end && peek_read(at, words, sizeof words) == 0; at += sizeof words) {
        for (size_t i = 0; i < COUNT_OF(words); i++) {
            if (at + i * sizeof *words > descriptor &&
                is_stack_block(previous, words[i], descriptor))
                return previous;
            previous = words[i];
        }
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

static void find_own_stack(uintptr_t running)
{
    uintptr_t top = (uintptr_t)align_down(system_auxiliary(AT_EXECFN), sizeof(uintptr_t));
    uintptr_t room = FIRST_STACK_SIZE;
    uintptr_t block_top;
    uintptr_t block = top - running < FIRST_STACK_SIZE ? 0 : find_thread_stack(&block_top);
    if (block) {
        top = block_top;
        room = min_size(top - block, LARGEST_ROOM);
    }
    thread_state.room = (uint32_t)min_size(room, top);
    thread_state.is_room_final = block != 0;
    thread_state.top = top;
}

/* A program may raise the limit as it runs, so this asks again whenever the room is not enough. */
static void update_main_room(void)
{
    uint64_t limits[2] = {0, 0};
    system_call(SYS_prlimit64, 0, RLIMIT_STACK, NULL, limits);
    uint64_t room = min_u64(min_u64(limits[0], LARGEST_ROOM), thread_state.top);
    thread_state.room = (uint32_t)max_u64(room, thread_state.room);
}

/* Takes the known part of the stack down to `address`, if it reaches there. */
static bool deepen(uintptr_t address, uintptr_t running)
{
    uintptr_t top = thread_state.top;
    if (address >= top || top - address > LARGEST_ROOM)
        return false;
    if (top - address > thread_state.room && !thread_state.is_room_final)
        update_main_room();
    if (top - address > thread_state.room)
        return false;
    bool is_in_use =
        running <= address && top - running <= min_size(thread_state.room, FIRST_STACK_SIZE);
    size_t unknown = top - thread_state.depth - min_size(address, top - thread_state.depth);
    if (!is_in_use && peek_extent(address, unknown) < unknown)
        return false;
    uintptr_t depth =
        min_size(top - (uintptr_t)align_down(address, SMALLEST_PAGE_SIZE), thread_state.room);
    thread_state.depth = (uint32_t)max_u64(depth, thread_state.depth);
    return true;
}

/* An alternate stack or a fiber's has no bounds that we know, and may be gone by the next walk. But
 * while we run on it, the readable pages just above us hold its frames. */
static bool probe_running_stack(uintptr_t address, uintptr_t running, struct window *window)
{
    struct window known;
    if (stack_find_known(running, &known))
        return false;
    uintptr_t base = (uintptr_t)align_down(running, SMALLEST_PAGE_SIZE);
    uintptr_t end = base + SMALLEST_PAGE_SIZE;
    /* Go on from what this walk has probed already. */
    if (window->length != 0 && window->base + SMALLEST_PAGE_SIZE >= base && window->base <= end)
        end = (uintptr_t)max_u64(end, window->base + window->length);
    uintptr_t wanted =
        (uintptr_t)align_up(address + (uint64_t)sizeof(uint64_t), SMALLEST_PAGE_SIZE);
    if (address < base || wanted < address || (wanted > end && wanted - end > LARGEST_PROBE))
        return false;
    if (wanted > end)
        end += peek_extent(end, wanted - end);
    *window = window_in_place(base, end - base);
    return address < end;
}

bool stack_find_window(unspool_space *space, uint64_t address, struct window *window)
{
    (void)space;
    uintptr_t running = (uintptr_t)__builtin_frame_address(0);
    if (address > UINTPTR_MAX)
        return false;
    if (stack_find_known((uintptr_t)address, window))
        return true;
    if (thread_state.top == 0)
        find_own_stack(running);
    if (deepen((uintptr_t)address, running))
        return stack_find_known((uintptr_t)address, window);
    return probe_running_stack((uintptr_t)address, running, window);
}
